"""Hashes of what decides a task's verdicts, apart from the agent's work. They are the `judges` pin."""

import posixpath
import re
from collections.abc import Iterable, Mapping

from hardknock_chaos.campaign.commands.graders import Graders, Read
from hardknock_chaos.campaign.hashes import digest
from hardknock_chaos.campaign.model.tasks import Task
from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.common.settings import text_of

_DECIDE_NO_VERDICT = {"decision", "cohort", "require", "mutants", "noop_passes", "degraded_after", "files"}
_WORD = re.compile(r"""[^\s"';|&<>()`=:]+""")
_PROGRAM = re.compile(
    r"""(?:^|[;|&(]|\b(?:(?:ba|z)?sh|python[\d.]*|HK_PYTHON\}?"?|node|ruby|perl|source|exec)"""
    r"(?: +-\w+)* |\. )"
    r"""(?=\s*["']?([^\s"';|&<>()`]+))""",
    re.MULTILINE,
)
_RUNS_TESTS = re.compile(r"\b(?:pytest|unittest|jest|vitest|mocha|rspec|tox|\w+ (?:run )?(?:test|check))\b")
_TEST = re.compile(r"(?:^|[/_.-])(?:tests?|spec|conftest|pytest)(?:$|[/_.-])", re.IGNORECASE)
_FOR_GRADING = re.compile(r"check|grade|verif|expect|golden|schema", re.IGNORECASE)


def judges_of(
    task: Task, workspace: Mapping[str, str], cwd: str, read: Read, loaded: Iterable[str]
) -> dict[str, str]:
    """A hash for each of the task's keys that is set, and under `workspace` one of the files that grade.

    `workspace` has the hash of each file by its path. `loaded` is its code that only the checks load."""
    keys = task.model_dump(exclude=_DECIDE_NO_VERDICT, exclude_defaults=True, mode="json")
    graders = {path: workspace[path] for path in {*_graders(task, workspace, cwd), *loaded}}
    for position, check in enumerate(task.checks):
        found = Graders(check.run, cwd, workspace, read).existing(workspace)
        graders |= {f"{position}:{path}": repr(content) for path, content in found.items()}
    return {key: digest(value) for key, value in (keys | {"workspace": graders}).items()}


def _graders(task: Task, paths: Mapping[str, str], cwd: str) -> set[str]:
    """Hidden files, what a check runs or compares with, and the tests. A check also names the work itself."""
    text = "\n".join(text_of(each.run) for each in task.checks)
    text = re.sub(r"\$\{?HK_WORKSPACE\}?\"?/", "", text)
    words = [word for word in _WORD.findall(text) if _TEST.search(word) or _FOR_GRADING.search(word)]
    names = {posixpath.normpath(posixpath.join(cwd, word)) for word in (*words, *_PROGRAM.findall(text))}
    inside = [name for name in names if not name.startswith(("/", "..")) and name not in (".", cwd)]
    tests = filter(_TEST.search, paths) if _RUNS_TESTS.search(text) else ()
    return {*PathSet([*task.hidden, *inside]).among(paths), *tests}
