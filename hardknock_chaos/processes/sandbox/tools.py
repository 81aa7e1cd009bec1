"""The files that installed programs need under masked folders, without those that merely lie near them."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from hardknock_chaos.processes.sandbox.view import real

_LIBRARIES = ("lib", "lib64", "libexec", "include", "pyvenv.cfg")
_OF_A_VERSION_MANAGER = ("bin", "libexec", "plugins", "versions", "version", "installs", "pyenv.d", "rbenv.d")


class Tools:
    """A finder of the files that programs need, which caches its answers. Every method blocks."""

    def __init__(self, masked: Iterable[Path], workspace: Path | None = None) -> None:
        """Code installed from `workspace` is imported from the worktree, and so is not needed."""
        self._workspace = workspace and real(workspace)
        self._masked = {real(path) for path in masked}
        self._known: dict[Path, set[Path]] = {}

    def needed_by(self, place: Path) -> set[Path]:
        """The files and folders that one program needs, or all those of a folder on PATH."""
        if place not in self._known:
            found: set[Path] = set()
            with suppress(OSError):
                (self._add_folder if place.is_dir() else self._add_program)(place, found)
            self._known[place] = found
        return self._known[place]

    def _is_masked(self, path: Path) -> bool:
        return not self._masked.isdisjoint((path, *path.parents))

    def _add_folder(self, folder: Path, found: set[Path]) -> None:
        is_masked = self._is_masked(folder) or self._is_masked(real(folder))
        self._add_installation(folder, found)
        with os.scandir(folder) as entries:
            programs = [entry.path for entry in entries if is_masked or entry.is_symlink()]
        for program in programs:
            if is_masked or self._is_masked(real(Path(program))):
                with suppress(OSError):
                    self._add_program(Path(program), found)

    def _add_program(self, program: Path, found: set[Path]) -> None:
        if program in found or not (program.is_file() and os.access(program, os.X_OK)):
            return
        found.add(program)
        self._add_installation(program.parent, found)
        if program.is_symlink():
            self._add_program(Path(os.path.normpath(real(program.parent) / program.readlink())), found)
            return
        with program.open("rb") as content:
            if interpreter := re.match(rb"#!\s*(/[^\s\0]+)", content.read(256)):
                self._add_program(Path(os.fsdecode(interpreter[1])), found)

    def _add_installation(self, folder: Path, found: set[Path]) -> None:
        """Add the installation around a folder of programs. A masked folder never counts as one."""
        if folder in found or real(folder) in self._masked:
            return
        if "node_modules" in folder.parts:
            found.add(Path(*folder.parts[: folder.parts.index("node_modules") + 1]))
        if folder.name not in ("bin", "sbin", "shims"):
            return
        found.add(folder)
        prefix = folder.parent
        if real(prefix) in self._masked and not (prefix / "pyvenv.cfg").exists():
            return
        names = _OF_A_VERSION_MANAGER if folder.name == "shims" else _LIBRARIES
        found.update(prefix / name for name in names)
        if prefix.name != ".local" and real(prefix) not in self._masked:
            found.add(prefix / "share")
        for packages in prefix.glob("lib/python*/site-packages"):
            code = (path for path in _editable_in(packages) if self._workspace not in real(path).parents)
            found.update(path for path in code if real(path) not in self._masked)
        if (prefix / "pyvenv.cfg").exists():
            self._add_program(folder / "python", found)
            if home := base_of(prefix):
                self._add_installation(home, found)


def base_of(environment: Path) -> Path | None:
    """The folder of the Python that a virtual environment was made from."""
    with suppress(OSError):
        if home := re.search(r"^home *= *(/.*)", _text(environment / "pyvenv.cfg"), re.MULTILINE):
            return Path(home[1].strip())
    return None


def _editable_in(packages: Path) -> Iterator[Path]:
    """The code of editable installs, without the projects around it."""
    for finder in packages.glob("__editable__*finder.py"):
        for mapping in re.findall(r"^MAPPING\b.*", _text(finder), re.MULTILINE):
            for path in re.findall(r": '(/[^']+)'", mapping):
                yield from (Path(path), Path(f"{path}.py"))
    for pointer in packages.glob("*.pth"):
        words = f"_{re.sub(r'[-.]', '_', pointer.stem).lower()}_"
        for root in (Path(line) for line in _text(pointer).splitlines() if line.startswith("/")):
            code = [*root.glob("*.py"), *(marker.parent for marker in root.glob("*/__init__.py"))]
            named = [path for path in code if f"_{path.stem.lower()}_" in words]
            others = [path for path in code if path.is_dir() and not path.name.startswith("test")]
            yield from code if root.name == "src" else named or others


def _text(file: Path) -> str:
    return os.fsdecode(file.read_bytes())
