"""The user's checkout, and the redirection of paths from there to one worktree."""

import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from hardknock_chaos.dojo.files import Stamp, scan
from hardknock_chaos.dojo.git import Git
from hardknock_chaos.dojo.redirection import python_hook
from hardknock_chaos.dojo.redirection.pythons import Python, first_on, virtual_environment, write_wrapper
from hardknock_chaos.dojo.redirection.tool_folders import copy_tool_folder
from hardknock_chaos.dojo.snapshots.checkout import inner_path
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.dojo.snapshots.source import repository_around
from hardknock_chaos.errors import UsageError

USE_A_LAYER = "Activate that environment and call plain `pip`, which installs for one worktree only."

_PROJECT_FILES = {"pyproject.toml", "setup.py", "setup.cfg"}
_OF_THE_SYSTEM = {Path(top, name) for top in ("/", "/usr") for name in ("bin", "sbin")}
_KNOWN_FINDERS = (b"MAPPING", b"RedirectingFinder")


class Checkout:
    """The workspace's real folder, and the Pythons that could import from it. Making one blocks.

    `on_path` are the folders that a trial may have on PATH; `named`, others that its commands run from.
    `tools` are the folders of installed tools, relative to `root`, that each worktree gets."""

    def __init__(
        self,
        root: Path,
        snapshot: Snapshot,
        on_path: Sequence[Path],
        named: Iterable[Path],
        has_setup: bool,
        tools: Sequence[str] = (),
    ) -> None:
        self.root = root.resolve()
        self.inner = lru_cache(4096)(lambda path: inner_path(Path(path), self.root))
        # A path that stands alone or within a longer text, as in a list, an option or a file: URL.
        self.paths_in = re.compile(
            rf"""(?<![\w.~}}/*-])(/{{2,3}}(?=/))?((?:{re.escape(str(self.root))}|/(?!/))[^\s"',;:?]*)"""
        )
        store = Git(snapshot.store)
        files = set(store.records("ls-tree", "-rz", "--name-only", snapshot.tree))
        self.linked_programs = {folder: self._links_in(folder, files) for folder in on_path}
        is_project = any(path.rpartition("/")[2] in _PROJECT_FILES for path in files)
        self.tools = {name: virtual_environment(self.root / name / "bin") for name in tools}
        """With its Python, if a folder is a virtual environment."""
        folders = dict.fromkeys([*on_path, Path(sys.executable).parent])
        reachable = [*self.tools.values(), *map(virtual_environment, folders)]
        if is_project or has_setup:
            reachable.append(first_on(os.pathsep.join(map(str, on_path))))
        others = [*named, *(each.parent / "bin" for each in self.root.glob("*/pyvenv.cfg"))]
        self.pythons = list(dict.fromkeys(filter(None, [*reachable, *map(virtual_environment, others)])))
        prefixes = filter(None, (python.prefix for python in self.pythons))
        self.environments = [prefix for prefix in prefixes if not self.root.is_relative_to(prefix)]
        editable = {python: self._installed_in(python) for python in self.pythons}
        self.editable_paths = [path for paths in editable.values() for path in paths]
        self.layered = [
            python
            for python in self.pythons
            if python in reachable and (has_setup or editable[python] or python in self.tools.values())
        ]
        self.has_hook = is_project or bool(self.editable_paths)
        self.ignored = self._ignored(store) if self.has_hook or self.layered else []

    @property
    def generated_modules(self) -> list[Path]:
        """The modules that editable installs wrote into their packages."""
        modules = (self.root / path for path in self.ignored if path.endswith((".py", ".so")))
        return [each for each in modules if self.editable_paths and each.with_name("__init__.py").exists()]

    def redirect_to(self, worktree: Path, has: Callable[[str], bool]) -> "Redirection":
        """Write the layers, wrappers and hook for a new worktree, and put the tools in it. This blocks."""
        redirection = Redirection(self, worktree, has)
        if self.has_hook or self.layered:
            settings = (str(self.root), str(worktree), self.ignored)
            hook = f"{Path(python_hook.__file__).read_text()}\nREDIRECTOR = Redirector(*{settings!a})\n"
            redirection.folder.mkdir()
            startup = f"{hook}REDIRECTOR.apply()\nrun_next_sitecustomize()\n"
            (redirection.folder / "sitecustomize.py").write_text(startup, encoding="utf-8")
            for python, layer in redirection.layers.items():
                python.write_layer(layer, hook)
        for name, environment in self.tools.items():
            if environment:
                environment.complete_layer(worktree / name)
            else:
                copy_tool_folder(self.root / name, worktree, name, self.inner)
        for folder, wrappers in redirection.wrapper_folders.items():
            wrappers.mkdir(parents=True)
            for name, path in self.linked_programs[folder].items():
                write_wrapper(wrappers / name, [worktree / path])
        return redirection

    @contextmanager
    def guarding_pythons(self, worktree: Path) -> Iterator[None]:
        """Undo and refuse any install in the block that points a shared environment at this worktree.

        `setup` can do that by calling an environment's pip by its full path."""
        before = {file: content for python in self.pythons for file, content in python.pointers().items()}
        try:
            yield
        finally:
            now = {file: content for python in self.pythons for file, content in python.pointers().items()}
            repointed = [file for file, content in now.items() if os.fsencode(worktree) in content]
            for file in repointed:
                at_the_checkout = now[file].replace(os.fsencode(worktree), os.fsencode(self.root))
                file.write_bytes(before.get(file, at_the_checkout))
        if repointed:
            raise UsageError(
                f"workspace.setup pointed {repointed[0]}, which all trials share, at one trial's worktree. "
                "It has been pointed back at your checkout.",
                USE_A_LAYER,
            )

    def _links_in(self, folder: Path, files: set[str]) -> dict[str, str]:
        """By name, the programs of a folder on PATH that are links to one of the snapshot's files."""
        if folder in _OF_THE_SYSTEM or not os.access(folder, os.R_OK) or not folder.is_dir():
            return {}
        links = {each.name: os.path.realpath(each) for each in folder.iterdir() if each.is_symlink()}
        inner = {name: os.path.relpath(target, self.root) for name, target in links.items()}
        return {name: path for name, path in inner.items() if path in files}

    def _installed_in(self, python: Python) -> list[Path]:
        found = []
        for file, path in python.editable_paths():
            if self.inner(str(path)) is None or any(map(path.is_relative_to, self.environments)):
                continue
            is_link_tree = path.name.startswith("__editable__")
            if is_link_tree or (
                file.suffix == ".py" and not any(map(file.read_bytes().count, _KNOWN_FINDERS))
            ):
                raise UsageError(
                    f"{file} imports from your checkout in a way that cannot be turned to a worktree, so "
                    "checks would not see the agent's work.",
                    "Install it with a plain `pip install -e .`, or only in `workspace.setup`.",
                )
            found.append(path)
        return found

    def _ignored(self, blank: Git) -> list[str]:
        repository = repository_around(self.root)
        git = repository.git if repository else replace(blank, worktree=self.root)
        listed = git.records("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        return [path.rstrip("/") for path in listed if "__pycache__" not in path]


@dataclass(frozen=True)
class Redirection:
    """The redirection of paths to one worktree. `has` says whether a path exists at the worktree's start."""

    checkout: Checkout
    worktree: Path
    has: Callable[[str], bool]

    @property
    def folder(self) -> Path:
        return self.worktree.with_name("layers")

    @property
    def layers(self) -> dict[Python, Path]:
        """The layer over one of the tools stands in its place. The others are beside the worktree."""
        beside = {python: self.folder / f"env-{at}" for at, python in enumerate(self.checkout.layered)}
        return beside | {
            python: self.worktree / name for name, python in self.checkout.tools.items() if python
        }

    @property
    def wrapper_folders(self) -> dict[Path, Path]:
        """By folder on PATH, the folder of wrappers that replace its links into the checkout."""
        linking = (folder for folder, links in self.checkout.linked_programs.items() if links)
        return {folder: self.folder / f"bin-{number}" for number, folder in enumerate(linking)}

    def linked_packages(self, search_path: str) -> Iterator[Path]:
        """The packages that npm linked from the checkout into a folder of this path outside the worktree."""
        for folder in (Path(each) for each in search_path.split(os.pathsep) if self.value(each) == each):
            for link in filter(Path.is_symlink, (*folder.glob("*"), *folder.glob("@*/*"))):
                if folder.is_absolute() and self.has(os.path.relpath(link.resolve(), self.checkout.root)):
                    yield link

    def stamps(self) -> dict[str, Stamp]:
        """Stamps that change once a trial has installed or altered something in `folder`. This blocks."""
        found = scan(self.folder) if self.folder.is_dir() else {}
        return {path: stamp for path, stamp in found.items() if "__pycache__" not in path}

    def value(self, text: str, staying: Collection[Path] = ()) -> str:
        """The text with each of its paths redirected, except those under `staying`."""
        return self.checkout.paths_in.sub(partial(self._redirected, staying), text)

    def left_behind(self, text: str) -> Iterator[str]:
        """The text's paths that only the checkout has, other than installed tools and libraries."""
        for found in self.checkout.paths_in.finditer(text):
            if (inner := self.checkout.inner(found[2])) and self._is_only_in_checkout(inner):
                path = self.checkout.root / inner
                in_environment = any((each / "pyvenv.cfg").exists() for each in (path, *path.parents))
                if not in_environment and {"node_modules", "site-packages"}.isdisjoint(Path(inner).parts):
                    yield inner

    def with_layers(self, variables: Mapping[str, str]) -> dict[str, str]:
        """The variables with the tools, layers and wrappers on PATH, and the hook for other Pythons."""
        variables = self._with_tools(variables)
        if not (self.checkout.has_hook or self.layers or self.wrapper_folders):
            return dict(variables)
        redirected, entries = dict(variables), []
        in_front = [(python.folder, layer / "bin") for python, layer in self.layers.items()]
        in_front += self.wrapper_folders.items()
        for entry in variables.get("PATH", os.defpath).split(os.pathsep):
            entries += [*(str(own) for folder, own in in_front if folder == Path(entry)), entry]
        for python, layer in self.layers.items():
            for name, value in variables.items():
                if (
                    python.prefix
                    and name not in ("PATH", "PYTHONPATH", "HK_CAMPAIGN_DIR")
                    and Path(value).is_relative_to(python.prefix)
                ):
                    counterpart = layer / Path(value).relative_to(python.prefix)
                    if os.pathsep not in value and (counterpart.exists() or counterpart.suffix == ".pth"):
                        redirected[name] = str(counterpart)
        redirected["PATH"] = os.pathsep.join(entries)
        redirected["HK_PYTHON_LAYERS"] = str(self.folder)  # so that a replay knows this path is per trial
        if self.checkout.has_hook:
            redirected["PYTHONPATH"] = os.pathsep.join(
                filter(None, [str(self.folder), redirected.get("PYTHONPATH")])
            )
        return redirected

    def _with_tools(self, variables: Mapping[str, str]) -> Mapping[str, str]:
        folders, defaults = [], dict[str, str]()
        for name, python in self.checkout.tools.items():
            if python:
                folders.append(python.folder)  # Its layer is put in front of it.
                # uv does not see the packages beneath a layer, so `uv run` would download them all again.
                defaults = {"VIRTUAL_ENV": str(self.worktree / name), "UV_NO_SYNC": "1"} | defaults
            else:
                programs = (f"{name}/{each}" for each in ("bin", ".bin"))
                folders += [self.worktree / each for each in programs if (self.checkout.root / each).is_dir()]
                defaults["npm_config_update_notifier"] = "false"  # In a new HOME, npm checks at every start.
        path = os.pathsep.join([*map(str, folders), variables.get("PATH", os.defpath)])
        return {**defaults, **variables, "PATH": path} if self.checkout.tools else variables

    def _redirected(self, staying: Collection[Path], found: re.Match[str]) -> str:
        inner = self.checkout.inner(found[2])
        if inner is None or self._is_only_in_checkout(inner):
            return found[0]
        if any(map(Path(found[2]).is_relative_to, (*staying, *self.checkout.environments))):
            return found[0]
        return f"{found[1] or ''}{self.worktree / inner}{'/' if found[2].endswith('/') else ''}"

    def _is_only_in_checkout(self, inner: str) -> bool:
        return not self.has(inner) and os.path.lexists(self.checkout.root / inner)
