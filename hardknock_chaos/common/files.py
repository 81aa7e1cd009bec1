"""Writing the files that users keep: whole, or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


@contextmanager
def replacing(path: Path, *, disposable: bool = False) -> Iterator[TextIO]:
    """A stream that replaces the file in one step.

    Unless the old file is `disposable`, a link is followed, its mode is kept, and the new one is synced."""
    path = path if disposable else path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("w", encoding="utf-8", newline="") as stream:
            if not disposable and path.exists():
                draft.chmod(path.stat().st_mode)
            yield stream
            if not disposable:
                stream.flush()
                os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def obstacle_to_writing_in(folder: Path) -> str | None:
    """Why files cannot be made in this folder, which need not exist yet."""
    folder = folder.absolute()
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not existing.is_dir():
        return f"{existing} is not a folder"
    return None if os.access(existing, os.W_OK | os.X_OK) else f"{existing} cannot be written"
