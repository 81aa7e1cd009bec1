"""The record of which evidence folders need which snapshots, so that the store can drop the rest."""

import fcntl
import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from hardknock_chaos.dojo.git import Git
from hardknock_chaos.dojo.locks import locked, may_be_in_use_elsewhere

_ROUNDING = 1.0
"""A run's start is stored in whole seconds."""


def retain(store: Path, tree: str, home: Path) -> None:
    """Mark a tree as needed by the evidence folder `home`. Call it with the store locked."""
    mark = _mark(store, tree, home)
    mark.parent.mkdir(parents=True, exist_ok=True)
    mark.touch()


def release(store: Path, run_folders: Path, home: Path, last_used: Mapping[str, float]) -> int:
    """Unmark these trees, except any that a run has marked since, prune, and return the bytes freed."""
    if not store.exists():
        return 0
    with locked(store, fcntl.LOCK_EX):
        for tree, time in last_used.items():
            mark = _mark(store, tree, home)
            if mark.exists() and mark.stat().st_mtime <= time + _ROUNDING:
                mark.unlink()
                if not any(mark.parent.iterdir()):
                    (store / "taken" / tree).unlink(missing_ok=True)
                    mark.parent.rmdir()
        run_folders.mkdir(mode=0o700, exist_ok=True)
        # A live run may borrow any object of the store. Under this lock no other can begin.
        with locked(run_folders, fcntl.LOCK_EX):
            if any(map(_is_in_use, [*run_folders.iterdir(), *store.glob("tmp-*")])):
                return 0
            size = _size(store)
            Git(store).run("prune", "--expire=now", *(each.name for each in (store / "taken").iterdir()))
            return size - _size(store)


def _mark(store: Path, tree: str, home: Path) -> Path:
    return store / "claims" / tree / hashlib.sha256(os.fsencode(home.resolve())).hexdigest()[:16]


def _is_in_use(folder: Path) -> bool:
    if may_be_in_use_elsewhere(folder):
        return True
    with suppress(FileNotFoundError, NotADirectoryError):
        try:
            with locked(folder, fcntl.LOCK_SH | fcntl.LOCK_NB):
                return False
        except BlockingIOError:
            return True
    return False


def _size(store: Path) -> int:
    return sum(path.stat().st_size for path in store.glob("objects/??/*"))
