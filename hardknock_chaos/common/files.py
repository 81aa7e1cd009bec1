"""Files that users keep: written whole or not at all, and read within a limit."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from hardknock_chaos.errors import UsageError


@contextmanager
def replacing(path: Path, *, anew: bool = False) -> Iterator[TextIO]:
    """A link is followed and the file keeps its mode, unless it is made `anew`."""
    path = path if anew else path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("w", encoding="utf-8", newline="") as stream:
            if not anew and path.exists():
                draft.chmod(path.stat().st_mode)
            yield stream
            if not anew:  # what it replaces cannot be made again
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


def read_json(path: Path, max_bytes: int, fix: str) -> Any:
    """A file that is too large or not JSON is refused with `fix`. Other errors are the caller's to word."""
    with path.open("rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise UsageError(f"{path} is larger than {max_bytes // 2**20} MB", fix)
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}:{error.lineno}: this is not JSON: {error.msg}", fix) from error
