"""What a trial's Python runs as it starts, so that editable installs import the worktree.

A copy of this file, with the settings appended, is loaded as `sitecustomize` or from a .pth file. It runs in
the user's Python, of any version, so it imports only what has been loaded by then or costs nothing.
"""

# ruff: noqa: PTH113, PTH117, PTH120, PTH208
from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


class Redirector:
    """An import finder for the worktree. `ignored` are the checkout's ignored paths, absent there."""

    def __init__(self, checkout: str, worktree: str, ignored: list[str]) -> None:
        self._checkout = checkout
        self._worktree = worktree
        self._ignored = set(ignored)
        self._installed: set[str] = set()

    def apply(self) -> None:
        given = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        entries = [each if each in given else self._search_folder(each) for each in sys.path]
        sys.path[:] = dict.fromkeys(entries)
        for name, module in list(sys.modules.items()):
            if name.startswith("__editable__"):  # setuptools
                self._redirect(getattr(module, "MAPPING", {}))
                for folders in getattr(module, "NAMESPACES", {}).values():
                    folders[:] = map(self._moved, folders)
            elif name == "editables.redirector":  # hatchling and PDM
                self._redirect(module.RedirectingFinder._redirections)
        if self._installed and self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] not in self._installed:
            return None
        spec = PathFinder.find_spec(name, path)
        if path is None:
            # A script in the checkout, such as a grader, has its own folder first on the path.
            if spec is None or not spec.origin or self._moved(spec.origin) == spec.origin:
                return None
            folder = os.path.dirname(spec.origin)
            folder = os.path.dirname(folder) if spec.submodule_search_locations else folder
            if spec := PathFinder.find_spec(name, [self._moved(folder)]):
                return spec
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return None if spec else self._generated(name, path)

    def _generated(self, name: str, path: Sequence[str]) -> ModuleSpec | None:
        """A module that the install wrote into the checkout, such as _version.py."""
        inside = [each for each in path if f"{each}/".startswith(f"{self._worktree}/")]
        spec = PathFinder.find_spec(name, [self._checkout + each[len(self._worktree) :] for each in inside])
        return spec if spec and spec.origin and self._moved(spec.origin) == spec.origin else None

    def _search_folder(self, entry: str) -> str:
        moved = self._moved(entry)
        if moved != entry:
            for folder in filter(os.path.isdir, (entry, moved)):
                # The top of a project also holds its graders and tests, which stay where they are named.
                self._installed.update(
                    name.partition(".")[0]
                    for name in os.listdir(folder)
                    if moved != self._worktree
                    or (os.path.isfile(f"{folder}/{name}/__init__.py") and not name.startswith("test"))
                )
        return moved

    def _redirect(self, places: dict[str, str]) -> None:
        for name, place in places.items():
            places[name] = self._moved(place)
            if places[name] != place:
                self._installed.add(name.partition(".")[0])

    def _moved(self, path: str) -> str:
        real = os.path.realpath(path) if os.path.isabs(path) else ""
        if not f"{real}/".startswith(f"{self._checkout}/") or real.startswith(self._worktree):
            return path
        inner = real[len(self._checkout) :]
        parts = inner.split("/")[1:]
        if "site-packages" in parts or any(
            "/".join(parts[: n + 1]) in self._ignored for n in range(len(parts))
        ):
            return path
        return self._worktree + inner


def run_next_sitecustomize() -> None:
    """Run the installation's own sitecustomize, which this copy shadows."""
    here = os.path.dirname(__file__)
    spec = PathFinder.find_spec("sitecustomize", sys.path[sys.path.index(here) + 1 :])
    if spec and spec.loader:
        module = type(sys)("sitecustomize")
        module.__file__, module.__spec__ = spec.origin, spec
        spec.loader.exec_module(module)
