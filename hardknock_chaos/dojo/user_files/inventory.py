"""The files that a run may load, as they were when it began, and which of them have changed since."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from time import time_ns
from typing import Self

import psutil

MAX_LISTED = 10_000
"""Further files are not listed, and count as changed if their ctime is after the run began."""
_LARGEST_HASHED, _MAX_HASHED = 2**20, 32 * 2**20
_NOT_OUTPUT = re.compile(
    r"\.(?:py|sh|bash|zsh|[cm]?[jt]sx?|rb|go|rs|java|kt|php|pl|lua|c|cc|cpp|h|cs|sql|so|jar|wasm"
    r"|ya?ml|toml|ini|cfg|conf|env|j2|jinja2?|prompt)$|prompt\.(?!log|json)\w+$|/prompts/[^/]+$"
)


@dataclass(frozen=True)
class Inventory:
    """The sizes, times and hashes of files when a run began. Every method blocks."""

    began: int
    """In nanoseconds since 1970, like every time here."""
    files: dict[str, tuple[int, int, str | None]]
    """By path: the size, the time of the last write, and the hash unless the file is large."""
    is_whole: bool
    outputs: list[str]
    """The files that are known to be the run's own output."""

    @classmethod
    def of(cls, paths: Iterator[str], outputs: Iterable[str]) -> Self:
        began, allowance = time_ns(), _MAX_HASHED
        files = {}
        for path in islice(paths, MAX_LISTED):
            with suppress(OSError):
                status = Path(path).stat()
                is_small = status.st_size <= min(_LARGEST_HASHED, allowance)
                allowance -= status.st_size if is_small else 0
                files[path] = (status.st_size, status.st_mtime_ns, _hash(path) if is_small else None)
        return cls(began, files, next(paths, None) is None, sorted(outputs))

    def changed(self, paths: Iterable[str]) -> list[str]:
        """The files that were added, altered or removed, given the `paths` that exist now."""
        return sorted(path for path in {*paths, *self.files}.difference(self.outputs) if self._differs(path))

    def _differs(self, path: str) -> bool:
        try:
            status = Path(path).stat()
        except OSError:  # A large file may have gone to make room on a full disk.
            return path in self.files and self.files[path][0] <= _LARGEST_HASHED
        if path not in self.files:
            return self.is_whole or status.st_ctime_ns >= self.began
        size, written, hashed = self.files[path]
        return size != status.st_size or (hashed != _hash(path) if hashed else written != status.st_mtime_ns)

    def is_output(self, path: str, ended: int) -> bool:
        """Whether a changed file counts as the run's output: it was last written or removed during the run.

        Code, settings and prompts never count, since a change to those is somebody's edit."""
        if path in self.outputs:
            return True
        if _NOT_OUTPUT.search(path) or (path in self.files and os.access(path, os.X_OK)):
            return False
        nearest = next(each for each in (Path(path), *Path(path).parents) if os.path.lexists(each))
        return self.began <= nearest.lstat().st_ctime_ns <= ended


def _hash(path: str) -> str | None:
    with suppress(OSError):
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:16]
    return None


def redirected_to() -> Iterator[str]:
    """The files that this command's output may go to: those that it or its pipeline has open for writing."""
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getpgid(pid) == os.getpgrp():
                files = psutil.Process(pid).open_files()
                yield from (each.path for each in files if getattr(each, "mode", "w") in ("w", "a"))
