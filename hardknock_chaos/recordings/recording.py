"""What a recording holds, and the cassette that keeps recordings between runs."""

import json
import re
from typing import Annotated, Any

from pydantic import ConfigDict, Field, ValidationError

from hardknock_chaos.protocols.messages import JsonObject
from hardknock_chaos.recordings.depth import MAX_JSON_DEPTH, nests_deeper
from hardknock_chaos.redaction.redactor import REDACTED
from hardknock_chaos.results import Record

FORMAT = 1
LABEL = re.compile(r"\[redacted-([0-9a-f]{6})\]")
"""In place of a hidden value that no other may stand in for. Any value fits a bare `[redacted]`."""
_OWN_DEPTH = 8  # of a body in the file

Recordings = dict[str, JsonObject]
"""By service, a `Recording` as plain data."""
Cassette = dict[str, dict[str, Recordings]]
"""By agent, then by task."""


class _Part(Record):
    model_config = ConfigDict(extra="forbid")


class RecordedRequest(_Part):
    """A request, normalised."""

    method: str
    target: str
    body: Any = None
    details: dict[str, str] | None = None
    """What may or may not be data, and so is not in the `key`. Older recordings have None."""
    selectors: dict[str, str] | None = None
    """What else chooses the model or the prompt. Recordings of 0.1.0 have None, and have no labels either."""

    @property
    def text(self) -> str:
        return json.dumps([self.method, self.target, self.body], sort_keys=True)

    @property
    def key(self) -> str:
        """Requests can match only if this is equal."""
        return LABEL.sub(REDACTED, self.text)


class Reply(_Part):
    """Its body is one of `document`, `events`, `text` and `base64`, or it has none."""

    status: int = Field(ge=200, le=999)
    headers: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")], str] = Field(default_factory=dict)
    document: Any = None
    events: list[str] | None = None
    text: str | None = None
    base64: str | None = Field(
        default=None, pattern=r"^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?$"
    )
    stays_open: bool = False
    """A stream that the service never ended."""


class RecordedExchange(_Part):
    request: RecordedRequest
    reply: Reply


class Recording(_Part):
    exchanges: list[RecordedExchange]

    def as_data(self) -> JsonObject:
        return self.model_dump(exclude_defaults=True)


class _File(_Part):
    format: int
    recordings: dict[str, dict[str, dict[str, Recording]]]


class Unreadable(Exception):
    """Its text completes the sentence "The cassette ..."."""


class TooNew(Unreadable):
    pass


def parse_cassette(content: bytes) -> Cassette:
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"is not JSON ({error})") from None
    version = document.get("format") if isinstance(document, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise TooNew(f"has format {version}, and this version reads only format {FORMAT}")
    if version != FORMAT:
        raise Unreadable(f'is some other file: it lacks "format": {FORMAT}')
    if nests_deeper(document, _OWN_DEPTH + MAX_JSON_DEPTH):
        raise Unreadable(f"holds a body that nests more than {MAX_JSON_DEPTH} deep")
    try:
        _File.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        raise Unreadable(f"is damaged at {'.'.join(map(str, first['loc']))} ({first['msg']})") from None
    cassette: Cassette = document["recordings"]
    return cassette


def format_cassette(cassette: Cassette) -> bytes:
    """The same bytes in whatever order the recordings were made."""
    ordered = {
        agent: {task: dict(sorted(recordings.items())) for task, recordings in sorted(tasks.items())}
        for agent, tasks in sorted(cassette.items())
    }
    text = json.dumps({"format": FORMAT, "recordings": ordered}, indent=2, ensure_ascii=False)
    return f"{text}\n".encode(errors="backslashreplace")  # which spells a lone surrogate as JSON does
