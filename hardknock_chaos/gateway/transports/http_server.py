"""The agent's side of an HTTP service."""

from contextlib import suppress

import trio

from hardknock_chaos.gateway.core.sink import Handler, Head, Severed, Sink, deliver
from hardknock_chaos.gateway.net import transfer
from hardknock_chaos.gateway.net.http_reader import BadMessage, HttpReader, MessageHead, encode_head
from hardknock_chaos.gateway.net.transfer import STREAM_ERRORS, HungUp, splice
from hardknock_chaos.protocols.dialect import phrase
from hardknock_chaos.protocols.messages import Request, Response, without

MAX_REQUEST_BYTES = 512 * 2**20
_FORWARDING_GRACE = 1.0


class _Refused(Exception):
    def __init__(self, status: int, text: str) -> None:
        self.response = Response(status, (("content-type", "text/plain"),), f"{text}\n".encode())


class HttpSink(Sink):
    """Writes one reply to the agent's connection."""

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

    def reached(self) -> None:
        self.under_way.set()

    async def start(self, head: Head) -> None:
        self._bodiless = self._is_head_request or head.status in (101, 204, 304)
        self.switched = head.switched
        headers = head.headers
        if not self._bodiless:
            headers = without(headers, "content-length")
            self._chunked = head.length is None and self._may_chunk
            if head.length is not None:
                headers += (("content-length", str(head.length)),)
        if self._chunked:
            headers += (("transfer-encoding", "chunked"),)
        if not self.keep_alive and not self.switched:
            headers += (("connection", "close"),)
        self._unsent = encode_head(f"HTTP/1.1 {head.status} {phrase(head.status)}", headers)
        if head.length is None or head.is_stream:  # otherwise the body follows at once, in the same write
            await self._write(b"")

    async def send(self, piece: bytes) -> None:
        if not self._bodiless:
            await self._write(b"%x\r\n%b\r\n" % (len(piece), piece) if self._chunked else piece)

    async def finish(self) -> None:
        await self._write(b"0\r\n\r\n" if self._chunked else b"")

    async def _write(self, data: bytes) -> None:
        data, self._unsent = self._unsent + data, b""
        if data:
            try:
                await transfer.send(self._stream, data)
            except STREAM_ERRORS as error:
                raise HungUp from error


async def serve_http(stream: trio.abc.Stream, handle: Handler, readers: set[HttpReader]) -> None:
    """Answer the requests of one connection, and stop working on one as soon as the agent hangs up.

    Its reader is among `readers` meanwhile."""
    readers.add(reader := HttpReader(stream, of_requests=True))
    try:
        last = await _serve(stream, reader, handle)
    finally:
        readers.remove(reader)
    if last and last.switched:
        service, unsent = last.switched
        with suppress(*STREAM_ERRORS):
            async with service:
                await stream.send_all(unsent)
                await service.send_all(reader.after_upgrade)
                await splice(stream, service)


async def _serve(stream: trio.abc.Stream, reader: HttpReader, handle: Handler) -> HttpSink | None:
    """Gives the sink of the last request."""
    send, receive = trio.open_memory_channel[tuple[Request | Response, HttpSink]](0)

    async def answer_each() -> None:
        with suppress(Severed, HungUp):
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
                head = await _read_head(reader)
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
        except _Refused as refusal:
            await send.send((refusal.response, HttpSink(stream, None)))
        except (HungUp, *STREAM_ERRORS):
            # Without the gateway, a request that was sent whole would have reached its service.
            with trio.move_on_after(_FORWARDING_GRACE):
                if sink:
                    await sink.under_way.wait()
            nursery.cancel_scope.cancel()
    return sink


async def _read_head(reader: HttpReader) -> MessageHead:
    try:
        head = await reader.head()
    except BadMessage as error:
        raise _Refused(400, f"Bad request: {error}") from error
    if head.method == "CONNECT":
        raise _Refused(405, "This address is not a proxy.")
    return head


async def _invite_body(head: MessageHead, stream: trio.abc.SendStream, previous: HttpSink | None) -> None:
    if head.waits_to_continue:
        if previous:  # its reply may still be being written
            await previous.ended.wait()
        await stream.send_all(b"HTTP/1.1 100 Continue\r\n\r\n")


async def _read_request(head: MessageHead, reader: HttpReader) -> Request:
    pieces: list[bytes] = []
    size, declared = 0, head.length or 0
    try:
        while max(size, declared) <= MAX_REQUEST_BYTES:
            if not (piece := await reader.piece()):
                return Request(head.method, head.target, head.end_to_end(), b"".join(pieces))
            pieces.append(piece)
            size += len(piece)
    except BadMessage as error:
        raise _Refused(400, f"Bad request: {error}") from error
    raise _Refused(413, f"The request is over {MAX_REQUEST_BYTES // 2**20} MB.")
