"""Server-sent events: cutting a byte stream into whole events without changing a byte.

AWS's binary messages are told by their first byte and taken alike, so a fault need not know the framing."""

import re

from hardknock_chaos.protocols import aws_events
from hardknock_chaos.protocols.messages import JsonObject, encode_as_utf8

COMMENT = b": keep-alive\n\n"
MAX_EVENT_BYTES = 32 * 2**20

_LINE_END = rb"(?:\r\n|\n|\r(?!\n))"
_BLANK_LINE = re.compile(_LINE_END + _LINE_END)


class EventSplitter:
    """Cuts a byte stream into events."""

    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        """The events that this chunk completes, each with its closing blank line."""
        if aws_events.may_open_a_message(self._pending or chunk):
            return self._messages(chunk)
        if not self._pending and _is_one_event(chunk):
            return [bytes(chunk)]
        search_from = max(0, len(self._pending) - 3)
        self._pending += chunk
        events, start = [], 0
        for blank in _BLANK_LINE.finditer(self._pending, search_from):
            if blank[0] == b"\r\n\r" and blank.end() == len(self._pending):
                break  # its \n is still to come
            events.append(bytes(self._pending[start : blank.end()]))
            start = blank.end()
        self._pending = self._pending[start:] if start else self._pending
        if len(self._pending) > MAX_EVENT_BYTES:
            events.append(self.rest())
        return events

    def _messages(self, chunk: bytes) -> list[bytes]:
        self._pending += chunk
        messages = []
        while (size := aws_events.size_of_first(self._pending)) and size <= len(self._pending):
            messages.append(bytes(self._pending[:size]))
            del self._pending[:size]
        is_damaged = size is None and len(self._pending) >= aws_events.PRELUDE_BYTES
        if is_damaged or len(self._pending) > MAX_EVENT_BYTES:
            messages.append(self.rest())
        return messages

    @property
    def is_mid_event(self) -> bool:
        return bool(self._pending)

    def rest(self) -> bytes:
        """What is left of an event that never ended."""
        rest, self._pending = bytes(self._pending), bytearray()
        return rest


def _is_one_event(chunk: bytes) -> bool:
    """Whether the chunk is one whole event, as most are. Those skip the slow search for line endings."""
    return chunk.endswith(b"\n\n") and chunk.find(b"\n\n") == len(chunk) - 2 and b"\r" not in chunk


def data_of(event: bytes) -> bytes | None:
    """An event's data, or None for a comment or a heartbeat."""
    first, _, rest = event.partition(b"\n")
    if rest == b"\n" and first.startswith(b"data: ") and b"\r" not in first:  # the usual shape
        return first[6:] or None
    if aws_events.may_open_a_message(event):
        return aws_events.data_of(event)
    lines = [line[5:].removeprefix(b" ") for line in event.splitlines() if line.startswith(b"data:")]
    return b"\n".join(lines) or None


def field_of(event: bytes, name: bytes) -> str | None:
    """The value of an event's `event` or `id`."""
    values = [line[len(name) + 1 :] for line in event.splitlines() if line.startswith(name + b":")]
    return values[-1].removeprefix(b" ").decode(errors="replace") if values else None


def with_data(event: bytes, data: bytes) -> bytes:
    """The same event, with its name and id, around other data."""
    if aws_events.may_open_a_message(event):
        return aws_events.with_data(event, data)
    fields = [line for line in event.splitlines() if line and not line.startswith(b"data:")]
    return b"\n".join([*fields, b"data: " + data]) + b"\n\n"


def frame(value: object, name: str | None = None) -> bytes:
    return (f"event: {name}\n".encode() if name else b"") + b"data: " + encode_as_utf8(value) + b"\n\n"


def named_by_type(document: JsonObject) -> bytes:
    name = str(document.get("type"))
    return frame(document, name if name.isprintable() else None)
