"""Which files of a project load which, as far as their text shows."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from hardknock_chaos.campaign.commands.roles import Roles, Sources
from hardknock_chaos.common.grouping import grouped

CODE = re.compile(r"\.(py|sh|bash|[cm]?[jt]sx?|rb|go|rs|java|kt|php|pl|lua|c|cc|cpp|h|cs|sql)$")
SHELL = (".sh", ".bash")
IMPORT = re.compile(r"(?:^|[;:])[ \t]*(?:from +([\w.]+) +)?import +(\([^)]*|[^\n#;]*)", re.MULTILINE)
_DEFINITION = re.compile(r"^(?:(?:async )?def |class |module )?(\w+) *(?:[(:=]|$)", re.MULTILINE)
_SOURCED = re.compile(r"(?:^|[;&\s])(?:\.|source) +((?:\$\(.*?\)|[^\s;&])+)", re.MULTILINE)
_STRING = re.compile(r"""["'`]([^"'`\s]{1,200})["'`]""")


class Project(NamedTuple):
    """A workspace's files, as they were before the agent."""

    paths: Collection[str]
    read: Callable[[str], str]
    """A file's text, which is empty if there is no such file."""
    holding: Callable[[str], Collection[str]]
    """The files in whose text a word occurs."""


class Loading:
    """A project's files and its checks' scripts, with what each imports, sources or names."""

    def __init__(
        self,
        project: Project,
        scripts: Mapping[str, str],
        is_grader: Callable[[str], bool],
        new: Collection[str],
    ) -> None:
        """`scripts` has the text of each script that the checks run. The agent added `new`."""
        self.project, self.scripts, self._is_grader, self._new = project, scripts, is_grader, new
        self._loaded: dict[str, set[str]] = {}

    def users_of(self, path: str) -> Iterator[str]:
        """The files that load this one, with the graders last."""
        word = stem_of(path) if CODE.search(path) else posixpath.basename(path)
        mentioning = sorted(sorted(self.mentioning(word) - {path}), key=self.grades)
        return (each for each in mentioning if path in self.loaded_by(each))

    def loaded_by(self, user: str) -> set[str]:
        if user not in self._loaded:
            self._loaded[user] = set(filter(None, self._find_loaded(user)))
        return self._loaded[user]

    def roles_in(self, user: str, part: Callable[[str, str], str] = lambda path, _: path) -> Roles:
        """What a file does with those that it loads or, given `part`, with their definitions."""
        sources = Sources(
            dict(self.imports(user)),
            lambda name: self._file(name, user),
            lambda path: CODE.search(path.partition(":")[0]) is not None,
            self._new.__contains__,
            self.is_function,
            part,
        )
        has_braces = CODE.search(user) is not None and not user.endswith((".py", ".rb", *SHELL))
        return Roles(self.text(user), sources, has_braces=has_braces)

    def top(self, path: str) -> str:
        """The outermost package that holds a file, or else the file."""
        while (folder := posixpath.dirname(path)) and self.is_package(folder):
            path = folder
        return path

    def grades(self, path: str) -> bool:
        return path in self.scripts or self._is_grader(path)

    def mentioning(self, word: str) -> set[str]:
        scripts = {path for path, text in self.scripts.items() if word in text}
        files = self.project.holding(word)
        return scripts | {path for path in files if CODE.search(path) or self._is_grader(path)}

    def text(self, path: str) -> str:
        return self.scripts.get(path) or self.project.read(path)

    def is_function(self, path: str, name: str) -> bool:
        return (
            name == stem_of(path)
            or re.search(rf"\b(def|function) {re.escape(name)}\b", self.text(path)) is not None
        )

    def _find_loaded(self, user: str) -> set[str | None]:
        text = self.text(user)
        if user.endswith(SHELL):
            names = [each.strip("\"'").rpartition("/")[2] for each in _SOURCED.findall(text)]
            return {self._file(name, user) for name in names}
        named = {self._file(name, user) for name in _STRING.findall(text)}
        return named | {path for _, path in self.imports(user)}

    def imports(self, user: str) -> Iterator[tuple[str, str]]:
        """Each name that Python or Ruby code takes from a file of the project, with that file."""
        text = self.text(user)
        whole = [self._file(f"./{name}", user) for name in re.findall(r"require\w* ['\"](.+?)['\"]", text)]
        for source, listed in IMPORT.findall(text):
            for words in filter(None, map(str.split, re.sub(r"#.*|[(\\]", "", listed).split(","))):
                dotted = f"{source}.{words[0]}" if source else words[0]
                path = self._module(dotted, user) or self._module(source, user)
                if words[0] == "*":
                    whole.append(path)
                elif path:
                    yield words[-1], path
        for path in filter(None, whole):
            yield from ((name, path) for name in _DEFINITION.findall(self.project.read(path)))

    def _module(self, dotted: str, user: str) -> str | None:
        name = dotted.strip(".").replace(".", "/")
        for path in self._nearest(posixpath.basename(name), user):
            module = path.removesuffix(".py").removesuffix("/__init__")
            if path.endswith(".py") and f"/{module}".endswith(f"/{name}"):
                root = module.removesuffix(name).rstrip("/")
                if dotted[0] == "." or root == posixpath.dirname(user) or not self.is_package(root):
                    return path
        return None

    def _file(self, name: str, user: str) -> str | None:
        """The file that a string names. A relative one may lack its ending, as in `require("./util")`."""
        tail = re.sub(r"^(\.*/)+", "", name)
        for path in self._nearest(stem_of(tail), user) if tail else ():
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
            self.by_stem.get(stem, ()), key=lambda path: (posixpath.dirname(path) != folder, len(path))
        )

    @cached_property
    def by_stem(self) -> Mapping[str, list[str]]:
        return grouped(sorted({*self.project.paths, *self._new}), stem_of)

    def is_package(self, folder: str) -> bool:
        return posixpath.join(folder, "__init__.py") in self.project.paths


def stem_of(path: str) -> str:
    """The name by which code loads a file."""
    folder, _, name = posixpath.splitext(path)[0].rpartition("/")
    return posixpath.basename(folder) if folder and name in ("__init__", "index") else name


def subject_of(grader: str) -> str:
    """test_checker.py is about checker.py, which is therefore no helper."""
    return re.sub(r"^(test|check|grade|verify)_|[_.](test|spec)$", "", stem_of(grader))
