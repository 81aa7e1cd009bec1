"""The cache that all runs share: the store of snapshots, who still needs each, and the runs' folders."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from hardknock_chaos.dojo.files import in_thread, remove
from hardknock_chaos.dojo.git import Git, create_bare
from hardknock_chaos.dojo.locks import locked, may_be_in_use_elsewhere, new_name

_STORE = "snapshots.git"
_IGNORED = f"/.gitignore\n/clock/\n/dojo/\n/kept/\n/parcels/\n/{_STORE}/\n".encode()
_ROUNDING = 1.0
"""A run's start is stored in whole seconds."""


def cache_root() -> Path:
    configured = Path(os.environ.get("XDG_CACHE_HOME", ""))
    caches = configured if configured.is_absolute() else Path.home() / ".cache"
    return (caches / "hardknock-chaos").resolve()


def store_path() -> Path:
    return cache_root() / _STORE


def open_store() -> Path:
    """The store's path, created if need be. Runs share the store, since git adds each object atomically."""
    root = cache_root()
    store = root / _STORE
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The cache may lie in a repository, such as a home folder under version control.
    if not (ignore := root / ".gitignore").exists() or ignore.read_bytes() != _IGNORED:
        ignore.write_bytes(_IGNORED)
    if not store.exists():
        with tempfile.TemporaryDirectory(dir=root) as scratch:
            draft = create_bare(Path(scratch, _STORE)).directory
            (draft / "taken").mkdir()
            try:
                draft.rename(store)
            except OSError:
                if not store.exists():
                    raise
    return store


def sweep(store: Path) -> None:
    """Remove the scratch folders that killed runs of this host left, unless a snapshot is being taken."""
    with suppress(OSError), locked(store, fcntl.LOCK_EX | fcntl.LOCK_NB):
        for scratch in store.glob("tmp-*"):
            if not may_be_in_use_elsewhere(scratch):
                remove(scratch)


class RunFolder:
    """A run's own folder, which is locked while the run lives. Making one removes those of dead runs."""

    def __init__(self) -> None:
        parent = _run_folders()
        self.path = parent / new_name()
        self._lock = ExitStack()
        # Under the parent's lock, no run can see another's folder between its making and its locking.
        with locked(parent, fcntl.LOCK_EX):
            others = [each for each in parent.iterdir() if not may_be_in_use_elsewhere(each)]
            self.path.mkdir(mode=0o700)
            self._lock.enter_context(locked(self.path, fcntl.LOCK_EX))
        # If an agent deletes its .git, git searches upwards. It must stop here, short of any real repository.
        create_bare(self.path / ".git")
        for other in others:
            # The lock is refused if that run is alive, or another run is already removing its folder.
            with suppress(OSError), locked(other, fcntl.LOCK_EX | fcntl.LOCK_NB):
                remove(other)

    def close(self) -> None:
        with self._lock, suppress(OSError):  # The next run tries again, so a failure need not end this one.
            remove(self.path)


def _run_folders() -> Path:
    (folder := cache_root() / "dojo").mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder.resolve()


def retain(store: Path, tree: str, home: Path) -> None:
    """Mark a tree as needed by the evidence folder `home`. Call it with the store locked."""
    mark = _mark(store, tree, home)
    mark.parent.mkdir(parents=True, exist_ok=True)
    mark.touch()


async def release_snapshots(home: Path, last_used: Mapping[str, float]) -> int:
    """Drop the trees that the evidence folder `home` no longer needs, and return the bytes freed."""
    return await in_thread("prune the cache", lambda: _release(store_path(), home, last_used))


def _release(store: Path, home: Path, last_used: Mapping[str, float]) -> int:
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
        # A live run may borrow any object of the store. Under this lock no other can begin.
        with locked(run_folders := _run_folders(), fcntl.LOCK_EX):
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
    try:
        with suppress(FileNotFoundError, NotADirectoryError), locked(folder, fcntl.LOCK_SH | fcntl.LOCK_NB):
            pass
    except BlockingIOError:
        return True
    return False


def _size(store: Path) -> int:
    return sum(path.stat().st_size for path in store.glob("objects/??/*"))
