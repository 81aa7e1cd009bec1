"""Cassette files."""

import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hardknock_chaos.common.files import replacing
from hardknock_chaos.errors import UsageError
from hardknock_chaos.recordings.recording import (
    Cassette,
    Recordings,
    TooNew,
    Unreadable,
    format_cassette,
    parse_cassette,
)

MAX_CASSETTE_BYTES = 512 * 2**20


def read_cassette(path: Path) -> Cassette:
    """One that does not exist yet is empty."""
    try:
        status = path.stat()
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):  # it may never end
            raise Unreadable("is not a plain file")
        _check_size(status.st_size)
        return parse_cassette(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        cause = f"The cassette {path} cannot be read: {error.strerror}."
        raise UsageError(cause, "Check its permissions.") from error
    except Unreadable as error:
        fix = "Upgrade hardknock-chaos" if isinstance(error, TooNew) else "Restore it, name another file"
        raise UsageError(f"The cassette {path} {error}.", f"{fix}, or delete it to record again.") from error


def _check_size(size: int) -> None:
    if size > MAX_CASSETTE_BYTES:
        raise Unreadable(f"is larger than {MAX_CASSETTE_BYTES // 2**20} MB")


def check_writable(path: Path) -> None:
    """It leaves nothing behind, not even a folder."""
    with _writing(path):
        nearest = next(folder for folder in path.resolve().parents if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
        if path.exists():
            path.open("r+b").close()


def add_to_cassette(path: Path, agent: str, task: str, recordings: Recordings) -> None:
    """It keeps whatever else the file holds by now, and replaces the file in one step."""
    cassette = read_cassette(path)
    cassette.setdefault(agent, {}).setdefault(task, {}).update(recordings)
    content = format_cassette(cassette)
    try:
        _check_size(len(content))
        parse_cassette(content)
    except Unreadable as error:
        raise UsageError(
            f"The cassette {path} is left as it was: with this recording it {error}.",
            "Give each service its own cassette, or split the campaign's agents and tasks over several.",
        ) from error
    with _writing(path):
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as stream:
            stream.write(content.decode())


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"The cassette {path} cannot be written: {error.strerror}."
        raise UsageError(cause, "Name a file in a folder that you can write to.") from error
