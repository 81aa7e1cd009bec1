"""The HTTP server that the agent talks to."""

import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import trio

from hardknock_chaos.clock.clock import Clock
from hardknock_chaos.gateway.core.sink import Handler, Head, Severed, Sink, deliver
from hardknock_chaos.gateway.net import transfer
from hardknock_chaos.gateway.net.http_reader import BadMessage, HttpReader, MessageHead, encode_head
from hardknock_chaos.gateway.net.transfer import STREAM_ERRORS, HungUp, is_readable, splice
from hardknock_chaos.protocols.dialect import phrase
from hardknock_chaos.protocols.messages import ChunkStart, Request, Response, header, without

MAX_REQUEST_BYTES = 512 * 2**20
_FORWARDING_GRACE = 1.0
_POLL_SECONDS = 0.001
_TURNS_TO_A_PIPELINE = 4
"""The turns of the event loop that an accepted connection, or a read request, needs to reach a pipeline."""


class _Refused(Exception):
    """A request that reaches no pipeline. The arguments are the reply's status and text."""


class HttpSink(Sink):
    """A sink that writes one reply to the agent's connection."""

    def __init__(self, stream: trio.abc.SendStream, request: MessageHead | None) -> None:
        self.under_way, self.ended = trio.Event(), trio.Event()
        self.keep_alive = bool(
            request and request.keep_alive and request.version == "1.1" and not request.wants_websocket
        )
        self.switched: tuple[trio.abc.Stream, bytes] | None = None
        self._stream = stream
        self._is_head_request = bool(request and request.method == "HEAD")
        self._may_chunk = bool(request and request.version == "1.1")
        self._chunked = self._bodiless = False
        self._unsent = b""
        self._left_of_chunk = 0
        self._trailers: list[tuple[str, str]] = []

    def reached(self) -> None:
        self.under_way.set()

    async def start(self, head: Head) -> None:
        self._bodiless = self._is_head_request or head.status in (101, 204, 304)
        self.switched, self._trailers = head.switched, head.trailers
        headers = head.headers
        if not self._bodiless:
            self._chunked = head.length is None and self._may_chunk
            length = None if head.length is None else str(head.length)
            if header(headers, "content-length") != length:
                headers = without(headers, "content-length") + (
                    (("content-length", length),) if length else ()
                )
        if self._chunked:
            headers += (("transfer-encoding", "chunked"),)
        if not self.keep_alive and not self.switched:
            headers += (("connection", "close"),)
        reason = phrase(head.status) if head.reason is None else head.reason
        self._unsent = encode_head(f"HTTP/1.1 {head.status} {reason}", headers)
        if head.length is None or head.is_ahead:  # otherwise the body follows at once, in the same write
            await self._write(b"")

    async def send(self, piece: bytes) -> None:
        if piece and not self._bodiless:
            await self._write(self._in_chunks(piece) if self._chunked else piece)

    async def finish(self) -> None:
        await self._write(encode_head("0", tuple(self._trailers)) if self._chunked else b"")

    def _in_chunks(self, piece: bytes) -> bytes:
        """A piece is a chunk, unless it is a part of one that the service is still sending."""
        if left := self._left_of_chunk:
            self._left_of_chunk = max(0, left - len(piece))
            if len(piece) < left:
                return piece
            return piece[:left] + b"\r\n" + (self._in_chunks(piece[left:]) if piece[left:] else b"")
        if isinstance(piece, ChunkStart):
            self._left_of_chunk = piece.chunk_size - len(piece)
            return b"%x\r\n%b" % (piece.chunk_size, piece)
        return b"%x\r\n%b\r\n" % (len(piece), piece)

    async def _write(self, data: bytes) -> None:
        data, self._unsent = self._unsent + data, b""
        if data:
            await transfer.send(self._stream, data)


async def serve_http(
    stream: trio.abc.Stream, handle: Handler, readers: set[HttpReader], clock: Clock
) -> None:
    """Answer the requests of one connection, and stop working on one as soon as the agent hangs up.

    The connection's reader is among `readers` meanwhile."""
    readers.add(reader := HttpReader(stream, of_requests=True))
    try:
        last = await _serve(stream, reader, handle, clock)
    finally:
        readers.remove(reader)
    if last and last.switched:
        service, unsent = last.switched
        with suppress(*STREAM_ERRORS):
            async with service:
                await stream.send_all(unsent)
                await service.send_all(reader.after_upgrade)
                await splice(stream, service)


async def _serve(
    stream: trio.abc.Stream, reader: HttpReader, handle: Handler, clock: Clock
) -> HttpSink | None:
    """Read and answer requests side by side. Returns the sink of the last request."""
    send, receive = trio.open_memory_channel[tuple[Request | Response, HttpSink]](0)

    async def answer_each() -> None:
        with suppress(Severed, HungUp), _resetting_if_asked(stream):
            async for request, sink in receive:
                if isinstance(request, Response):
                    await deliver(request, sink, "gateway")
                else:
                    await handle(request, sink)
                sink.under_way.set()
                if not sink.keep_alive:
                    break
                sink.ended.set()
        nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(answer_each)
        sink = None
        try:
            while True:
                if (head := await reader.head()).method == "CONNECT":
                    raise _Refused(405, "This address is not a proxy.")
                await _invite_body(head, stream, sink)
                request = await _read_request(head, reader)
                sink = HttpSink(stream, head)
                sink.asked_at = reader.last_arrival
                try:
                    send.send_nowait((request, sink))
                except trio.WouldBlock:
                    await send.send((request, sink))
                if head.wants_websocket:
                    break
        except (_Refused, BadMessage) as error:
            status, text = error.args if isinstance(error, _Refused) else (400, f"Bad request: {error}")
            refusal = Response(status, (("content-type", "text/plain"),), f"{text}\n".encode())
            await send.send((refusal, HttpSink(stream, None)))
        except (HungUp, *STREAM_ERRORS):
            # Without the gateway, a request that was sent whole would have reached its service.
            with clock.timeout(_FORWARDING_GRACE):
                if sink:
                    await sink.under_way.wait()
            nursery.cancel_scope.cancel()
    return sink


@contextmanager
def _resetting_if_asked(stream: trio.abc.Stream) -> Iterator[None]:
    try:
        yield
    except Severed as severed:
        plain = stream.transport_stream if isinstance(stream, trio.SSLStream) else stream
        if severed.resets and isinstance(plain, trio.SocketStream):
            plain.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        raise


async def _invite_body(head: MessageHead, stream: trio.abc.SendStream, previous: HttpSink | None) -> None:
    if head.waits_to_continue:
        if previous:  # its reply may still be being written
            await previous.ended.wait()
        await stream.send_all(b"HTTP/1.1 100 Continue\r\n\r\n")


async def _read_request(head: MessageHead, reader: HttpReader) -> Request:
    pieces: list[bytes] = []
    size, declared = 0, head.length or 0
    while max(size, declared) <= MAX_REQUEST_BYTES:
        if not (piece := await reader.piece()):
            return Request(head.method, head.target, head.end_to_end(), b"".join(pieces))
        pieces.append(piece)
        size += len(piece)
    raise _Refused(413, f"The request is over {MAX_REQUEST_BYTES // 2**20} MB.")


class UnreadRequests:
    """What an agent sent just before it died. Read any later, it would reach its service unrecorded."""

    def __init__(self) -> None:
        self.listeners: list[socket.socket] = []
        self.readers: set[HttpReader] = set()
        """The readers of the open connections."""
        self._unsettled: list[HttpReader] = []

    async def drain(self) -> None:
        """Wait until each connection has been seen with nothing unread. Services keep theirs open."""
        while any(is_readable(each.fileno()) for each in self.listeners):
            await _pause()
        await _let_them_reach_a_pipeline()
        self._unsettled = list(self.readers)
        while self._unsettled:
            self._unsettled = list(filter(self._is_sending, self._unsettled))
            await (_pause() if self._unsettled else _let_them_reach_a_pipeline())

    @property
    def is_any_left(self) -> bool:
        """Whether a request is still only partly read, after `drain` was cut short."""
        return any(reader in self.readers and reader.is_mid_message for reader in self._unsettled)

    def _is_sending(self, reader: HttpReader) -> bool:
        return reader in self.readers and (reader.is_mid_message or reader.has_unread)


async def _pause() -> None:
    await trio.sleep(_POLL_SECONDS)  # noqa: TID251 - the agent has ended


async def _let_them_reach_a_pipeline() -> None:
    for _ in range(_TURNS_TO_A_PIPELINE):
        await trio.lowlevel.checkpoint()
