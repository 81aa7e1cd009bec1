"""Tells a running run from one whose process has died."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO


class Liveness:
    """A lock file for each running run. The kernel releases the lock however its process dies."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: dict[str, BinaryIO] = {}

    def hold(self, run: str) -> None:
        if run not in self._held:
            self._folder.mkdir(exist_ok=True)
            self._held[run] = (self._folder / run).open("wb")
            fcntl.flock(self._held[run], fcntl.LOCK_EX)

    def claim(self, run: str) -> bool:
        """Take over a run, unless some process has it."""
        path = self._folder / run
        self._folder.mkdir(exist_ok=True)
        while not self.is_alive(run):
            lock = path.open("ab")
            # A reader may have the lock for a moment, and its last holder may have just unlinked it.
            with suppress(BlockingIOError, FileNotFoundError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.path.samestat(os.fstat(lock.fileno()), path.stat()):
                    self._held[run] = lock
                    return True
            lock.close()
        return False

    def release(self, run: str) -> None:
        if lock := self._held.pop(run, None):
            with lock:
                (self._folder / run).unlink(missing_ok=True)

    def release_all(self) -> None:
        for run in list(self._held):
            self.release(run)

    def is_alive(self, run: str) -> bool:
        try:
            with (self._folder / run).open("rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False
