"""The files that a campaign's parts need: their hashes, and whether they have changed since."""

import hashlib
import os
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

# The folders that tools create beside the code that they run.
TOOL_FOLDERS = {"__pycache__", ".git", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hardknock-chaos"}

_Stamp = tuple[int, int, int, int]


def walk(top: str, left_out: Collection[str]) -> Iterator[tuple[list[str], list[str]]]:
    """The subfolders and the files of each folder under `top`, as paths that start with `top`.

    A linked folder is entered, unless it holds `top` or is walked anyway."""
    roots = [Path(os.path.realpath(top))]

    def is_new(link: str) -> bool:
        target = Path(os.path.realpath(link))
        if (
            roots[0].is_relative_to(target)
            or any(map(target.is_relative_to, roots))
            or str(target) in left_out
        ):
            return False
        roots.append(target)
        return True

    for folder, inner, names in os.walk(top, followlinks=True):
        spellings = {folder, os.path.realpath(folder)} if roots[1:] else {folder}
        unwanted = {name for name in (*inner, *names) for each in spellings if f"{each}/{name}" in left_out}
        wanted = {name: f"{folder}/{name}" for name in sorted(set(inner) - TOOL_FOLDERS - unwanted)}
        inner[:] = [name for name, path in wanted.items() if not Path(path).is_symlink() or is_new(path)]
        yield list(wanted.values()), [f"{folder}/{name}" for name in names if name not in unwanted]


class Fingerprints:
    """The hashes of the files that a campaign's parts need, as first seen. Every method blocks.

    `parts` holds files and folders by label. A hash names them relative to `folder`."""

    def __init__(self, parts: Mapping[str, Sequence[Path]], folder: Path, leave_out: Sequence[Path]) -> None:
        self._parts = {label: paths for label, paths in parts.items() if paths}
        self._folder = folder
        self._left_out = {str(path) for path in leave_out}
        self._known: dict[str, tuple[_Stamp, str]] = {}
        self._watched: dict[str, tuple[str, str]] = {}
        self._first = {label: self._contents(paths) for label, paths in self._parts.items()}

    def __bool__(self) -> bool:
        return bool(self._parts or self._watched)

    def watch(self, parts: Iterable[tuple[str, set[str]]]) -> None:
        """Also notice a change to these files, which no hash covers and which need not exist."""
        for label, files in parts:
            unlisted = files - self.paths() - self._left_out
            self._watched |= {file: (label, self._content(file)) for file in sorted(unlisted)}

    def paths(self) -> set[str]:
        return {file for held in self._first.values() for file in held}

    def hash_of(self, label: str, but: Collection[Path] = ()) -> str | None:
        if label not in self._first:
            return None
        files = (each for each in self._first[label].items() if not but or Path(each[0]) not in but)
        named = sorted((os.path.relpath(path, self._folder), held) for path, held in files)
        return hashlib.sha256(ascii(named).encode()).hexdigest()[:16]

    def first_change(self) -> tuple[str, str] | None:
        """The label and the path of a file that has changed, if any has."""
        for label, paths in self._parts.items():
            if differing := self._contents(paths).items() ^ self._first[label].items():
                return label, min(differing)[0]
        for file, (label, first) in self._watched.items():
            if self._content(file) != first:
                return label, file
        return None

    def _contents(self, paths: Sequence[Path]) -> dict[str, str]:
        return {file: self._content(file) for path in paths for file in self._files(str(path))}

    def _files(self, top: str) -> Iterator[str]:
        if not os.path.isdir(top):  # noqa: PTH112
            yield top
        for _, found in walk(top, self._left_out):
            yield from found

    def _content(self, file: str) -> str:
        with suppress(OSError):
            status = Path(file).stat()
            if not stat.S_ISREG(status.st_mode):
                return "special"
            stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            if file not in self._known or self._known[file][0] != stamp:
                with Path(file).open("rb") as stream:
                    self._known[file] = (stamp, hashlib.file_digest(stream, "sha256").hexdigest())
            return self._known[file][1]
        return "unreadable"
