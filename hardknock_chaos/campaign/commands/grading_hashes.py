"""Hashes of what decides a task's verdicts, apart from the agent's work. They are the `judges` pin."""

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from hardknock_chaos.campaign.commands.grader_names import is_a_tools_settings
from hardknock_chaos.campaign.commands.graders import Graders
from hardknock_chaos.campaign.commands.helpers import Intent
from hardknock_chaos.campaign.commands.judging import Judging
from hardknock_chaos.campaign.commands.loading import Project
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
    task: Task,
    workspace: Mapping[str, str],
    cwd: str,
    project: Project,
    loaded: Iterable[str],
    of_agents: Collection[str] = (),
) -> dict[str, Any]:
    """A hash for each of the task's keys that is set, and under `workspace` one of the files that grade.
    `by_path` has one for each of those files, except the `outputs`, which are the agent's to rewrite,
    and one for each helper: a file, or a definition in a file that the product shares.

    `workspace` has the hash of each file by its path. `loaded` is its code that only the checks load,
    and `of_agents` the code that an agent runs."""
    keys = task.model_dump(exclude=_DECIDE_NO_VERDICT, exclude_defaults=True, mode="json")
    graders = {path: workspace[path] for path in {*_graders(task, workspace, cwd), *loaded}}
    by_path = dict(graders)
    checks = [Graders(each.command, cwd, workspace, project.read) for each in task.checks]
    for position, own in enumerate(checks):
        found = own.existing(workspace)
        by_path |= {path: workspace[path] for path in own.data() - by_path.keys() - found.keys()}
        graders |= {f"{position}:{path}": repr(content) for path, content in found.items()}
        by_path |= {path: by_path.get(path, "") + repr(content) for path, content in found.items()}
    work = PathSet(task.outputs).among(workspace)
    if any(each.runs_code for each in checks):
        judging = Judging(checks, project, Intent(task.whole_prompt))
        whole = judging.only_for_grading().difference(of_agents)
        by_path = {path: workspace[path] for path in whole} | by_path
        settled = {*by_path, *work}
        parts = (each for each in judging.shared.all if each.partition(":")[0] not in settled)
        by_path |= {each: judging.shared.text(each) for each in parts}
    hashes = {key: digest(value) for key, value in (keys | {"workspace": graders}).items()}
    return hashes | {"by_path": {path: digest(by_path[path]) for path in sorted(by_path.keys() - work)}}


def weakened_graders(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """The files that may grade more leniently now, given two results of `judges_of` for one task.

    A new test can only add to a check, whereas a tool's new settings can switch tests off."""
    if "by_path" not in before:  # It has only one hash for them all.
        is_same = all(before.get(key) == now.get(key) for key in ("workspace", "outputs"))
        return [] if is_same else ["a test or grader"]
    old, new = before["by_path"], now["by_path"]
    changed = (path for path in old | new if old.get(path) != new.get(path))
    return sorted(path for path in changed if path in old or is_a_tools_settings(path))


def _graders(task: Task, paths: Mapping[str, str], cwd: str) -> set[str]:
    """Hidden files, what a check runs or compares with, and the tests. A check also names the work itself."""
    text = "\n".join(text_of(each.command) for each in task.checks)
    text = re.sub(r"\$\{?HK_WORKSPACE\}?\"?/", "", text)
    words = [word for word in _WORD.findall(text) if _TEST.search(word) or _FOR_GRADING.search(word)]
    names = {posixpath.normpath(posixpath.join(cwd, word)) for word in (*words, *_PROGRAM.findall(text))}
    inside = [name for name in names if not name.startswith(("/", "..")) and name not in (".", cwd)]
    tests = filter(_TEST.search, paths) if _RUNS_TESTS.search(text) else ()
    return {*PathSet([*task.hidden, *inside]).among(paths), *tests}
