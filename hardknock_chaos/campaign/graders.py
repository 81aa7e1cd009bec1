"""Which files of the workspace grade the work for a check, as opposed to being the work."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Collection
from functools import cache
from typing import Any

from hardknock_chaos.campaign.scripts import CAMPAIGN_FOLDER, TEST_RUNNER, Run, runs_of
from hardknock_chaos.settings import Command

Read = Callable[[str], str]
"""A file's text, which is empty if there is no such file."""

_TEST = re.compile(
    r"(^|/)(tests?|__tests__|__snapshots__|__mocks__|testdata|e2e)/"
    r"|(^|/)(test[_-][^/]*|tests?\.\w+|[^/]*([_.-](test|spec)\.\w+|Tests?\.\w+|\.bats))$"
)
_RUNNER_SETTINGS = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|(site|user)customize\.py|\.rspec"
    r"|(py_?test|_pytest|unittest)(\.py|/__(init|main)__\.py)|tests?/(.*/)?__init__\.py|spec_helper\.rb"
    r"|(jest|vitest|playwright|ava)\.(config|setup|workspace)\.\w+|\.mocharc\.\w+|phpunit\.xml(\.dist)?"
    r"|\.cargo/config(\.toml)?|[^/]*\.(dist|egg)-info/entry_points\.txt)$"
)
_GRADER = re.compile(
    r"(?<![a-z])(test|check|grade|grading|verif|validate|lint|spec|judge|eval|assert|accept|score|smoke|ci)"
    r"(s|r|rs|er|y|ier|ing|ance|uate)?(?![a-z])|(run|self|unit)tests?",
    re.IGNORECASE,
)
_EXPECTED = re.compile(r"expected|golden", re.IGNORECASE)
_MENTIONS_TESTS = re.compile(
    r"\b(pytest|unittest|jest|mocha|vitest|rspec|(go|npm|cargo)\W+test)\b|\btests?[/.]\w"
)
_ENDS_THE_RUN = re.compile(
    r"func (TestMain|init)\(|\b(os\._exit|sys\.exit|pytest\.exit|process\.exit|load_tests)\("
)
_HELPER = re.compile(
    r"(?<![a-z])(test(s|ing)?|check(s|er)?|grad(e|er|ing)|asserts?|judge)(?![a-z])", re.IGNORECASE
)
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_RULE = re.compile(r"^([^\s:=#][^:=#\n]*)::?(?!=)([^;\n]*)(.*(?:\n(?:\t.*|#.*|$))*)", re.MULTILINE)
_ASSIGNMENT = re.compile(r"^(\w+)\s*[:?]*=\s*(.*)", re.MULTILINE)


@cache
def may_have_graders(command: Command) -> bool:
    return bool(runs_of(command) or _EXPECTED.search(str(command)))


class Graders:
    """Of one check, followed through the original scripts, makefiles and package.json that it runs."""

    def __init__(self, command: Command, cwd: str, originals: Collection[str], read: Read) -> None:
        self._originals = originals
        self._read = read
        self._cwd = "" if cwd == "." else f"{cwd.strip('/')}/"
        self._text = command if isinstance(command, str) else " ".join(command)
        self._files: set[str] = set()
        """Some need not exist: to add one is to change the check."""
        self._npm_scripts: set[str] = set()
        self._runs_tests = False
        self._followed: set[Run] = set()
        self._follow(command, cwd, decides=True)
        self._add_what_is_named(self._text, _EXPECTED)

    def changed(self, paths: Collection[str], read_now: Read) -> set[str]:
        """Those of these changed paths that may have changed how the check grades."""
        return {path for path in paths if path in self._files or self._is_part_of_the_tests(path, read_now)}

    def new_tests(self, paths: Collection[str]) -> set[str]:
        """They may lean on a changed fixture, so the originals run without them, unless they are named."""
        new = (path for path in paths if self._runs_tests and path not in self._originals)
        return {path for path in new if self._is_test(path) and posixpath.basename(path) not in self._text}

    def _is_test(self, path: str) -> bool:
        return _TEST.search(path.removeprefix(self._cwd)) is not None

    def _is_part_of_the_tests(self, path: str, read_now: Read) -> bool:
        name = posixpath.basename(path)
        if name == "package.json" and (self._runs_tests or self._npm_scripts):
            return self._settings(name, self._read(path)) != self._settings(name, read_now(path))
        if not self._runs_tests:
            return False
        if name in ("pyproject.toml", "setup.cfg"):
            return self._settings(name, self._read(path)) != self._settings(name, read_now(path))
        if _RUNNER_SETTINGS.search(path):
            return True
        if path in self._originals:
            return self._is_test(path)
        return self._is_test(path) and _ENDS_THE_RUN.search(read_now(path)) is not None

    def _settings(self, name: str, text: str) -> object:
        """The part of a project's file that steers its tests. The rest, such as dependencies, is work."""
        try:
            if name == "package.json":
                package = json.loads(text or "{}")
                scripts = {each: package.get("scripts", {}).get(each) for each in self._npm_scripts}
                found = scripts | {key: package.get(key) for key in ("jest", "mocha", "ava", "tap", "config")}
                return {key: value for key, value in found.items() if value is not None}
            if name == "pyproject.toml":
                return [tomllib.loads(text).get("tool", {}).get(tool) for tool in ("pytest", "tox")]
        except (ValueError, AttributeError):
            return text
        return re.findall(r"^\[(?:tool:pytest|tox:tox)\].*?(?=^\[|\Z)", text, re.MULTILINE | re.DOTALL)

    def _follow(self, command: Command, cwd: str, *, decides: bool) -> None:
        steps = {"script": self._script, "tests": self._tests, "make": self._make, "npm": self._npm}
        for found in runs_of(command, cwd):
            run = found._replace(decides=decides and found.decides)
            if run not in self._followed:
                self._followed.add(run)
                steps[run.kind](run)

    def _script(self, run: Run) -> None:
        """One that is new, or whose output a later command judges, is the work."""
        is_outside = run.path.startswith(CAMPAIGN_FOLDER)
        is_grader = run.decides or _GRADER.search(run.path.removeprefix(self._cwd))
        if not is_outside and not (is_grader and run.path in self._originals):
            return
        self._files.add(run.path)
        text = self._read(run.path)
        if run.path.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", text):
            self._follow(text, run.cwd, decides=run.decides)
        if _MENTIONS_TESTS.search(text) or self._is_test(run.path):
            self._tests(run)
        # test_checker.py is about checker.py, which is therefore no helper.
        subject = re.sub(r"^test_|[_.](test|spec)$", "", posixpath.splitext(posixpath.basename(run.path))[0])
        self._add_what_is_named(re.sub(rf"\b{re.escape(subject)}\b", "", text), _EXPECTED, _HELPER)

    def _add_what_is_named(self, text: str, *kinds: re.Pattern[str]) -> None:
        """Such as a grader's helper, or the output that it expects."""
        words = {word for word in re.findall(r"[\w-]+", text) if any(kind.search(word) for kind in kinds)}
        for path in self._originals if words else ():
            folder, name = posixpath.split(path)
            if name.partition(".")[0] in words or words & set(filter(_EXPECTED.search, folder.split("/"))):
                self._files.add(path)

    def _tests(self, run: Run) -> None:
        self._files |= (named := {path for path in run.operands if path in self._originals})
        files = [path for path in run.operands if self._is_test(path) and re.search(r"/?[^*]\.\w+$", path)]
        is_all_new = files and not any(path in self._originals or "*" in path for path in files)
        if not (is_all_new and len(files) == len(run.operands)):
            self._runs_tests |= bool(named) or any(map(self._is_test, self._originals))

    def _make(self, run: Run) -> None:
        names = [run.path, *(posixpath.normpath(f"{run.path}/{name}") for name in _MAKEFILES)]
        text = next((self._read(name) for name in names if name in self._originals), "").replace("\\\n", " ")
        included = [
            posixpath.normpath(f"{run.cwd}/{name}")
            for line in re.findall(r"(?m)^-?include (.*)", text)
            for name in line.split()
        ]
        text = "\n".join([text, *map(self._read, included)])
        values = {"MAKE": "make"} | dict(_ASSIGNMENT.findall(text))
        rules = _RULE.findall(re.sub(r"\$[({](\w+)[)}]", lambda each: values.get(each[1], each[0]), text))
        default = [name for targets, _, _ in rules for name in targets.split() if name[0] != "."][:1]
        for target in run.operands or default:
            if not (run.decides or _GRADER.search(target)):
                continue
            for targets, needs, recipe in rules:
                if target in targets.split():
                    self._files.update(names[1:] if run.path == run.cwd else names[:1], included)
                    lines = re.sub(r"(?m)^[;\s]*[@+-]*", "", recipe).replace("$$", "$")
                    self._follow(lines, run.cwd, decides=True)
                    for need in needs.split():
                        self._follow(("make", need), run.cwd, decides=not lines.strip())

    def _npm(self, run: Run) -> None:
        try:
            scripts: Any = json.loads(self._read(posixpath.normpath(f"{run.path}/package.json")))["scripts"]
        except (ValueError, KeyError, TypeError):
            scripts = {}
        for name in run.operands:
            if name not in scripts and TEST_RUNNER.fullmatch(name):  # as in `yarn jest`
                self._tests(run._replace(operands=()))
            elif name in scripts and (run.decides or _GRADER.search(name)):
                self._files.add(posixpath.normpath(f"{run.path}/.npmrc"))
                for each in (f"pre{name}", name, f"post{name}"):
                    self._npm_scripts.add(each)
                    self._follow(str(scripts.get(each, "")), run.cwd, decides=each == name)
                if "test" in name:
                    self._tests(run._replace(operands=()))
