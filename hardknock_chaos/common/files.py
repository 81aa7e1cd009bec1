"""Writing the files that users keep: whole, or not at all."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO


@contextmanager
def replacing(path: Path, *, disposable: bool = False) -> Iterator[TextIO]:
    """A stream that replaces the file in one step.

    Unless the old file is `disposable`, a link is followed, its mode is kept, and the new one is synced."""
    path = path if disposable else path.resolve()
    for each in drafts_of(path):
        if not _has_a_writer(each):
            with suppress(OSError):
                each.unlink()
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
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


def drafts_of(path: Path) -> list[Path]:
    """What `replacing` is writing beside a file, or left there when its process was killed."""
    drafts = []
    for each in {path, Path(os.path.realpath(path))}:
        name = re.compile(rf"\.{re.escape(each.name)}\.[0-9]{{1,9}}\.draft")
        with suppress(OSError):
            drafts += [other for other in each.parent.iterdir() if name.fullmatch(other.name)]
    return drafts


def _has_a_writer(draft: Path) -> bool:
    try:
        os.kill(int(draft.suffixes[-2][1:]), 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


def obstacle_to_writing_in(folder: Path) -> str | None:
    """Why files cannot be made in this folder, which need not exist yet."""
    folder = folder.absolute()
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not existing.is_dir():
        return f"{existing} is not a folder"
    return None if os.access(existing, os.W_OK | os.X_OK) else f"{existing} cannot be written"
