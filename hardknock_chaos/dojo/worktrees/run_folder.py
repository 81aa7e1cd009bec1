"""A run's own folder in the cache."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from hardknock_chaos.dojo import files
from hardknock_chaos.dojo.git import create_bare
from hardknock_chaos.dojo.locks import lock, locked, may_be_in_use_elsewhere, new_name


class RunFolder:
    """A folder that is locked while its run lives. Making one removes those that dead runs left."""

    def __init__(self, parent: Path) -> None:
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path = parent.resolve() / new_name()
        # Under the parent's lock, no run can see another's folder between its making and its locking.
        with locked(parent, fcntl.LOCK_EX):
            others = [each for each in parent.iterdir() if not may_be_in_use_elsewhere(each)]
            self.path.mkdir(mode=0o700)
            self._descriptor = lock(self.path, fcntl.LOCK_EX)
        # If an agent deletes its .git, git searches upwards. It must stop here, short of any real repository.
        create_bare(self.path / ".git")
        for other in others:
            with suppress(OSError):  # Its run is alive, or another run is already removing it.
                _remove_locked(other, lock(other, fcntl.LOCK_EX | fcntl.LOCK_NB))

    def close(self) -> None:
        with suppress(OSError):  # The next run tries again, so a failure here need not end this one.
            _remove_locked(self.path, self._descriptor)


def _remove_locked(folder: Path, descriptor: int) -> None:
    try:
        files.remove(folder)
    finally:
        os.close(descriptor)
