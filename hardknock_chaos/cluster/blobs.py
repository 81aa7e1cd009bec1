"""Files that travel to workers, each named by the hash of its content."""

import hashlib
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hardknock_chaos.dojo.snapshots.cache import cache_root
from hardknock_chaos.errors import HarnessError

_SECONDS_KEPT = 7 * 24 * 3600


@dataclass(frozen=True)
class Blob:
    """A file on the coordinator, with the hash under which workers keep it."""

    digest: str
    file: Path

    @classmethod
    def of(cls, file: Path) -> "Blob":
        with file.open("rb") as stream:
            return cls(hashlib.file_digest(stream, "sha256").hexdigest(), file)


def stored(digest: str) -> Path:
    return cache_root() / "parcels" / digest


def has(digest: str) -> bool:
    """Whether this worker has the blob. Asking counts as a use, which keeps it from being discarded."""
    try:
        os.utime(stored(digest))
    except FileNotFoundError:
        return False
    return True


def receive(digest: str, sender: str, offset: int, chunk: bytes) -> None:
    """Add a chunk to a blob. An empty chunk ends it."""
    draft = stored(f"{digest}.{sender}")
    for folder in (cache_root(), draft.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with draft.open("ab") as stream:
        stream.truncate(offset)
        stream.write(chunk)
    if chunk:
        return
    if Blob.of(draft).digest != digest:
        draft.unlink()
        raise HarnessError("a file was damaged on its way to the worker")
    draft.replace(stored(digest))


def discard_unused() -> None:
    for file in stored("any").parent.glob("*"):
        with suppress(OSError):
            if file.stat().st_mtime < time.time() - _SECONDS_KEPT:
                file.unlink()
