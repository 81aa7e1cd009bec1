"""Requests and responses, whatever transport carries them."""

import json
import re
import sys
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl

Headers = tuple[tuple[str, str], ...]
JsonObject = dict[str, Any]

MAX_DOCUMENT_BYTES = 64 * 2**20
"""A larger body passes through unread."""
_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(.?)")  # after a byte order mark and white space


def header(headers: Headers, name: str) -> str | None:
    """The first value of a header; `name` is in lower case."""
    size = len(name)
    for key, value in headers:
        if len(key) == size and key.lower() == name:
            return value
    return None


def without(headers: Headers, *names: str) -> Headers:
    return tuple([pair for pair in headers if pair[0].lower() not in names])


def inflater(headers: Headers) -> "zlib._Decompress | None":
    """A decoder for the body, if these headers say that it is gzip or deflate."""
    compressed = (header(headers, "content-encoding") or "").lower() in ("gzip", "x-gzip", "deflate")
    return zlib.decompressobj(wbits=zlib.MAX_WBITS | 32) if compressed else None


def _decompressed(headers: Headers, body: bytes) -> bytes:
    """As much of a body as may be read, or nothing if it is damaged."""
    encoding = (header(headers, "content-encoding") or "").lower()
    if encoding == "br":
        import brotli

        with suppress(brotli.error):
            return bytes(brotli.Decompressor().process(body, output_buffer_limit=MAX_DOCUMENT_BYTES))
    elif encoding == "zstd":
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
        with suppress(zstd.ZstdError):
            return zstd.ZstdDecompressor().decompress(body, MAX_DOCUMENT_BYTES)
    else:
        with suppress(zlib.error):
            return decoder.decompress(body, MAX_DOCUMENT_BYTES) if (decoder := inflater(headers)) else body
    return b""


def json_object(headers: Headers, body: bytes) -> JsonObject:
    """The JSON object in a body, compressed or not; empty when it holds anything else."""
    return json_value(headers, body, b"{") or {}


def json_value(headers: Headers, body: bytes, *openings: bytes) -> Any:
    """The JSON in a body, compressed or not, if it starts with one of `openings`; else None."""
    if headers and header(headers, "content-encoding"):
        body = _decompressed(headers, body)
    opening = _OPENING.match(body)
    if len(body) > MAX_DOCUMENT_BYTES or not opening or opening[1] not in openings:
        return None
    return parse_json(body)


def parse_json(data: bytes | str) -> Any:
    """The JSON value in `data`, or None when it holds none."""
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None


def encode_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def encode_as_utf8(value: object) -> bytes:
    """JSON as providers send it, with no character escaped that need not be."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode(errors="backslashreplace")


def dig(value: Any, *keys: str) -> Any:
    """`value[key][key]...`, or None where a peer sent another shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def objects(value: Any) -> list[JsonObject]:
    """The objects in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text_or_none(value: Any) -> str | None:
    return value if isinstance(value, str) else None


@dataclass(frozen=True)
class Request:
    """A request in HTTP's terms. `target` is its path and query."""

    method: str
    target: str
    headers: Headers = ()
    body: bytes = b""

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> list[tuple[str, str]]:
        return parse_qsl(self.target.partition("?")[2])

    @cached_property
    def json(self) -> JsonObject:
        return json_object(self.headers, self.body)

    def with_json(self, value: JsonObject) -> "Request":
        return replace(self, headers=without(self.headers, "content-encoding"), body=encode_json(value))


@dataclass(frozen=True)
class Response:
    """A whole reply in HTTP's terms."""

    status: int
    headers: Headers = ()
    body: bytes = b""

    def with_headers(self, headers: Headers) -> "Response":
        kept = without(self.headers, *(name.lower() for name, _ in headers))
        return replace(self, headers=kept + headers)


class ChunkStart(bytes):
    """The first piece of a chunk that is still arriving. Some clients take each chunk for a message."""

    chunk_size: int

    @classmethod
    def of(cls, piece: bytes, chunk_size: int) -> "ChunkStart":
        start = cls(piece)
        start.chunk_size = chunk_size
        return start


def with_fixed_boundary(request: Request) -> bytes:
    """A request's body, without the random multipart boundary that is new on each attempt."""
    found = re.search(r'boundary="?([^";]+)', header(request.headers, "content-type") or "")
    marker = found[1].strip().encode("latin-1") if found else b""
    return request.body.replace(marker, b"boundary") if marker else request.body


def json_response(status: int, value: object, headers: Headers = ()) -> Response:
    return Response(status, (("content-type", "application/json"), *headers), encode_json(value))
