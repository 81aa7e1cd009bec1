"""Writing the files that users keep: whole, or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


@contextmanager
def replacing(path: Path, *, anew: bool = False) -> Iterator[TextIO]:
    """A stream that replaces the file in one step. Unless `anew`, a link is followed and the mode is kept."""
    path = path if anew else path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("w", encoding="utf-8", newline="") as stream:
            if not anew and path.exists():
                draft.chmod(path.stat().st_mode)
            yield stream
            if not anew:  # The old file cannot be made again, so a crash must not lose both.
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
