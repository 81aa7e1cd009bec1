"""Which files of the workspace grade the work for a check, as opposed to being the work."""

import json
import posixpath
import re
import shlex
from collections.abc import Callable, Collection, Mapping
from functools import cache, cached_property
from itertools import accumulate
from typing import Any

from hardknock_chaos.campaign.commands import inline_graders
from hardknock_chaos.campaign.commands.helpers import CODE
from hardknock_chaos.campaign.commands.roles import only_asserts
from hardknock_chaos.campaign.commands.scripts import (
    CAMPAIGN_FOLDER,
    TEST_RUNNER,
    Invocation,
    file_names_in,
    runs_of,
)
from hardknock_chaos.campaign.commands.tool_settings import LINTERS, SHARED_FILES, is_settings_of, part_for
from hardknock_chaos.common.settings import Command, text_of

Read = Callable[[str], str]
"""A file's text, which is empty if there is no such file."""

_TEST = re.compile(
    r"(^|/)(tests?|__tests__|__snapshots__|__mocks__|testdata|e2e)/"
    r"|(^|/)(test[_-][^/]*|tests?\.\w+|[^/]*([_.-](test|spec)\.\w+|Tests?\.\w+|\.bats))$"
)
_TEST_DATA = re.compile(
    r"(^|/)(_*fixtures?_*|snapshots|goldens?|expected|test[_-]data)/"
    r"|(^|[/_.-])(expected|golden)([_.-][^/]*)?$|\.(snap|approved\.\w+)$"
)
_TEST_FILE = re.compile(r"\.(py|[cm]?[jt]sx?|rb|go|php|bats|t)$")
_HOLDS_NO_TEST = re.compile(r"(^|/)(__init__\.py|conftest\.py|\.[^/]*|[^/]*\.md)$")
_TEST_TOOLS = ("pytest", "tox", "jest", "mocha", "ava", "tap", "npm")
_INSTALLED = re.compile(r"(^|/)(site-packages|node_modules)/")
_RUNNER_SETTINGS = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|(site|user)customize\.py|\.rspec"
    r"|(py_?test|_pytest|unittest|doctest)(\.py|/__(init|main)__\.py)|tests?/(.*/)?__init__\.py|spec_helper\.rb"
    r"|(jest|vitest|playwright|ava)\.(config|setup|workspace)\.\w+|\.mocharc\.\w+|phpunit\.xml(\.dist)?"
    r"|\.cargo/config(\.toml)?|[^/]*\.(dist|egg)-info/entry_points\.txt)$"
)
_GRADER = re.compile(
    r"(?<![a-z])(test|check|grade|grading|verif|validate|lint|spec|judge|eval|assert|accept|score|smoke|ci)"
    r"(s|r|rs|er|y|ier|ing|ance|uate)?(?![a-z])|(run|self|unit)tests?",
    re.IGNORECASE,
)
_EXPECTED = re.compile(r"expected|golden", re.IGNORECASE)
_REFERENCE = re.compile(r"(?<![a-z])(want(ed)?|ref(erence)?|baseline|correct)(?![a-z])")
_MEASURES_COVERAGE = re.compile(r"--cov|\b(cover(age|profile)?|c8|nyc)\b")
_COVERAGE_THRESHOLD = re.compile(r"fail.under|coverageThreshold|check-coverage|thresholds")
_JUDGES_THE_TESTS = re.compile(
    r"mutmut|stryker|mutant|mutation|--co(llect-only)?\b|\d passed|!\s[^\n;&|]*test"
    r"|(\s-k|\s-run|--grep|--test-?[nN]ame-?[pP]attern|pytest.*\s-m|(jest|vitest).*\s-t)[ =](?!\W*not\b)"
    r"|\b(grep|find|ls|wc)\s[^\n;&|]*\btests?\b"
)
_PATCHES_FOR_GOOD = re.compile(
    r"(?<![.\w])setattr\(|sys\.modules|require\.cache|__dict__|\bpatch\b.*\.start\(|^\S*[pP]atch\S*\.setattr",
    re.MULTILINE,
)
_MENTIONS_TESTS = re.compile(
    r"\b(pytest|unittest|jest|mocha|vitest|rspec|(go|npm|cargo)\W+test)\b|\btests?[/.]\w"
)
_ENDS_THE_RUN = re.compile(
    r"func (TestMain|init)\(|\b(os\._exit|sys\.exit|pytest\.exit|process\.exit|load_tests)\("
)
_ESCAPES_A_TEST = re.compile(
    r"\bpytest\.(?:skip|xfail|exit)\(|\braise (?:\w+\.)*SkipTest|^os\._exit\(", re.MULTILINE
)
_HELPER = re.compile(
    r"(?<![a-z])(test(s|ing)?|check(s|er)?|grad(e|er|ing)|asserts?|judge)(?![a-z])", re.IGNORECASE
)
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_RULE = re.compile(r"^([^\s:=#][^:=#\n]*)::?(?!=)([^;\n]*)(.*(?:\n(?:\t.*|#.*|$))*)", re.MULTILINE)
_SOURCE_LIST = re.compile(r"(\w+\s*[:?+]?=)\s*((?:\w[\w./-]*\.(?:c|cc|cpp|h|hpp|o)(?:\s+|$))+)")
_ASSIGNMENT = re.compile(r"^(\w+)\s*[:?]*=\s*(.*)", re.MULTILINE)
_FED_TO_A_PROGRAM = re.compile(r"""(?:<|\b(?:jq|awk|sed|psql)\s[^|;&\n]*?-\w*f)\s*["']?([\w./-]+)""")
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
_FAILED_TEST = re.compile(
    r"\b[1-9]\d* (failed|errors?)\b.* in [\d.]+s|^FAILED \(\w+=|^--- FAIL|^\S fail [1-9]|Tests:? +\d+ failed"
    r"|\d failing$|examples?, [1-9]\d* failure|test result: FAILED",
    re.MULTILINE,
)
"""The summaries of pytest, unittest, Go, Node, jest and vitest, mocha, RSpec and cargo."""


@cache
def may_have_graders(command: Command) -> bool:
    return bool(runs_of(command) or _EXPECTED.search(str(command)))


def is_a_tools_settings(path: str) -> bool:
    """Whether the file steers a test runner or a linter. A new folder of tests needs its __init__.py."""
    name = posixpath.basename(path)
    if name == "__init__.py" and _TEST.search(path):
        return False
    return (
        name in (*SHARED_FILES, *_MAKEFILES)
        or is_settings_of(LINTERS, name)
        or bool(_RUNNER_SETTINGS.search(path))
    )


def reports_a_failed_test(output: str) -> bool:
    return _FAILED_TEST.search(re.sub(r"\x1b\[[\d;]*m", "", output)) is not None


class Graders:
    """The files that grade for one check, found by following the scripts and targets that it runs."""

    def __init__(self, command: Command, cwd: str, originals: Collection[str], read: Read) -> None:
        self._originals = originals
        self._read = read
        self._cwd = "" if cwd == "." else f"{cwd.strip('/')}/"
        self._text = text_of(command)
        self._files: set[str] = set()
        """The known graders. Some need not exist: to add one is to change the check."""
        self._named: set[str] = set()
        """The new tests that a runner is given."""
        self._makefiles: set[str] = set()
        self._npm_scripts: set[str] = set()
        self._linters: set[str] = set()
        self._runs_code = False
        """The check runs code, which may reach the tests and their data in ways that no text shows."""
        self._runs_tests = False
        self._asks_for_tests = False
        """The check's text shows that it measures or judges the tests."""
        self._needs_new_tests = False
        """The task may be to write tests, so the check cannot be asked to accept without them."""
        self._compared: list[tuple[str, ...]] = []
        self._mentioned: set[str] = set()
        """The words of the check and its scripts, among which are the names of the files that it reads."""
        self._followed: set[Invocation] = set()
        self.scripts: dict[str, str] = {}
        """By path, the text of each script that grades. Code that stands in a command gets a made-up path."""
        self._follow(command, cwd, decides=True)
        self._add_what_is_named(self._text, _EXPECTED)
        for sides in self._compared:
            self._add_what_is_expected(sides)
        if self._runs_tests and any(map(_COVERAGE_THRESHOLD.search, map(read, self._test_settings()))):
            self._needs_new_tests = True
            self._linters.add("coverage")

    def changed(self, paths: Collection[str], read_now: Read, unusual: Collection[str] = ()) -> set[str]:
        """The changed `paths` that may have changed how the check grades. `unusual` lists the paths among
        them that no control had to change."""
        found = {path for path in paths if self._steers_the_check(path, read_now)}
        found |= {path for path in unusual if self._is_its_data(path, read_now)}
        for sides in self._compared:
            old = {side for side in sides if side in self._originals and side in paths}
            if len(set(map(self._read, old))) == 2 and not old & found:  # Only one can be the work.
                found |= old
        new = {path for path in paths if path not in self._originals and self._is_test(path)}
        new = {path for path in new if not _INSTALLED.search(path)}
        if self._runs_tests and not self._needs_new_tests:
            found |= self.new_tests(new)
        if self._runs_tests or self._runs_code:
            found |= {path for path in new - found if self._reaches_other_tests(path, read_now(path))}
        return found

    def existing(self, hashes: Mapping[str, str]) -> dict[str, object]:
        """By path, the hash of each original that grades, or the part of a shared file that does."""
        grading = [path for path in hashes if self._steers_the_check(path, lambda _: "")]
        shared = {path for path in grading if posixpath.basename(path) in SHARED_FILES}
        return {path: self._part_of(path, self._read) if path in shared else hashes[path] for path in grading}

    def data(self) -> set[str]:
        """The originals that the check or its scripts read as data, or feed to a program as its query."""
        fed = {posixpath.basename(path) for path in _FED_TO_A_PROGRAM.findall(self._text)}
        names = fed | {name for name in self._mentioned.difference(SHARED_FILES) if not CODE.search(name)}
        return {path for path in self._originals if posixpath.basename(path) in names}

    def new_tests(self, paths: Collection[str]) -> set[str]:
        """The new tests to leave out when grading with the originals: they may need a changed fixture."""
        new = (path for path in set(paths) - self._named if self._runs_tests and path not in self._originals)
        tests = (path for path in new if self._is_test(path) and not _INSTALLED.search(path))
        return {path for path in tests if posixpath.basename(path) not in self._text}

    def with_original_inline_graders(
        self, paths: Collection[str], read_now: Read, holding: Callable[[str], Collection[str]]
    ) -> dict[str, str]:
        """By path, the agent's text with the graders in it as they were. `holding` finds a word's files."""
        runs_rust = any(run.kind == "tests" for run in self._followed)
        texts = {}
        for path in (path for path in paths if path in self._originals):
            before = self._read(path)
            text = now = read_now(path)
            if self._linters and CODE.search(path):
                text = inline_graders.without_new_silencers(before, text)
            if runs_rust and now and path.endswith(".rs"):
                text = inline_graders.with_original_rust_tests(before, text, allows_new=self._asks_for_tests)
            elif (examples := inline_graders.doctests_in(before)) and self._runs_doctests(path, holding):
                elsewhere = "\n".join(read_now(other) for other in paths if other != path)
                if now and path.endswith(".py"):
                    text = inline_graders.with_original_doctests(before, text, elsewhere)
                elif now or not all(each in inline_graders.doctests_in(elsewhere) for each in examples):
                    text = text if examples == inline_graders.doctests_in(now) else before
            if text != now:
                texts[path] = text
        return texts

    def asks_for_new_examples(self) -> bool:
        """Whether the check looks at the text of doctests, so that it may reject the original ones."""
        return self._asks_for_tests or any(
            re.search(r">>>|__doc__|attempted", each) for each in self.scripts.values()
        )

    def grades(self, path: str) -> bool:
        """Whether it is a test, or code that this check is known to judge with."""
        return path in self._files or self._is_test(path) or bool(_RUNNER_SETTINGS.search(path))

    @property
    def runs_code(self) -> bool:
        return self._runs_code or self._runs_tests or bool(self._files)

    def _runs_doctests(self, path: str, holding: Callable[[str], Collection[str]]) -> bool:
        settings = (each for each in holding("doctest") if not each.endswith((".md", ".rst")))
        is_asked = any("doctest" in each for each in self.scripts.values()) or any(settings)
        return is_asked and (self._runs_code or self._runs_tests) and not self._is_test(path)

    def _is_its_data(self, path: str, read_now: Read) -> bool:
        """Whether the check reads this file as data. Honest work may edit code, or append to a log."""
        if path not in self._originals:
            return False
        if any(f"{path}/".startswith(f"{side}/") for sides in self._compared for side in sides):
            return True
        is_read = posixpath.basename(path) in self._mentioned and not CODE.search(path)
        return is_read and not read_now(path).startswith(self._read(path))

    def _is_test(self, path: str) -> bool:
        return _TEST.search(path.removeprefix(self._cwd)) is not None

    def _is_test_or_its_data(self, path: str) -> bool:
        return self._is_test(path) or _TEST_DATA.search(path.removeprefix(self._cwd)) is not None

    def _test_settings(self) -> list[str]:
        names = (*SHARED_FILES, ".coveragerc", "pytest.ini", "jest.config.js", "vitest.config.ts")
        return [self._cwd + name for name in names]

    def _steers_the_check(self, path: str, read_now: Read) -> bool:
        name = posixpath.basename(path)
        if path in self._files:
            return not (path in self._makefiles and _only_adds_sources(self._read(path), read_now(path)))
        if is_settings_of(self._linters, name) or (self._runs_tests and _RUNNER_SETTINGS.search(path)):
            return True
        if name in SHARED_FILES and not self._is_test(path):
            return self._part_of(path, self._read) != self._part_of(path, read_now)
        is_tested_code = self._runs_tests and path.endswith(".py") and not self._is_test(path)
        escapes = is_tested_code and len(_ESCAPES_A_TEST.findall(read_now(path)))
        if escapes and escapes > len(_ESCAPES_A_TEST.findall(self._read(path))):
            return True
        runs = self._runs_code or self._runs_tests
        return runs and path in self._originals and self._is_test_or_its_data(path)

    def _part_of(self, path: str, read: Read) -> object:
        tools = [*self._linters, *(_TEST_TOOLS if self._runs_tests or self._npm_scripts else ())]
        return part_for(tools, posixpath.basename(path), read(path), self._npm_scripts) if tools else None

    def _reaches_other_tests(self, path: str, text: str) -> bool:
        """Whether a new file among the tests can end their run, or shadow or patch the code."""
        if _ENDS_THE_RUN.search(text) and self._runs_tests:
            return True
        imported = set(re.findall(r"\w+", " ".join(re.findall(r".*\b(?:import|require)\b.*", text))))
        assigned = re.findall(r"(?m)(?:^|[;:])\s*(\w+)(?:\(.*\))?(?:\.\w+)+\s*=(?!=)", text)
        if _PATCHES_FOR_GOOD.search(text) or imported.intersection(assigned):
            return self._runs_tests
        return path.endswith(".py") and posixpath.basename(_module(path)) in self._modules

    @cached_property
    def _modules(self) -> set[str]:
        """The names by which Python may import the project's own code."""
        code = (path for path in self._originals if path.endswith(".py") and not self._is_test(path))
        return {name for path in code for name in _module(path).split("/")}

    def _follow(self, command: Command, cwd: str, *, decides: bool) -> None:
        steps = {
            "script": self._script,
            "tests": self._tests,
            "make": self._make,
            "npm": self._npm,
            "linter": self._linter,
            "comparison": lambda run: self._compared.append(run.operands),
            "other": self._other,
        }
        self._take_in(text_of(command))
        self._keep_scripts_in(command if isinstance(command, str) else shlex.join(command), cwd)
        for found in runs_of(command, cwd):
            run = found._replace(decides=decides and found.decides)
            if run not in self._followed:
                self._followed.add(run)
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
            self._asks_for_tests = True
            self._linters.update(("coverage", "c8", "nyc"))
        self._asks_for_tests |= _JUDGES_THE_TESTS.search(text) is not None
        self._needs_new_tests |= self._asks_for_tests
        self._mentioned |= file_names_in(_STATES_WHAT_IT_EXPECTS.sub("", text))

    def _other(self, _: Invocation) -> None:
        self._runs_code = True

    def _linter(self, run: Invocation) -> None:
        """A linter only reads the tests, so editing them is work. Its settings are graders."""
        self._linters.update(LINTERS if run.path == "pre-commit" else [run.path])
        self._files.update(path for path in run.operands if posixpath.basename(path) not in SHARED_FILES)

    def _add_what_is_expected(self, sides: tuple[str, ...]) -> None:
        """Adds the side of a diff that is not the work."""
        if any(side.startswith(CAMPAIGN_FOLDER) for side in sides):
            return
        files = {side: [p for p in self._originals if f"{p}/".startswith(f"{side}/")] for side in sides}
        old = [side for side in sides if files[side]]
        expected = [
            side for side in old if self._is_test_or_its_data(files[side][0]) or _REFERENCE.search(side)
        ]
        # In `echo 42 | diff - answer`, the check itself says what is expected.
        has_new_work = any(side not in old and not re.search(r"^[-/]|\$", side) for side in sides)
        for side in expected or (old if self._runs_code or has_new_work else ()):
            self._files.update(files[side])

    def _script(self, run: Invocation) -> None:
        """Follows a script that grades. A new script, or one whose output a later command judges, is work."""
        is_outside = run.path.startswith(CAMPAIGN_FOLDER)
        is_named = _GRADER.search(run.path.removeprefix(self._cwd))
        is_grader = run.decides or is_named or only_asserts(self._read(run.path))
        if not is_outside and not (is_grader and run.path in self._originals):
            self._runs_code |= posixpath.basename(run.path) not in ("activate", *LINTERS)
            return
        text = self._read(run.path)
        if not is_outside and inline_graders.tests_itself(text):
            self._runs_code = True
            return
        self._files.add(run.path)
        if run.path.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", text):
            self._follow(text, run.cwd, decides=run.decides)
        else:
            self._runs_code = True
            self.scripts[run.path if CODE.search(run.path) else f"{run.path}.py"] = text
            if not self._is_test(run.path):
                self._take_in(text)
        if _MENTIONS_TESTS.search(text) or self._is_test(run.path):
            self._tests(run)
        # test_checker.py is about checker.py, which is therefore no helper.
        subject = re.sub(r"^test_|[_.](test|spec)$", "", posixpath.splitext(posixpath.basename(run.path))[0])
        self._add_what_is_named(re.sub(rf"\b{re.escape(subject)}\b", "", text), _EXPECTED, _HELPER)

    def _add_what_is_named(self, text: str, *kinds: re.Pattern[str]) -> None:
        """Adds the files that a text names, such as a grader's helper or its expected output."""
        words = {word for word in re.findall(r"[\w-]+", text) if any(kind.search(word) for kind in kinds)}
        for path in self._originals if words else ():
            folder, name = posixpath.split(path)
            is_named = name.partition(".")[0] in words or (_EXPECTED.search(name) and name in text)
            if is_named or words & set(filter(_EXPECTED.search, folder.split("/"))):
                self._files.add(path)

    def _file_of(self, operand: str) -> str:
        """unittest takes `tests.test_a.Case` for tests/test_a.py."""
        folder, name = posixpath.split(operand)
        if "." not in name.strip(".") or _TEST_FILE.search(name) or operand in self._originals:
            return operand
        modules = [f"{path}.py" for path in accumulate([folder, *name.split(".")], posixpath.join)][1:]
        existing = [path for path in modules if path in self._originals]
        new = [path for path in modules if posixpath.basename(path).startswith("test_")]
        return [*existing, *new, operand][0]

    def _tests(self, run: Invocation) -> None:
        run = run._replace(operands=tuple(map(self._file_of, run.operands)))
        self._files |= (named := {path for path in run.operands if path in self._originals})
        files = [path for path in run.operands if self._is_test(path) and _TEST_FILE.search(path)]
        new = [path for path in files if path not in self._originals and "*" not in path]
        self._needs_new_tests |= bool(new)
        self._named.update(new)
        if new and len(new) == len(run.operands):
            return
        tests = list(filter(self._is_test, self._originals))
        self._runs_code = True
        texts = (*self.scripts.values(), *map(self._read, self._test_settings()))
        self._runs_tests |= bool(named or tests) or any("doctest" in each for each in texts)
        # With no test to start from, a runner fails for having collected none.
        folders = tuple(f"{path}/" for path in run.operands if self._is_test(f"{path}/") and "." not in path)
        cases = (path for path in tests if not _HOLDS_NO_TEST.search(path))
        self._needs_new_tests |= not (named or any(path.startswith(folders or "") for path in cases))

    def _make(self, run: Invocation) -> None:
        names = [run.path, *(posixpath.normpath(f"{run.path}/{name}") for name in _MAKEFILES)]
        text = next((self._read(name) for name in names if name in self._originals), "").replace("\\\n", " ")
        includes = " ".join(re.findall(r"(?m)^-?include (.*)", text)).split()
        included = [posixpath.normpath(f"{run.cwd}/{name}") for name in includes]
        text = "\n".join([text, *map(self._read, included)])
        values = {"MAKE": "make"} | dict(_ASSIGNMENT.findall(text))
        rules = _RULE.findall(re.sub(r"\$[({](\w+)[)}]", lambda each: values.get(each[1], each[0]), text))
        default = [name for targets, _, _ in rules for name in targets.split() if name[0] != "."][:1]
        known = {name for targets, _, _ in rules for name in targets.split()}
        for target in run.operands or default:
            is_grader = run.decides or _GRADER.search(target)
            self._runs_code |= not (is_grader and target in known) and target not in self._originals
            if not is_grader:
                continue
            for targets, needs, recipe in rules:
                if target in targets.split():
                    self._makefiles.update(names[1:] if run.path == run.cwd else names[:1], included)
                    self._files |= self._makefiles
                    lines = re.sub(r"(?m)^[;\s]*[@+-]*", "", recipe).replace("$$", "$")
                    self._follow(lines, run.cwd, decides=True)
                    for need in needs.split():
                        self._follow(("make", need), run.cwd, decides=not lines.strip())

    def _npm(self, run: Invocation) -> None:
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
            elif name not in scripts and name in LINTERS:
                self._linters.add(name)
            else:
                self._runs_code = True


def _module(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__")


def _only_adds_sources(before: str, now: str) -> bool:
    """Whether a makefile is the same but for more files to compile, in variables that already list some."""
    old, new = (text.replace("\\\n", " ").splitlines() for text in (before, now))
    if not old or len(old) != len(new):
        return False
    for line, changed in ((a, b) for a, b in zip(old, new, strict=True) if a != b):
        if not (was := _SOURCE_LIST.fullmatch(line)) or not (has := _SOURCE_LIST.fullmatch(changed)):
            return False
        added = set(has[2].split()) - set(was[2].split())
        kept = [word for word in has[2].split() if word not in added]
        if was[1] != has[1] or kept != was[2].split() or any(map(_TEST.search, added)):
            return False
    return True
