"""The cache that all runs share, and the store of snapshots in it."""

import fcntl
import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from hardknock_chaos.dojo.files import in_thread, remove
from hardknock_chaos.dojo.git import create_bare
from hardknock_chaos.dojo.locks import locked, may_be_in_use_elsewhere
from hardknock_chaos.dojo.snapshots.retention import release

_STORE = "snapshots.git"
_IGNORED = f"/.gitignore\n/dojo/\n/kept/\n/parcels/\n/{_STORE}/\n".encode()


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


async def release_snapshots(home: Path, last_used: Mapping[str, float]) -> int:
    """Drop the trees that the evidence folder `home` no longer needs, and return the bytes freed."""
    root = cache_root()
    return await in_thread("prune the cache", lambda: release(root / _STORE, root / "dojo", home, last_used))
