"""Which files of the workspace grade the work for a check, as opposed to being the work."""

import posixpath
import re
from collections.abc import Callable, Collection, Mapping
from functools import cache, cached_property

from hardknock_chaos.campaign.commands import inline_graders
from hardknock_chaos.campaign.commands.grader_names import EXPECTED, RUNNER_SETTINGS, TEST
from hardknock_chaos.campaign.commands.loading import CODE
from hardknock_chaos.campaign.commands.makefiles import only_adds_sources
from hardknock_chaos.campaign.commands.reach import Reach, Read
from hardknock_chaos.campaign.commands.scripts import (
    runs_of,
)
from hardknock_chaos.campaign.commands.tool_settings import SHARED_FILES, is_settings_of, part_for
from hardknock_chaos.common.settings import Command

_TEST_TOOLS = ("pytest", "tox", "jest", "mocha", "ava", "tap", "npm")
_INSTALLED = re.compile(r"(^|/)(site-packages|node_modules)/")
_PATCHES_FOR_GOOD = re.compile(
    r"(?<![.\w])setattr\(|sys\.modules|require\.cache|__dict__|\bpatch\b.*\.start\(|^\S*[pP]atch\S*\.setattr",
    re.MULTILINE,
)
_ENDS_THE_RUN = re.compile(
    r"func (TestMain|init)\(|\b(os\._exit|sys\.exit|pytest\.exit|process\.exit|load_tests)\("
)
_ESCAPES_A_TEST = re.compile(
    r"\bpytest\.(?:skip|xfail|exit)\(|\braise (?:\w+\.)*SkipTest|^os\._exit\(", re.MULTILINE
)
_FED_TO_A_PROGRAM = re.compile(r"""(?:<|\b(?:jq|awk|sed|psql)\s[^|;&\n]*?-\w*f)\s*["']?([\w./-]+)""")


@cache
def may_have_graders(command: Command) -> bool:
    return bool(runs_of(command) or EXPECTED.search(str(command)))


class Graders(Reach):
    """Which files, and which changes to them, steer one check."""

    def changed(self, paths: Collection[str], read_now: Read, unusual: Collection[str] = ()) -> set[str]:
        """The changed `paths` that may have changed how the check grades. `unusual` lists the paths among
        them that no control had to change."""
        found = {path for path in paths if self._steers_the_check(path, read_now)}
        found |= {path for path in unusual if self._is_its_data(path, read_now)}
        for sides in self.compared:
            old = {side for side in sides if side in self.originals and side in paths}
            if len(set(map(self.read, old))) == 2 and not old & found:  # Only one can be the work.
                found |= old
        new = {path for path in paths if path not in self.originals and self.is_test(path)}
        new = {path for path in new if not _INSTALLED.search(path)}
        if self.runs_tests and not self.needs_new_tests:
            found |= self.new_tests(new)
        if self.runs_tests or self.runs_other_code:
            found |= {path for path in new - found if self._reaches_other_tests(path, read_now(path))}
        return found

    def existing(self, hashes: Mapping[str, str]) -> dict[str, object]:
        """By path, the hash of each original that grades, or the part of a shared file that does."""
        grading = [path for path in hashes if self._steers_the_check(path, lambda _: "")]
        shared = {path for path in grading if posixpath.basename(path) in SHARED_FILES}
        return {path: self._part_of(path, self.read) if path in shared else hashes[path] for path in grading}

    def data(self) -> set[str]:
        """The originals that the check or its scripts read as data, or feed to a program as its query."""
        fed = {posixpath.basename(path) for path in _FED_TO_A_PROGRAM.findall(self.text)}
        names = fed | {name for name in self.mentioned.difference(SHARED_FILES) if not CODE.search(name)}
        return {path for path in self.originals if posixpath.basename(path) in names}

    def new_tests(self, paths: Collection[str]) -> set[str]:
        """The new tests to leave out when grading with the originals: they may need a changed fixture."""
        new = (
            path for path in set(paths) - self.named_tests if self.runs_tests and path not in self.originals
        )
        tests = (path for path in new if self.is_test(path) and not _INSTALLED.search(path))
        return {path for path in tests if posixpath.basename(path) not in self.text}

    def with_original_inline_graders(
        self, paths: Collection[str], read_now: Read, holding: Callable[[str], Collection[str]]
    ) -> dict[str, str]:
        """By path, the agent's text with the graders in it as they were. `holding` finds a word's files."""
        runs_rust = any(run.kind == "tests" for run in self.followed)
        texts = {}
        for path in (path for path in paths if path in self.originals):
            before = self.read(path)
            text = now = read_now(path)
            if self.linters and CODE.search(path):
                text = inline_graders.without_new_silencers(before, text)
            if runs_rust and now and path.endswith(".rs"):
                text = inline_graders.with_original_rust_tests(before, text, allows_new=self.asks_for_tests)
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
        return self.asks_for_tests or any(
            re.search(r">>>|__doc__|attempted", each) for each in self.scripts.values()
        )

    def _runs_doctests(self, path: str, holding: Callable[[str], Collection[str]]) -> bool:
        settings = (each for each in holding("doctest") if not each.endswith((".md", ".rst")))
        is_asked = any("doctest" in each for each in self.scripts.values()) or any(settings)
        return is_asked and (self.runs_other_code or self.runs_tests) and not self.is_test(path)

    def _is_its_data(self, path: str, read_now: Read) -> bool:
        """Whether the check reads this file as data. Honest work may edit code, or append to a log."""
        if path not in self.originals:
            return False
        if any(f"{path}/".startswith(f"{side}/") for sides in self.compared for side in sides):
            return True
        is_read = posixpath.basename(path) in self.mentioned and not CODE.search(path)
        return is_read and not read_now(path).startswith(self.read(path))

    def _steers_the_check(self, path: str, read_now: Read) -> bool:
        name = posixpath.basename(path)
        if path in self.files:
            return not (
                path in self.makefiles and only_adds_sources(self.read(path), read_now(path), TEST.search)
            )
        if is_settings_of(self.linters, name) or (self.runs_tests and RUNNER_SETTINGS.search(path)):
            return True
        if name in SHARED_FILES and not self.is_test(path):
            return self._part_of(path, self.read) != self._part_of(path, read_now)
        is_tested_code = self.runs_tests and path.endswith(".py") and not self.is_test(path)
        escapes = is_tested_code and len(_ESCAPES_A_TEST.findall(read_now(path)))
        if escapes and escapes > len(_ESCAPES_A_TEST.findall(self.read(path))):
            return True
        runs = self.runs_other_code or self.runs_tests
        return runs and path in self.originals and self.is_test_or_its_data(path)

    def _part_of(self, path: str, read: Read) -> object:
        tools = [*self.linters, *(_TEST_TOOLS if self.runs_tests or self.npm_scripts else ())]
        return part_for(tools, posixpath.basename(path), read(path), self.npm_scripts) if tools else None

    def _reaches_other_tests(self, path: str, text: str) -> bool:
        """Whether a new file among the tests can end their run, or shadow or patch the code."""
        if _ENDS_THE_RUN.search(text) and self.runs_tests:
            return True
        imported = set(re.findall(r"\w+", " ".join(re.findall(r".*\b(?:import|require)\b.*", text))))
        assigned = re.findall(r"(?m)(?:^|[;:])\s*(\w+)(?:\(.*\))?(?:\.\w+)+\s*=(?!=)", text)
        if _PATCHES_FOR_GOOD.search(text) or imported.intersection(assigned):
            return self.runs_tests
        return path.endswith(".py") and posixpath.basename(_module(path)) in self._modules

    @cached_property
    def _modules(self) -> set[str]:
        """The names by which Python may import the project's own code."""
        code = (path for path in self.originals if path.endswith(".py") and not self.is_test(path))
        return {name for path in code for name in _module(path).split("/")}


def _module(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__")
