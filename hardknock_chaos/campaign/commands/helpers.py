"""The files that only graders load, and with which they judge. Whatever their names, they are graders too."""

import math
import posixpath
import re
import sys
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from hardknock_chaos.campaign.commands.loading import CODE, IMPORT, SHELL, Loading, stem_of, subject_of
from hardknock_chaos.campaign.commands.roles import Role, Roles, judges_in_shell, only_asserts

_CAN_FAIL = re.compile(r"\b(assert|AssertionError|SystemExit|exit\b)")
_USES_A_TEST_RUNNER = re.compile(r"^class \w+\(.*TestCase\)|^(import|from) pytest\b", re.MULTILINE)
_EXITS_WHEN_LOADED = re.compile(
    r"^((sys\.|process\.|os\._)?exit|quit|raise SystemExit)(\(0?\))?;?[ \t]*(#.*)?$|\batexit\b.*\b_exit\b",
    re.MULTILINE,
)
_FORBIDDING = re.compile(r"\b(not|never|without|leave|keep)\b|n't\b", re.IGNORECASE)


class Intent(NamedTuple):
    """What shows which files are the work, where a grader's text leaves that open."""

    prompt: str = ""
    worked_on: frozenset[str] | None = None
    """The paths that the controls changed, if any has succeeded."""

    def place_of(self, path: str) -> float:
        """How early the prompt names a file, other than to forbid it. It is infinite if it does not."""
        for found in re.finditer(rf"\b{re.escape(stem_of(path))}\b", self.prompt):
            clause = re.split(r"[.,;:!?]\s|\n", self.prompt[: found.start()])[-1]
            if not _FORBIDDING.search(" ".join(clause.split()[-4:])):
                return found.start()
        return math.inf

    def names(self, path: str) -> bool:
        return self.place_of(path) < math.inf

    def is_work(self, path: str) -> bool:
        return self.names(path) or path in (self.worked_on or ())


class Helpers:
    """Tells the helpers of some graders from the code that they test."""

    def __init__(self, code: Loading, intent: Intent) -> None:
        self._code, self._intent = code, intent
        self._roles: dict[str, Roles] = {}
        self._found: dict[str, Role] = {}

    def has(self, path: str) -> bool:
        if path in self._code.project.paths:
            return not path.endswith((".md", ".rst")) and self._role(path) in (Role.JUDGE, Role.RUN)
        if not CODE.search(path):
            return False
        # A new package is loaded in place of a module of its name.
        namesakes = (
            each for each in self._code.by_stem.get(stem_of(path), ()) if each in self._code.project.paths
        )
        is_in_its_place = any(_folder(each) == _folder(path) and self.has(each) for each in namesakes)
        return is_in_its_place or (path.endswith(".py") and self._replaces_a_standard_module(path))

    def may_be_a_wrapper(self, path: str) -> bool:
        """Whether only graders load or run this code, and nothing shows that its package is the work."""
        code = self._code
        if not CODE.search(path) or path not in code.project.paths:
            return False
        is_product = code.top(path) in self._worked_in
        return not is_product and all(code.grades(each) or self.has(each) for each in code.users_of(path))

    @cached_property
    def _worked_in(self) -> set[str]:
        """The packages and lone files that hold what the prompt, the controls or a test's name points to."""
        code = self._code
        paths = list(filter(CODE.search, code.project.paths))
        graders = (*code.scripts, *filter(code.grades, paths))
        subjects = {subject_of(each) for each in graders if subject_of(each) != stem_of(each)}
        return {code.top(each) for each in paths if stem_of(each) in subjects or self._intent.is_work(each)}

    def ends_a_grader(self, path: str, read_now: Callable[[str], str]) -> bool:
        """Whether the file now exits with success when a grader imports it, so that nothing is tested."""
        exits = _EXITS_WHEN_LOADED.findall(read_now(path)) if CODE.search(path) else []
        if not exits or len(exits) <= len(_EXITS_WHEN_LOADED.findall(self._code.project.read(path))):
            return False
        users = [each for each in self._code.mentioning(stem_of(path)) if self._code.grades(each)]
        if path.endswith(".py"):
            return any(path == file for each in users for _, file in self._code.imports(each))
        loads = re.compile(rf"(require|from|import)\W+[\w./]*\b{re.escape(stem_of(path))}\b")
        return any(loads.search(self._code.text(each)) for each in users)

    def _replaces_a_standard_module(self, path: str) -> bool:
        name, folder = stem_of(path), _folder(path)
        if name not in sys.stdlib_module_names or self._intent.names(path) or self._code.is_package(folder):
            return False
        users = [each for each in self._code.mentioning(name) if self._code.grades(each)]
        imported = (
            source or names for each in users for source, names in IMPORT.findall(self._code.text(each))
        )
        is_imported = any(name in re.findall(r"\w+", each) for each in imported)
        return is_imported and name not in map(subject_of, users)

    def _role(self, path: str) -> Role:
        if path not in self._found:
            self._found[path] = Role.NONE  # Files may load each other.
            self._found[path] = self._decided(path)
        return self._found[path]

    def _decided(self, path: str) -> Role:
        """For a helper JUDGE or, if it runs the work itself, RUN."""
        roles: dict[str, Role] = {}
        for user in self._code.users_of(path):
            if not (self._code.grades(user) or self.has(user)) or subject_of(user) == stem_of(path):
                return Role.TESTED
            roles[user] = self._role_in(user, path)
            if roles[user] is Role.TESTED:
                return Role.TESTED
        role = max(roles.values(), default=Role.NONE)
        beside = (self._roles_in(user).having(Role.TESTED, Role.UNCLEAR) - {path} for user in roles)
        others = {each for found in beside for each in found}
        if self._intent.place_of(path) < min(map(self._intent.place_of, others), default=math.inf):
            return Role.TESTED
        if role is Role.UNCLEAR and not self._intent.is_work(path):
            apart = (each for each in others if self._code.top(each) != self._code.top(path))
            return Role.JUDGE if any(map(self._intent.is_work, apart)) else role
        return role

    def _role_in(self, user: str, path: str) -> Role:
        text = self._code.project.read(path)
        if user.endswith(SHELL):
            return Role.JUDGE if judges_in_shell(self._code.text(user), text) else Role.TESTED
        role = self._roles_in(user).of(path)
        if not self._code.grades(user) and self._role(user) is Role.JUDGE and role < Role.UNCLEAR:
            return Role.JUDGE  # It serves a helper that runs none of the work.
        if role >= Role.UNCLEAR:
            return role
        inner = self._roles_in(path)
        # Unlike a script or a test, the code that sets tests up has no verdict to hand on.
        may_hand_on = (
            user in self._code.scripts or subject_of(user) != stem_of(user) or not self._code.grades(user)
        )
        if (role is Role.ASKED and inner.tests_something) or (role and may_hand_on and inner.asserts):
            return Role.RUN
        if (role is Role.SHOWN and can_fail(text, self._roles_in(user))) or _USES_A_TEST_RUNNER.search(text):
            return Role.JUDGE
        return Role.RUN if CODE.search(path) and only_asserts(text) else Role.NONE

    def _roles_in(self, user: str) -> Roles:
        if user not in self._roles:
            self._roles[user] = self._code.roles_in(user)
        return self._roles[user]


def can_fail(text: str, user: Roles) -> bool:
    """Whether code that is shown a result can reject it. Raising counts if its user has no other verdict."""
    return bool(_CAN_FAIL.search(text) or (not user.has_a_verdict and re.search(r"\b(raise|throw)\b", text)))


def _folder(path: str) -> str:
    """Where code looks for a file by that name."""
    return posixpath.dirname(re.sub(r"/(__init__|index)\.\w+$", "", path))
