"""Cassette files."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hardknock_chaos.errors import UsageError
from hardknock_chaos.recordings.tape import (
    Cassette,
    Tapes,
    TooNew,
    Unreadable,
    format_cassette,
    parse_cassette,
)


def read_cassette(path: Path) -> Cassette:
    """One that does not exist yet is empty."""
    try:
        return parse_cassette(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        cause = f"The cassette {path} cannot be read: {error.strerror}."
        raise UsageError(cause, "Check its permissions.") from error
    except Unreadable as error:
        fix = "Upgrade hardknock-chaos" if isinstance(error, TooNew) else "Restore it, name another file"
        raise UsageError(f"The cassette {path} {error}.", f"{fix}, or delete it to record again.") from error


def check_writable(path: Path) -> None:
    """It leaves nothing behind, not even a folder."""
    with _writing(path):
        nearest = next(folder for folder in path.resolve().parents if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
        if path.exists():
            path.open("r+b").close()


def add_to_cassette(path: Path, agent: str, task: str, tapes: Tapes) -> None:
    """It keeps whatever else the file holds by now, and replaces the file in one step."""
    cassette = read_cassette(path)
    cassette.setdefault(agent, {}).setdefault(task, {}).update(tapes)
    with _writing(path):
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".cassette-{secrets.token_hex(4)}")
        try:
            with draft.open("xb") as file:
                file.write(format_cassette(cassette))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"The cassette {path} cannot be written: {error.strerror}."
        raise UsageError(cause, "Name a file in a folder that you can write to.") from error
