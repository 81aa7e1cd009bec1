"""Cassettes: the files that keep recordings between runs."""

import json
import stat
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import Field

from hardknock_chaos.common.files import replacing
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.files.versioned import VersionedJson
from hardknock_chaos.recordings.recording import Recordings, StrictRecord
from hardknock_chaos.recordings.results import Reference
from hardknock_chaos.recordings.stored import Recording, StoredRecording

FORMAT = 2
MAX_CASSETTE_BYTES = 512 * 2**20
_LINE_LENGTH = 120
_DEPTH_OF_AN_EXCHANGE = 6
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


@dataclass
class Cassette:
    """What a cassette holds. Each part is by agent."""

    recordings: dict[str, dict[str, Recordings]] = field(default_factory=dict)
    """Then by task."""
    variables: dict[str, dict[str, str]] = field(default_factory=dict)
    """Then by name, the text of each variable."""
    results: dict[str, dict[str, Reference]] = field(default_factory=dict)
    """Then by task."""


class _File(StrictRecord):
    format: int
    variables: dict[str, dict[str, str]] = Field(default_factory=dict)
    results: dict[str, dict[str, Reference]] = Field(default_factory=dict)
    recordings: dict[str, dict[str, dict[str, StoredRecording]]]


def _build(document: dict[str, Any]) -> Cassette:
    """A recording of format 1 is also one of format 2."""
    file = _File.model_validate(document)
    for agent, tasks in file.recordings.items():
        for task, recordings in tasks.items():
            for service, recording in recordings.items():
                try:
                    Recording(recording).check()
                except ValueError as error:
                    raise ValueError(f"recordings.{agent}.{task}.{service}: {error}") from error
    return Cassette(document["recordings"], file.variables, file.results)


_FIX = "Restore it, name another file, or delete it to record again."
CASSETTE = VersionedJson("cassette", FORMAT, MAX_CASSETTE_BYTES, _build, _FIX)


def read_cassette(path: Path) -> Cassette:
    """What a cassette holds. One that does not exist yet is empty."""
    with suppress(OSError):  # Reading meets any other error again, and explains it.
        try:
            mode = path.stat().st_mode
        except (FileNotFoundError, NotADirectoryError):
            return Cassette()
        if not stat.S_ISREG(mode):  # A pipe may never end.
            raise UsageError(f"the cassette {path} is not a plain file", CASSETTE.fix)
    return CASSETTE.read(path)


def format_cassette(cassette: Cassette) -> bytes:
    """A cassette's bytes, which are the same in whatever order the recordings were made."""
    variables = {agent: dict(sorted(each.items())) for agent, each in sorted(cassette.variables.items())}
    results = {
        agent: {task: each.model_dump(exclude_defaults=True) for task, each in sorted(tasks.items())}
        for agent, tasks in sorted(cassette.results.items())
    }
    recordings = {
        agent: {task: dict(sorted(recordings.items())) for task, recordings in sorted(tasks.items())}
        for agent, tasks in sorted(cassette.recordings.items())
    }
    optional = {name: part for name, part in (("variables", variables), ("results", results)) if part}
    text = _laid_out({"format": FORMAT, **optional, "recordings": recordings}, 0)
    return f"{text}\n".encode(errors="backslashreplace")  # which spells a lone surrogate as JSON does


def _laid_out(value: Any, depth: int, name: str = "") -> str:
    """JSON with a line for each thing that is too long to share one, such as a message."""
    if not (value and isinstance(value, dict | list)):
        return _encode(value)
    if depth > _DEPTH_OF_AN_EXCHANGE and len(line := _encode(value)) <= _LINE_LENGTH:
        return line
    indent, inner = "\t" * depth, "\t" * (depth + 1)
    if isinstance(value, dict):
        lines = [f"{_encode(key)}: {_laid_out(item, depth + 1, key)}" for key, item in value.items()]
    else:
        lines = [_laid_out(item, depth + 1) for item in value]
    if name == "stream":
        lines = list(_filled(lines))
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return f"{opening}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{closing}"


def _filled(items: list[str]) -> Iterator[str]:
    """Most events add a single word, so several go on a line."""
    line = items[0]
    for item in items[1:]:
        if len(line) + len(item) < _LINE_LENGTH:
            line += f", {item}"
        else:
            yield line
            line = item
    yield line


def check_writable(path: Path) -> None:
    """Refuses a cassette that could not be written. The test leaves nothing behind, not even a folder."""
    with _writing(path):
        nearest = next(folder for folder in path.resolve().parents if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
        if path.exists():
            path.open("r+b").close()


def add_to_cassette(
    path: Path, agent: str, task: str, recordings: Recordings, reference: Reference | None = None
) -> None:
    """Adds recordings, and the result of the run that made them, to whatever the file holds by now."""
    cassette = read_cassette(path)
    cassette.recordings.setdefault(agent, {}).setdefault(task, {}).update(recordings)
    if reference:
        cassette.results.setdefault(agent, {})[task] = reference
    else:  # An earlier recording's result is no standard for this one.
        cassette.results.get(agent, {}).pop(task, None)
    write_cassette(path, cassette)


def add_tasks_to_cassette(path: Path, by_agent_and_task: Mapping[tuple[str, str], Recordings]) -> None:
    """Adds the recordings of many tasks of a set, in one write."""
    cassette = read_cassette(path)
    for (agent, task), recordings in by_agent_and_task.items():
        cassette.recordings.setdefault(agent, {}).setdefault(task, {}).update(recordings)
    write_cassette(path, cassette)


def add_stable_result(path: Path, agent: str, task: str, reference: Reference) -> None:
    """Completes the file's reference, if that is of the same recorded run."""
    cassette = read_cassette(path)
    held = cassette.results.get(agent, {}).get(task)
    if held and held.recorded == reference.recorded:
        cassette.results[agent][task] = reference
        write_cassette(path, cassette)


def set_variables(path: Path, agent: str, variables: Mapping[str, str]) -> None:
    """Replaces an agent's variables. They are written as given, so secrets must be taken out first."""
    cassette = read_cassette(path)
    cassette.variables[agent] = dict(variables)
    write_cassette(path, cassette)


def write_cassette(path: Path, cassette: Cassette) -> None:
    """Replaces the file in one step."""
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
