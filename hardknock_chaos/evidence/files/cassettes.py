"""Cassettes: the files that keep recordings between runs."""

import json
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hardknock_chaos.common.files import replacing
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.files.versioned import VersionedJson
from hardknock_chaos.recordings.depth import MAX_JSON_DEPTH, nests_deeper
from hardknock_chaos.recordings.recording import Recording, Recordings, StrictRecord

FORMAT = 1
MAX_CASSETTE_BYTES = 512 * 2**20
_DEPTH_OF_A_BODY = 8

Cassette = dict[str, dict[str, Recordings]]
"""By agent, then by task."""


class _File(StrictRecord):
    format: int
    recordings: dict[str, dict[str, dict[str, Recording]]]


def _build(document: dict[str, Any]) -> Cassette:
    if nests_deeper(document, _DEPTH_OF_A_BODY + MAX_JSON_DEPTH):
        raise ValueError(f"it holds a body that nests more than {MAX_JSON_DEPTH} deep")
    _File.model_validate(document)
    return dict(document["recordings"])


_FIX = "Restore it, name another file, or delete it to record again."
CASSETTE = VersionedJson("cassette", FORMAT, MAX_CASSETTE_BYTES, _build, _FIX)


def read_cassette(path: Path) -> Cassette:
    """The recordings in a cassette. One that does not exist yet is empty."""
    with suppress(OSError):  # Reading meets any other error again, and explains it.
        try:
            mode = path.stat().st_mode
        except (FileNotFoundError, NotADirectoryError):
            return {}
        if not stat.S_ISREG(mode):  # A pipe may never end.
            raise UsageError(f"the cassette {path} is not a plain file", CASSETTE.fix)
    return CASSETTE.read(path)


def format_cassette(cassette: Cassette) -> bytes:
    """A cassette's bytes, which are the same in whatever order the recordings were made."""
    ordered = {
        agent: {task: dict(sorted(recordings.items())) for task, recordings in sorted(tasks.items())}
        for agent, tasks in sorted(cassette.items())
    }
    text = json.dumps({"format": FORMAT, "recordings": ordered}, indent=2, ensure_ascii=False)
    return f"{text}\n".encode(errors="backslashreplace")  # which spells a lone surrogate as JSON does


def check_writable(path: Path) -> None:
    """Refuses a cassette that could not be written. The test leaves nothing behind, not even a folder."""
    with _writing(path):
        nearest = next(folder for folder in path.resolve().parents if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
        if path.exists():
            path.open("r+b").close()


def add_to_cassette(path: Path, agent: str, task: str, recordings: Recordings) -> None:
    """Adds recordings to whatever the file holds by now, and replaces the file in one step."""
    cassette = read_cassette(path)
    cassette.setdefault(agent, {}).setdefault(task, {}).update(recordings)
    content = format_cassette(cassette)
    try:
        CASSETTE.parse(content, "with this recording it")
    except UsageError as error:
        raise UsageError(
            f"The cassette {path} is left as it was: {error.cause}.",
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
