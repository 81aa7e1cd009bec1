"""AWS's binary event streams. botocore reads their messages, and has nothing that writes one.

A message's data is what boto3 yields for it, such as `{"messageStop": {...}}`. That of a `chunk` is the
model's own event, without the base64 around it."""

import base64
import re
import struct
import zlib
from functools import cache
from importlib.util import find_spec
from typing import Any

from hardknock_chaos.protocols.messages import encode_as_utf8, encode_json, json_object, parse_json

CONTENT_TYPE = "application/vnd.amazon.eventstream"
INSTALL = "Install it with: pip install 'hardknock-chaos[aws]'"

_PRELUDE = struct.Struct(">III")  # the sizes of the message and of its headers, and a checksum of those
PRELUDE_BYTES = _PRELUDE.size
_STRING = 7
_WRAPPER = re.compile(rb'\{\s*"(\w+)"\s*:\s*')
_AS_TEXT = re.compile(rb"event: (\w+)\ndata: (.*)\n\n", re.DOTALL)
_OPAQUE = b": base64 "


@cache
def has_botocore() -> bool:
    return find_spec("botocore") is not None


def size_of_first(data: bytes | bytearray) -> int | None:
    """The size of the message that `data` starts with, or None if it starts with no prelude."""
    if len(data) < _PRELUDE.size:
        return None
    size, _, checksum = _PRELUDE.unpack_from(data)
    return size if size > _PRELUDE.size and checksum == zlib.crc32(data[:8]) else None


def may_open_a_message(data: bytes | bytearray) -> bool:
    """A message is under 32 MB, so its first byte is one that no text starts with."""
    return data[:1] in (b"\0", b"\1")


def message(name: str, payload: bytes) -> bytes:
    kind = "exception" if name.endswith("Exception") else "event"
    pairs = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    headers = b"".join(
        struct.pack(f">B{len(key)}sBH", len(key), key.encode(), _STRING, len(value)) + value.encode()
        for key, value in pairs.items()
    )
    sizes = struct.pack(">II", _PRELUDE.size + len(headers) + len(payload) + 4, len(headers))
    return _with_checksum(_with_checksum(sizes) + headers + payload)


def _with_checksum(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(4, "big")


def frame(name: str, value: object) -> bytes:
    return message(name, encode_as_utf8(value))


def chunk(data: bytes) -> bytes:
    """The message in which InvokeModel passes on one event of the model's."""
    return frame("chunk", {"bytes": base64.b64encode(data).decode()})


def _parsed(event: bytes) -> tuple[str, bytes] | None:
    """A message's name and payload, or None if it is damaged."""
    if size_of_first(event) != len(event) or not has_botocore():
        return None
    from botocore.eventstream import EventStreamBuffer, ParserError

    buffer = EventStreamBuffer()
    buffer.add_data(event)
    try:
        parsed = next(buffer)
    except (ParserError, KeyError, ValueError, struct.error):
        return None
    headers: dict[str, Any] = parsed.headers
    if code := headers.get(":exception-type") or headers.get(":error-code"):
        payload = parsed.payload or encode_json({"message": str(headers.get(":error-message"))})
        return str(code).removesuffix("Exception") + "Exception", payload
    return str(headers.get(":event-type")), parsed.payload


def data_of(event: bytes) -> bytes | None:
    name, payload = _parsed(event) or ("", b"")
    if not payload:
        return None
    return _inside_chunk(name, payload) or b"{%b:%b}" % (encode_json(name), payload)


def _inside_chunk(name: str, payload: bytes) -> bytes | None:
    document = json_object((), payload) if name == "chunk" else {}
    if not isinstance(text := document.get("bytes"), str) or document.keys() - {"bytes", "p"}:  # p pads it
        return None
    try:
        inside = base64.b64decode(text, validate=True)
    except ValueError:
        return None
    return inside if inside.startswith(b"{") else None


def with_data(event: bytes, data: bytes) -> bytes:
    """The message that has `data`, which need not be whole JSON, in place of this one's."""
    return _message_of((_parsed(event) or ("chunk",))[0], data)


def _message_of(name: str, data: bytes) -> bytes:
    wrapper = _WRAPPER.match(data)
    if name == "chunk" and not (wrapper and wrapper[1] == b"chunk"):
        return chunk(data)
    if not wrapper:
        return message(name, data)
    payload = data[wrapper.end() :]
    return message(wrapper[1].decode(), payload if parse_json(data) is None else payload.rstrip()[:-1])


def is_an_error(event: bytes) -> bool:
    return may_open_a_message(event) and (b":exception-type" in event or b":error-code" in event)


def as_text(event: bytes) -> bytes:
    """A message as a server-sent event, which a recording can redact and a person can read."""
    parsed, value = _parsed(event), parse_json(data_of(event) or b"")
    if parsed and value is not None and re.fullmatch(r"\w+", parsed[0], re.ASCII):
        return b"event: %b\ndata: %b\n\n" % (parsed[0].encode(), encode_json(value))
    return _OPAQUE + base64.b64encode(event) + b"\n\n"


def from_text(text: bytes) -> bytes:
    if found := _AS_TEXT.fullmatch(text):
        return _message_of(found[1].decode(), found[2])
    return base64.b64decode(text.removeprefix(_OPAQUE)) if text.startswith(_OPAQUE) else text
