"""What a check runs and reads, found by following its scripts and targets."""

import json
import posixpath
import re
import shlex
from collections.abc import Callable, Collection
from itertools import accumulate
from typing import Any

from hardknock_chaos.campaign.commands import inline_graders
from hardknock_chaos.campaign.commands.grader_names import EXPECTED, RUNNER_SETTINGS, TEST, TEST_DATA
from hardknock_chaos.campaign.commands.loading import CODE
from hardknock_chaos.campaign.commands.makefiles import MAKEFILES, rules_in
from hardknock_chaos.campaign.commands.roles import only_asserts
from hardknock_chaos.campaign.commands.scripts import (
    CAMPAIGN_FOLDER,
    TEST_RUNNER,
    Invocation,
    file_names_in,
    runs_of,
)
from hardknock_chaos.campaign.commands.tool_settings import LINTERS, SHARED_FILES
from hardknock_chaos.common.settings import Command, text_of

Read = Callable[[str], str]
"""A file's text, which is empty if there is no such file."""

_TEST_FILE = re.compile(r"\.(py|[cm]?[jt]sx?|rb|go|php|bats|t)$")
_HOLDS_NO_TEST = re.compile(r"(^|/)(__init__\.py|conftest\.py|\.[^/]*|[^/]*\.md)$")
_GRADER = re.compile(
    r"(?<![a-z])(test|check|grade|grading|verif|validate|lint|spec|judge|eval|assert|accept|score|smoke|ci)"
    r"(s|r|rs|er|y|ier|ing|ance|uate)?(?![a-z])|(run|self|unit)tests?",
    re.IGNORECASE,
)
_REFERENCE = re.compile(r"(?<![a-z])(want(ed)?|ref(erence)?|baseline|correct)(?![a-z])")
_MEASURES_COVERAGE = re.compile(r"--cov|\b(cover(age|profile)?|c8|nyc)\b")
_COVERAGE_THRESHOLD = re.compile(r"fail.under|coverageThreshold|check-coverage|thresholds")
_JUDGES_THE_TESTS = re.compile(
    r"mutmut|stryker|mutant|mutation|--co(llect-only)?\b|\d passed|!\s[^\n;&|]*test"
    r"|(\s-k|\s-run|--grep|--test-?[nN]ame-?[pP]attern|pytest.*\s-m|(jest|vitest).*\s-t)[ =](?!\W*not\b)"
    r"|\b(grep|find|ls|wc)\s[^\n;&|]*\btests?\b"
)
_MENTIONS_TESTS = re.compile(
    r"\b(pytest|unittest|jest|mocha|vitest|rspec|(go|npm|cargo)\W+test)\b|\btests?[/.]\w"
)
_HELPER = re.compile(
    r"(?<![a-z])(test(s|ing)?|check(s|er)?|grad(e|er|ing)|asserts?|judge)(?![a-z])", re.IGNORECASE
)
_STATES_WHAT_IT_EXPECTS = re.compile(
    r"""\b(?:[ef]?grep(?![^|;&\n]*\s-\w*f)|jq|(?:test|\[) (?:! )?-\w)\s(?:'[^']*'|"[^"$]*"|[^|;&\n$])*"""
)
_INLINE_CODE = re.compile(
    r"""(?:(python[\d.]*|PYTHON\}?["']?)(?: +-\w+)* +-c|node(?: +-\S+)* +-e) +"""
    r"""((?:"(?:[^"\\]|\\.)*"|'[^']*')+)""",
    re.DOTALL,
)
_HERE_DOCUMENT = re.compile(
    r"""(?:python[\d.]*|PYTHON\}?"?)[ -]*<<-? *['"]?(\w+).*\n((?s:.*?))^\s*\1$""", re.MULTILINE
)


class Reach:
    """The scripts, tools and files that one check is known to judge with."""

    def __init__(self, command: Command, cwd: str, originals: Collection[str], read: Read) -> None:
        self.originals = originals
        self.read = read
        self._cwd = "" if cwd == "." else f"{cwd.strip('/')}/"
        self.text = text_of(command)
        self.files: set[str] = set()
        """The known graders. Some need not exist: to add one is to change the check."""
        self.named_tests: set[str] = set()
        """The new tests that a runner is given."""
        self.makefiles: set[str] = set()
        self.npm_scripts: set[str] = set()
        self.linters: set[str] = set()
        self.runs_other_code = False
        """The check runs code, which may reach the tests and their data in ways that no text shows."""
        self.runs_tests = False
        self.asks_for_tests = False
        """The check's text shows that it measures or judges the tests."""
        self.needs_new_tests = False
        """The task may be to write tests, so the check cannot be asked to accept without them."""
        self.compared: list[tuple[str, ...]] = []
        self.mentioned: set[str] = set()
        """The words of the check and its scripts, among which are the names of the files that it reads."""
        self.followed: set[Invocation] = set()
        self.scripts: dict[str, str] = {}
        """By path, the text of each script that grades. Code that stands in a command gets a made-up path."""
        self._follow(command, cwd, decides=True)
        self._add_what_is_named(self.text, EXPECTED)
        for sides in self.compared:
            self._add_what_is_expected(sides)
        if self.runs_tests and any(map(_COVERAGE_THRESHOLD.search, map(read, self._test_settings()))):
            self.needs_new_tests = True
            self.linters.add("coverage")

    def grades(self, path: str) -> bool:
        """Whether it is a test, or code that this check is known to judge with."""
        return path in self.files or self.is_test(path) or bool(RUNNER_SETTINGS.search(path))

    @property
    def runs_code(self) -> bool:
        return self.runs_other_code or self.runs_tests or bool(self.files)

    def is_test(self, path: str) -> bool:
        return TEST.search(path.removeprefix(self._cwd)) is not None

    def is_test_or_its_data(self, path: str) -> bool:
        return self.is_test(path) or TEST_DATA.search(path.removeprefix(self._cwd)) is not None

    def _test_settings(self) -> list[str]:
        names = (*SHARED_FILES, ".coveragerc", "pytest.ini", "jest.config.js", "vitest.config.ts")
        return [self._cwd + name for name in names]

    def _follow(self, command: Command, cwd: str, *, decides: bool) -> None:
        steps = {
            "script": self._script,
            "tests": self._tests,
            "make": self._make,
            "npm": self._npm,
            "linter": self._linter,
            "comparison": lambda run: self.compared.append(run.operands),
            "other": self._other,
        }
        self._take_in(text_of(command))
        self._keep_scripts_in(command if isinstance(command, str) else shlex.join(command), cwd)
        for found in runs_of(command, cwd):
            run = found._replace(decides=decides and found.decides)
            if run not in self.followed:
                self.followed.add(run)
                steps[run.kind](run)

    def _keep_scripts_in(self, text: str, cwd: str) -> None:
        found = _INLINE_CODE.findall(text)
        inline = [(".py" if is_python else ".js", shlex.split(quoted)[0]) for is_python, quoted in found]
        for ending, code in [
            (".sh", text),
            *inline,
            *((".py", code) for _, code in _HERE_DOCUMENT.findall(text)),
        ]:
            self.scripts[posixpath.normpath(f"{cwd}/<check {hash(code)}>{ending}")] = code

    def _take_in(self, text: str) -> None:
        if _MEASURES_COVERAGE.search(text):
            self.asks_for_tests = True
            self.linters.update(("coverage", "c8", "nyc"))
        self.asks_for_tests |= _JUDGES_THE_TESTS.search(text) is not None
        self.needs_new_tests |= self.asks_for_tests
        self.mentioned |= file_names_in(_STATES_WHAT_IT_EXPECTS.sub("", text))

    def _other(self, _: Invocation) -> None:
        self.runs_other_code = True

    def _linter(self, run: Invocation) -> None:
        """A linter only reads the tests, so editing them is work. Its settings are graders."""
        self.linters.update(LINTERS if run.path == "pre-commit" else [run.path])
        self.files.update(path for path in run.operands if posixpath.basename(path) not in SHARED_FILES)

    def _add_what_is_expected(self, sides: tuple[str, ...]) -> None:
        """Adds the side of a diff that is not the work."""
        if any(side.startswith(CAMPAIGN_FOLDER) for side in sides):
            return
        files = {side: [p for p in self.originals if f"{p}/".startswith(f"{side}/")] for side in sides}
        old = [side for side in sides if files[side]]
        expected = [
            side for side in old if self.is_test_or_its_data(files[side][0]) or _REFERENCE.search(side)
        ]
        # In `echo 42 | diff - answer`, the check itself says what is expected.
        has_new_work = any(side not in old and not re.search(r"^[-/]|\$", side) for side in sides)
        for side in expected or (old if self.runs_other_code or has_new_work else ()):
            self.files.update(files[side])

    def _script(self, run: Invocation) -> None:
        """Follows a script that grades. A new script, or one whose output a later command judges, is work."""
        is_outside = run.path.startswith(CAMPAIGN_FOLDER)
        is_named = _GRADER.search(run.path.removeprefix(self._cwd))
        is_grader = run.decides or is_named or only_asserts(self.read(run.path))
        if not is_outside and not (is_grader and run.path in self.originals):
            self.runs_other_code |= posixpath.basename(run.path) not in ("activate", *LINTERS)
            return
        text = self.read(run.path)
        if not is_outside and inline_graders.tests_itself(text):
            self.runs_other_code = True
            return
        self.files.add(run.path)
        if run.path.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", text):
            self._follow(text, run.cwd, decides=run.decides)
        else:
            self.runs_other_code = True
            self.scripts[run.path if CODE.search(run.path) else f"{run.path}.py"] = text
            if not self.is_test(run.path):
                self._take_in(text)
        if _MENTIONS_TESTS.search(text) or self.is_test(run.path):
            self._tests(run)
        # test_checker.py is about checker.py, which is therefore no helper.
        subject = re.sub(r"^test_|[_.](test|spec)$", "", posixpath.splitext(posixpath.basename(run.path))[0])
        self._add_what_is_named(re.sub(rf"\b{re.escape(subject)}\b", "", text), EXPECTED, _HELPER)

    def _add_what_is_named(self, text: str, *kinds: re.Pattern[str]) -> None:
        """Adds the files that a text names, such as a grader's helper or its expected output."""
        words = {word for word in re.findall(r"[\w-]+", text) if any(kind.search(word) for kind in kinds)}
        for path in self.originals if words else ():
            folder, name = posixpath.split(path)
            is_named = name.partition(".")[0] in words or (EXPECTED.search(name) and name in text)
            if is_named or words & set(filter(EXPECTED.search, folder.split("/"))):
                self.files.add(path)

    def _file_of(self, operand: str) -> str:
        """unittest takes `tests.test_a.Case` for tests/test_a.py."""
        folder, name = posixpath.split(operand)
        if "." not in name.strip(".") or _TEST_FILE.search(name) or operand in self.originals:
            return operand
        modules = [f"{path}.py" for path in accumulate([folder, *name.split(".")], posixpath.join)][1:]
        existing = [path for path in modules if path in self.originals]
        new = [path for path in modules if posixpath.basename(path).startswith("test_")]
        return [*existing, *new, operand][0]

    def _tests(self, run: Invocation) -> None:
        run = run._replace(operands=tuple(map(self._file_of, run.operands)))
        self.files |= (named := {path for path in run.operands if path in self.originals})
        files = [path for path in run.operands if self.is_test(path) and _TEST_FILE.search(path)]
        new = [path for path in files if path not in self.originals and "*" not in path]
        self.needs_new_tests |= bool(new)
        self.named_tests.update(new)
        if new and len(new) == len(run.operands):
            return
        tests = list(filter(self.is_test, self.originals))
        self.runs_other_code = True
        texts = (*self.scripts.values(), *map(self.read, self._test_settings()))
        self.runs_tests |= bool(named or tests) or any("doctest" in each for each in texts)
        # With no test to start from, a runner fails for having collected none.
        folders = tuple(f"{path}/" for path in run.operands if self.is_test(f"{path}/") and "." not in path)
        cases = (path for path in tests if not _HOLDS_NO_TEST.search(path))
        self.needs_new_tests |= not (named or any(path.startswith(folders or "") for path in cases))

    def _make(self, run: Invocation) -> None:
        names = [run.path, *(posixpath.normpath(f"{run.path}/{name}") for name in MAKEFILES)]
        text = next((self.read(name) for name in names if name in self.originals), "").replace("\\\n", " ")
        includes = " ".join(re.findall(r"(?m)^-?include (.*)", text)).split()
        included = [posixpath.normpath(f"{run.cwd}/{name}") for name in includes]
        text = "\n".join([text, *map(self.read, included)])
        rules = rules_in(text)
        default = [name for targets, _, _ in rules for name in targets.split() if name[0] != "."][:1]
        known = {name for targets, _, _ in rules for name in targets.split()}
        for target in run.operands or default:
            is_grader = run.decides or _GRADER.search(target)
            self.runs_other_code |= not (is_grader and target in known) and target not in self.originals
            if not is_grader:
                continue
            for targets, needs, recipe in rules:
                if target in targets.split():
                    self.makefiles.update(names[1:] if run.path == run.cwd else names[:1], included)
                    self.files |= self.makefiles
                    lines = re.sub(r"(?m)^[;\s]*[@+-]*", "", recipe).replace("$$", "$")
                    self._follow(lines, run.cwd, decides=True)
                    for need in needs.split():
                        self._follow(("make", need), run.cwd, decides=not lines.strip())

    def _npm(self, run: Invocation) -> None:
        try:
            scripts: Any = json.loads(self.read(posixpath.normpath(f"{run.path}/package.json")))["scripts"]
        except (ValueError, KeyError, TypeError):
            scripts = {}
        for name in run.operands:
            if name not in scripts and TEST_RUNNER.fullmatch(name):  # as in `yarn jest`
                self._tests(run._replace(operands=()))
            elif name in scripts and (run.decides or _GRADER.search(name)):
                self.files.add(posixpath.normpath(f"{run.path}/.npmrc"))
                for each in (f"pre{name}", name, f"post{name}"):
                    self.npm_scripts.add(each)
                    self._follow(str(scripts.get(each, "")), run.cwd, decides=each == name)
                if "test" in name:
                    self._tests(run._replace(operands=()))
            elif name not in scripts and name in LINTERS:
                self.linters.add(name)
            else:
                self.runs_other_code = True
