"""The `pytest` source: a task for each test."""

from pathlib import Path
from typing import ClassVar

from hardknock_chaos.campaign.model.task_source import SourceRow
from hardknock_chaos.campaign.sources.suites.suite import SuiteSource, Target


class PytestSuite(SuiteSource):
    """A task for each test of a pytest suite, graded by its own assertions."""

    key: ClassVar = "pytest"
    sort_order: ClassVar = 2
    check_name: ClassVar = "the test's assertions"
    fields_to_run: ClassVar = ("file", "name", "grader")
    if_empty: ClassVar = (
        "pytest finds no test to run there",
        "Check the path, and any `-k` or `-m` in `args` or `addopts`.",
    )

    pytest: Target
    """A folder, a file or `file.py::name`."""

    def rows(self, folder: Path) -> list[SourceRow]:
        path, colons, name = self.pytest.partition("::")
        return self._listed(self._from_cwd(folder / path) + colons + name)
