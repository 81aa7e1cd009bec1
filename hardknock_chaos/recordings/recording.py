"""A recorded request and its reply. `stored.py` has the form in which they are kept."""

import json
import re
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from hardknock_chaos.protocols.messages import JsonObject
from hardknock_chaos.recordings.layouts import LAYOUT
from hardknock_chaos.redaction.redactor import REDACTED
from hardknock_chaos.results import Record

LABEL = re.compile(r"\[redacted-([0-9a-f]{6})\]")
"""In place of a hidden value that no other may stand in for. Any value fits a bare `[redacted]`."""

HEADER_NAME = r"[A-Za-z0-9_.-]+"

Recordings = dict[str, JsonObject]
"""By service, a recording as plain data."""


class StrictRecord(Record):
    """A record that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid")


class RecordedRequest(StrictRecord):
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


class Reply(StrictRecord):
    """A recorded reply. Its body is in one of `document`, `events`, `text` and `base64`, if it has one."""

    status: int = Field(ge=200, le=999)
    headers: dict[Annotated[str, Field(pattern=f"^{HEADER_NAME}$")], str] = Field(default_factory=dict)
    document: Any = None
    layout: str | None = Field(default=None, pattern=LAYOUT)
    """How the `document` was written, unless that was with no spaces and in ASCII."""
    events: list[str] | None = None
    text: str | None = None
    base64: str | None = Field(
        default=None, pattern=r"^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?$"
    )
    stays_open: bool = False
    """A stream that the service never ended."""
    before: list[JsonObject] | None = None
    after: list[JsonObject] | None = None
    """A stdio server's own messages, such as notifications, on either side of the reply."""


class RecordedExchange(StrictRecord):
    """A request and its reply."""

    request: RecordedRequest
    reply: Reply
