"""A reader of HTTP/1.1 messages."""

import re
from collections import deque
from dataclasses import dataclass, field

import httptools
import trio

from hardknock_chaos.gateway.net import transfer
from hardknock_chaos.gateway.net.transfer import HungUp, has_timestamps
from hardknock_chaos.protocols.messages import ChunkStart, Headers, header, without

MAX_HEAD_BYTES = 256 * 1024

_HOP_BY_HOP = {
    *("connection", "keep-alive", "proxy-connection", "proxy-authorization", "te"),
    *("transfer-encoding", "upgrade", "expect"),
}
_CHUNK_SIZE_LINE = re.compile(rb"\n([0-9a-fA-F]+)[^\n]*\n\Z")
_MAX_SIZE_LINE = 256


class BadMessage(Exception):
    """The peer does not speak HTTP/1.1."""


@dataclass(slots=True)
class MessageHead:
    """The first line and the headers of a request or a reply."""

    headers: Headers
    keep_alive: bool
    version: str
    method: str = ""
    target: str = ""
    status: int = 0
    reason: str = ""
    trailers: list[tuple[str, str]] = field(default_factory=list)
    """Filled in once the body has been read."""
    _first_values: dict[str, str] = field(init=False)

    def __post_init__(self) -> None:
        self._first_values = {name.lower(): value for name, value in reversed(self.headers)}

    @property
    def length(self) -> int | None:
        declared = self._first_values.get("content-length")
        return None if declared is None or self.is_chunked else int(declared)

    @property
    def is_chunked(self) -> bool:
        return "chunked" in self._first_values.get("transfer-encoding", "").lower()

    @property
    def wants_websocket(self) -> bool:
        return "websocket" in self._first_values.get("upgrade", "").lower()

    @property
    def waits_to_continue(self) -> bool:
        return self._first_values.get("expect", "").lower() == "100-continue"

    def end_to_end(self) -> Headers:
        """The headers that a proxy passes on."""
        # A request goes on with a length, and so without trailers.
        dropped = _HOP_BY_HOP if self.status else _HOP_BY_HOP | {"trailer"}
        if "connection" in self._first_values:
            lines = [value for name, value in self.headers if name.lower() == "connection"]
            dropped = dropped.union(map(str.strip, ",".join(lines).lower().split(",")))
        if self.status in (0, 101) and self.wants_websocket:
            dropped = dropped - {"connection", "upgrade"}
        return tuple([pair for pair in self.headers if pair[0].lower() not in dropped])


def encode_head(first_line: str, headers: Headers) -> bytes:
    lines = "".join([f"{name}: {value}\r\n" for name, value in headers])
    return f"{first_line}\r\n{lines}\r\n".encode("latin-1")


class HttpReader:
    """A reader of one connection, which gives each message as a head followed by pieces of body."""

    def __init__(self, stream: trio.abc.ReceiveStream, *, of_requests: bool) -> None:
        self.last_arrival: float | None = None
        """When the latest data arrived, if the socket has timestamps."""
        self.is_mid_message = False
        self.after_upgrade = b""
        """What was read beyond a WebSocket handshake. It is not HTTP."""
        self._stream = stream
        self._stamped = stream if isinstance(stream, trio.SocketStream) and has_timestamps(stream) else None
        self._parser = (
            httptools.HttpRequestParser(self) if of_requests else httptools.HttpResponseParser(self)
        )
        self._ready: deque[MessageHead | bytes] = deque()
        self._target = b""
        self._headers: list[tuple[str, str]] = []
        self._reason = b""
        self._opens_a_chunk = False
        self._chunk_start: bytes | None = None
        self._previous = b""
        self._bytes_without_progress = 0
        self._garbage: BadMessage | None = None

    @property
    def has_a_piece(self) -> bool:
        """Whether `piece` needs no wait."""
        return bool(self._ready)

    @property
    def has_leftovers(self) -> bool:
        return bool(self._ready or self._garbage)

    @property
    def has_unread(self) -> bool:
        """Whether the socket holds data, or the peer has closed it."""
        stream = self._stream.transport_stream if isinstance(self._stream, trio.SSLStream) else self._stream
        return isinstance(stream, trio.SocketStream) and transfer.is_readable(stream.socket.fileno())

    async def head(self) -> MessageHead:
        while not isinstance(item := await self._next(), MessageHead):
            pass
        return item

    async def piece(self) -> bytes:
        """The next piece of the body; empty at its end."""
        item = self._ready.popleft() if self._ready else await self._next()
        assert isinstance(item, bytes)
        return item

    async def _next(self) -> MessageHead | bytes:
        while not self._ready:
            if self._garbage:
                raise self._garbage
            if self._stamped:
                data, self.last_arrival = await transfer.receive_with_timestamp(self._stamped)
            else:
                data = await transfer.receive(self._stream)
            if not data:
                raise HungUp
            self._feed(data)
        return self._ready.popleft()

    def _feed(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self.after_upgrade = data[upgrade.args[0] :]
            self._decline_upgrade(self.after_upgrade)
        except httptools.HttpParserError as error:
            self._garbage = BadMessage(str(error))  # what came before it is still read first
        if self._chunk_start:
            self._mark_chunk_start(self._previous + data, self._chunk_start)
        self._previous = (self._previous + data[-_MAX_SIZE_LINE:])[-_MAX_SIZE_LINE:]
        self._bytes_without_progress = 0 if self._ready else self._bytes_without_progress + len(data)
        if self._bytes_without_progress > MAX_HEAD_BYTES:
            raise BadMessage(f"its headers are over {MAX_HEAD_BYTES // 1024} KB")

    def _mark_chunk_start(self, data: bytes, piece: bytes) -> None:
        """`data` ends in the first piece of a chunk, just after the size, which the parser does not tell."""
        self._chunk_start = None
        line = _CHUNK_SIZE_LINE.search(data[: -len(piece)][-_MAX_SIZE_LINE:])
        if line and not self._garbage and (size := int(line[1], 16)) > len(piece):
            self._ready[-1] = ChunkStart.of(piece, size)

    def _decline_upgrade(self, rest: bytes) -> None:
        """Parse again without an offer of HTTP/2 or TLS (Java, curl), at which the parser stops early."""
        if isinstance(self._parser, httptools.HttpResponseParser):
            self._garbage = BadMessage("it switched protocols unasked")
            return
        head = self._ready[-2]
        if isinstance(head, MessageHead) and header(head.headers, "upgrade") and not head.wants_websocket:
            self._ready.pop()
            self._ready.pop()
            self._parser, self.after_upgrade = httptools.HttpRequestParser(self), b""
            first_line = f"{head.method} {head.target} HTTP/{head.version}"
            self._feed(encode_head(first_line, without(head.headers, "upgrade", "http2-settings")) + rest)

    def on_message_begin(self) -> None:
        self._target, self._reason, self._headers, self.is_mid_message = b"", b"", [], True

    def on_status(self, part: bytes) -> None:
        self._reason += part

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name.decode("latin-1"), value.decode("latin-1")))

    def on_headers_complete(self) -> None:
        parser = self._parser
        common = (tuple(self._headers), parser.should_keep_alive(), parser.get_http_version())
        if isinstance(parser, httptools.HttpRequestParser):
            self._ready.append(
                MessageHead(*common, parser.get_method().decode(), self._target.decode("latin-1"))
            )
        else:
            head = MessageHead(
                *common, status=parser.get_status_code(), reason=self._reason.decode("latin-1")
            )
            self._ready.append(head)
            self._headers = head.trailers  # the parser gives them as more headers

    def on_chunk_header(self) -> None:
        self._opens_a_chunk = True

    def on_chunk_complete(self) -> None:
        self._opens_a_chunk, self._chunk_start = False, None

    def on_body(self, piece: bytes) -> None:
        if piece:
            self._ready.append(piece)
            if self._opens_a_chunk:
                self._opens_a_chunk, self._chunk_start = False, piece

    def on_message_complete(self) -> None:
        self._ready.append(b"")
        self.is_mid_message = False
