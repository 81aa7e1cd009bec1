"""What `inspect` and `pytest` share: a script in the user's interpreter lists, runs and checks the tasks."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Field

from hardknock_chaos.campaign.model.task_source import SourceRow, TaskSource
from hardknock_chaos.campaign.sources.suites.listing import listed
from hardknock_chaos.errors import UsageError

SUITE_SCRIPTS = Path(__file__).with_name("scripts")

Target = Annotated[str, Field(min_length=1)]


class SuiteSource(TaskSource):
    """A source whose tasks are run and graded by a tool of the user's."""

    variable_names: ClassVar = ("HK_SUITE_SCRIPT", "HK_SUITE_TASK")
    default_workspace: ClassVar = "."
    check_name: ClassVar[str]
    fields_to_run: ClassVar[tuple[str, ...]]
    """The fields of a row by which the script finds its task."""
    if_empty: ClassVar[tuple[str, str]]
    """The cause and the fix, when nothing is listed."""

    python: Target = "python3"
    """The interpreter that has the tool and your packages: a name on PATH, or a path."""
    args: tuple[str, ...] = ()
    """More arguments for the tool, one in each item."""

    def agent_keys(self, folder: Path) -> Mapping[str, object]:
        return {"command": self._command("run")}

    def task_keys(self, folder: Path) -> Mapping[str, object]:
        return {"checks": [{"name": self.check_name, "run": self._command("check")}]}

    def variables(self, fields: Mapping[str, Any]) -> Mapping[str, str]:
        task = json.dumps({name: fields[name] for name in self.fields_to_run})
        return {"HK_SUITE_SCRIPT": self._script, "HK_SUITE_TASK": task}

    def _listed(self, target: str) -> list[SourceRow]:
        command = self._command("list", target.replace("${", "$${"))
        if rows := listed(command, {"HK_SUITE_SCRIPT": self._script}, self.project):
            return [SourceRow(fields, fields["id"]) for fields in rows]
        raise UsageError(*self.if_empty)

    def _from_cwd(self, path: Path) -> str:
        """The way to the suite from the folder in which a trial works."""
        if not path.exists():
            raise UsageError(f"{path} does not exist", "Write its path from the campaign's folder.")
        path, root = path.resolve(), self.project.workspace
        if not (root and path.is_relative_to(root)):
            raise UsageError("it is outside the workspace", "Set `workspace` to the project that holds it.")
        return os.path.join(".", os.path.relpath(path, self.project.cwd))  # noqa: PTH118

    @property
    def _script(self) -> str:
        return str(SUITE_SCRIPTS / f"hk_{self.key}.py")

    def _command(self, *words: str) -> list[str]:
        is_relative = "/" in self.python and not self.python.startswith(("/", "$"))
        python = f"${{HK_CAMPAIGN_DIR}}/{self.python}" if is_relative else self.python
        return [python, "-B", "${HK_SUITE_SCRIPT}", *words, *self.args]
