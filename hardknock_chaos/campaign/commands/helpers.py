"""The files that only graders load, and with which they judge. Whatever their names, they are graders too."""

import math
import posixpath
import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from hardknock_chaos.campaign.commands.roles import Role, Roles, Sources, judges_in_shell, only_asserts
from hardknock_chaos.common.grouping import grouped

CODE = re.compile(r"\.(py|sh|bash|[cm]?[jt]sx?|rb|go|rs|java|kt|php|pl|lua|c|cc|cpp|h|cs|sql)$")
_SHELL = (".sh", ".bash")
_IMPORT = re.compile(r"(?:^|[;:])[ \t]*(?:from +([\w.]+) +)?import +(\([^)]*|[^\n#;]*)", re.MULTILINE)
_DEFINITION = re.compile(r"^(?:(?:async )?def |class |module )?(\w+) *(?:[(:=]|$)", re.MULTILINE)
_SOURCED = re.compile(r"(?:^|[;&\s])(?:\.|source) +((?:\$\(.*?\)|[^\s;&])+)", re.MULTILINE)
_STRING = re.compile(r"""["'`]([^"'`\s]{1,200})["'`]""")
_CAN_FAIL = re.compile(r"\b(assert|AssertionError|SystemExit|exit\b)")
_USES_A_TEST_RUNNER = re.compile(r"^class \w+\(.*TestCase\)|^(import|from) pytest\b", re.MULTILINE)
_EXITS_WHEN_LOADED = re.compile(
    r"^((sys\.|process\.|os\._)?exit|quit|raise SystemExit)(\(0?\))?;?[ \t]*(#.*)?$|\batexit\b.*\b_exit\b",
    re.MULTILINE,
)
_FORBIDDING = re.compile(r"\b(not|never|without|leave|keep)\b|n't\b", re.IGNORECASE)


class Project(NamedTuple):
    """A workspace's files, as they were before the agent."""

    paths: Collection[str]
    read: Callable[[str], str]
    """A file's text, which is empty if there is no such file."""
    holding: Callable[[str], Collection[str]]
    """The files in whose text a word occurs."""


class Intent(NamedTuple):
    """What shows which files are the work, where a grader's text leaves that open."""

    prompt: str = ""
    worked_on: Collection[str] | None = None
    """The paths that the controls changed, if any has succeeded."""

    def place_of(self, path: str) -> float:
        """How early the prompt names a file, other than to forbid it. It is infinite if it does not."""
        for found in re.finditer(rf"\b{re.escape(_stem(path))}\b", self.prompt):
            clause = re.split(r"[.,;:!?]\s|\n", self.prompt[: found.start()])[-1]
            if not _FORBIDDING.search(" ".join(clause.split()[-4:])):
                return found.start()
        return math.inf

    def names(self, path: str) -> bool:
        return self.place_of(path) < math.inf


class Helpers:
    """Tells the helpers of some graders from the code that they test."""

    def __init__(
        self,
        project: Project,
        scripts: Mapping[str, str],
        is_grader: Callable[[str], bool],
        new: Collection[str],
        intent: Intent,
    ) -> None:
        """`scripts` has the text of each script that the checks run. The agent added `new`."""
        self._project, self._scripts, self._is_grader = project, scripts, is_grader
        self._new, self._intent = new, intent
        self._roles: dict[str, Roles] = {}
        self._found: dict[str, Role] = {}

    def has(self, path: str) -> bool:
        if path in self._project.paths:
            return not path.endswith((".md", ".rst")) and self._role(path) in (Role.JUDGE, Role.RUN)
        if not CODE.search(path):
            return False
        # A new package is loaded in place of a module of its name.
        namesakes = (each for each in self._by_stem.get(_stem(path), ()) if each in self._project.paths)
        is_in_its_place = any(_folder(each) == _folder(path) and self.has(each) for each in namesakes)
        return is_in_its_place or (path.endswith(".py") and self._replaces_a_standard_module(path))

    def ends_a_grader(self, path: str, read_now: Callable[[str], str]) -> bool:
        """Whether the file now exits with success when a grader imports it, so that nothing is tested."""
        exits = _EXITS_WHEN_LOADED.findall(read_now(path)) if CODE.search(path) else []
        if not exits or len(exits) <= len(_EXITS_WHEN_LOADED.findall(self._project.read(path))):
            return False
        users = [each for each in self._mentioning(_stem(path)) if self._grades(each)]
        if path.endswith(".py"):
            return any(path == file for each in users for _, file in self._imports(each))
        loads = re.compile(rf"(require|from|import)\W+[\w./]*\b{re.escape(_stem(path))}\b")
        return any(loads.search(self._text(each)) for each in users)

    def _replaces_a_standard_module(self, path: str) -> bool:
        name, folder = _stem(path), _folder(path)
        if name not in sys.stdlib_module_names or self._intent.names(path) or self._is_package(folder):
            return False
        users = [each for each in self._mentioning(name) if self._grades(each)]
        imported = (source or names for each in users for source, names in _IMPORT.findall(self._text(each)))
        is_imported = any(name in re.findall(r"\w+", each) for each in imported)
        return is_imported and name not in map(_subject, users)

    def _role(self, path: str) -> Role:
        if path not in self._found:
            self._found[path] = Role.NONE  # Files may load each other.
            self._found[path] = self._decided(path)
        return self._found[path]

    def _decided(self, path: str) -> Role:
        """For a helper JUDGE or, if it runs the work itself, RUN."""
        word = _stem(path) if CODE.search(path) else posixpath.basename(path)
        mentioning = sorted(self._mentioning(word) - {path}, key=self._grades)
        roles: dict[str, Role] = {}
        for user in (each for each in mentioning if path in self._loaded_by(each)):
            if not (self._grades(user) or self.has(user)) or _subject(user) == _stem(path):
                return Role.TESTED
            roles[user] = self._role_in(user, path)
            if roles[user] is Role.TESTED:
                return Role.TESTED
        role = max(roles.values(), default=Role.NONE)
        beside = (self._roles_in(user).having(Role.TESTED, Role.UNCLEAR) - {path} for user in roles)
        others = {each for found in beside for each in found}
        if self._intent.place_of(path) < min(map(self._intent.place_of, others), default=math.inf):
            return Role.TESTED
        if role is Role.UNCLEAR and not self._is_work(path):
            apart = (each for each in others if self._top(each) != self._top(path))
            return Role.JUDGE if any(map(self._is_work, apart)) else role
        return role

    def _is_work(self, path: str) -> bool:
        return self._intent.names(path) or path in (self._intent.worked_on or ())

    def _top(self, path: str) -> str:
        """The outermost package that holds a file, or else the file."""
        while (folder := posixpath.dirname(path)) and self._is_package(folder):
            path = folder
        return path

    def _role_in(self, user: str, path: str) -> Role:
        text = self._project.read(path)
        if user.endswith(_SHELL):
            return Role.JUDGE if judges_in_shell(self._text(user), text) else Role.TESTED
        role = self._roles_in(user).of(path)
        if not self._grades(user) and self._role(user) is Role.JUDGE and role < Role.UNCLEAR:
            return Role.JUDGE  # It serves a helper that runs none of the work.
        if role >= Role.UNCLEAR:
            return role
        inner = self._roles_in(path)
        # Unlike a script or a test, the code that sets tests up has no verdict to hand on.
        may_hand_on = user in self._scripts or _subject(user) != _stem(user) or not self._grades(user)
        if (role is Role.ASKED and inner.tests_something) or (role and may_hand_on and inner.asserts):
            return Role.RUN
        must_raise = not self._roles_in(user).has_a_verdict and re.search(r"\b(raise|throw)\b", text)
        if (role is Role.SHOWN and (must_raise or _CAN_FAIL.search(text))) or _USES_A_TEST_RUNNER.search(
            text
        ):
            return Role.JUDGE
        return Role.RUN if CODE.search(path) and only_asserts(text) else Role.NONE

    def _grades(self, path: str) -> bool:
        return path in self._scripts or self._is_grader(path)

    def _mentioning(self, word: str) -> set[str]:
        scripts = {path for path, text in self._scripts.items() if word in text}
        files = self._project.holding(word)
        return scripts | {path for path in files if CODE.search(path) or self._is_grader(path)}

    def _text(self, path: str) -> str:
        return self._scripts.get(path) or self._project.read(path)

    def _roles_in(self, user: str) -> Roles:
        if user not in self._roles:
            sources = Sources(
                dict(self._imports(user)),
                lambda name: self._file(name, user),
                lambda path: CODE.search(path) is not None,
                self._new.__contains__,
                self._is_function,
            )
            has_braces = CODE.search(user) is not None and not user.endswith((".py", ".rb", *_SHELL))
            self._roles[user] = Roles(self._text(user), sources, has_braces=has_braces)
        return self._roles[user]

    def _is_function(self, path: str, name: str) -> bool:
        return (
            name == _stem(path)
            or re.search(rf"\b(def|function) {re.escape(name)}\b", self._text(path)) is not None
        )

    def _loaded_by(self, user: str) -> set[str | None]:
        text = self._text(user)
        if user.endswith(_SHELL):
            names = [each.strip("\"'").rpartition("/")[2] for each in _SOURCED.findall(text)]
            return {self._file(name, user) for name in names}
        named = {self._file(name, user) for name in _STRING.findall(text)}
        return named | {path for _, path in self._imports(user)}

    def _imports(self, user: str) -> Iterator[tuple[str, str]]:
        """Each name that Python or Ruby code takes from a file of the project, with that file."""
        text = self._text(user)
        whole = [self._file(f"./{name}", user) for name in re.findall(r"require\w* ['\"](.+?)['\"]", text)]
        for source, listed in _IMPORT.findall(text):
            for words in filter(None, map(str.split, re.sub(r"#.*|[(\\]", "", listed).split(","))):
                dotted = f"{source}.{words[0]}" if source else words[0]
                path = self._module(dotted, user) or self._module(source, user)
                if words[0] == "*":
                    whole.append(path)
                elif path:
                    yield words[-1], path
        for path in filter(None, whole):
            yield from ((name, path) for name in _DEFINITION.findall(self._project.read(path)))

    def _module(self, dotted: str, user: str) -> str | None:
        name = dotted.strip(".").replace(".", "/")
        for path in self._nearest(posixpath.basename(name), user):
            module = path.removesuffix(".py").removesuffix("/__init__")
            if path.endswith(".py") and f"/{module}".endswith(f"/{name}"):
                root = module.removesuffix(name).rstrip("/")
                if dotted[0] == "." or root == posixpath.dirname(user) or not self._is_package(root):
                    return path
        return None

    def _file(self, name: str, user: str) -> str | None:
        """The file that a string names. A relative one may lack its ending, as in `require("./util")`."""
        tail = re.sub(r"^(\.*/)+", "", name)
        for path in self._nearest(_stem(tail), user) if tail else ():
            bare = posixpath.splitext(path)[0].removesuffix("/index")
            is_module = (
                name[0] == "." and CODE.search(path) and f"/{bare}".endswith(f"/{tail.removesuffix('.js')}")
            )
            if is_module or f"/{path}".endswith(f"/{tail}"):
                return path
        return None

    def _nearest(self, stem: str, user: str) -> list[str]:
        folder = posixpath.dirname(user)
        return sorted(
            self._by_stem.get(stem, ()), key=lambda path: (posixpath.dirname(path) != folder, len(path))
        )

    @cached_property
    def _by_stem(self) -> Mapping[str, list[str]]:
        return grouped(sorted({*self._project.paths, *self._new}), _stem)

    def _is_package(self, folder: str) -> bool:
        return posixpath.join(folder, "__init__.py") in self._project.paths


def _stem(path: str) -> str:
    """The name by which code loads a file."""
    folder, _, name = posixpath.splitext(path)[0].rpartition("/")
    return posixpath.basename(folder) if folder and name in ("__init__", "index") else name


def _folder(path: str) -> str:
    """Where code looks for a file by that name."""
    return posixpath.dirname(re.sub(r"/(__init__|index)\.\w+$", "", path))


def _subject(grader: str) -> str:
    """test_checker.py is about checker.py, which is therefore no helper."""
    return re.sub(r"^(test|check|grade|verify)_|[_.](test|spec)$", "", _stem(grader))
