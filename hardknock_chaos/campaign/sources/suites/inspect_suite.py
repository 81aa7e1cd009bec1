"""The `inspect` source: a task for each sample."""

import re
from pathlib import Path
from typing import ClassVar

from hardknock_chaos.campaign.model.task_source import SourceRow
from hardknock_chaos.campaign.sources.suites.suite import SuiteSource, Target


class InspectSuite(SuiteSource):
    """A task for each sample of an Inspect task, graded by its own scorers."""

    key: ClassVar = "inspect"
    sort_order: ClassVar = 1
    check_name: ClassVar = "the task's scorers"
    checks_ask_models: ClassVar = True
    fields_to_run: ClassVar = ("task", "sample", "input_hash", "grader")
    if_empty: ClassVar = (
        "Inspect finds no sample to run there",
        "Check that it has a function marked @task, and any `--limit` in `args`.",
    )

    inspect: Target
    """A file, `file.py@task`, a folder, or an installed package's task."""

    def rows(self, folder: Path) -> list[SourceRow]:
        path = re.sub(r"@\w+$", "", self.inspect)
        if not (path.endswith(".py") or (folder / path).exists()):
            return self._listed(self.inspect)
        return self._listed(self._from_cwd(folder / path) + self.inspect.removeprefix(path))
