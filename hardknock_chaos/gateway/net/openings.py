"""What the first bytes of a connection say: whether it is HTTP or TLS, and for which host."""

import re
import socket
from contextlib import suppress
from typing import Literal, NamedTuple

import trio

from hardknock_chaos.clock.clock import Clock
from hardknock_chaos.gateway.net.transfer import STREAM_ERRORS

_TLS = b"\x16\x03"
_REQUEST_LINE = re.compile(rb"[A-Z-]+ [/*]\S* HTTP/1\.[01]\r\n")
_PART_OF_ONE = re.compile(rb"[A-Z-]+(?: (?:[/*]\S*(?: [HTP/1.0]*\r?)?)?)?")
_HOST = re.compile(rb"\r\nhost:[ \t]*(?:\[([\w:.]+)\]|([\w.-]+))", re.IGNORECASE)
_SERVER_NAME, _PROTOCOLS = 0, 16
_MOST_READ = 2**16
_PAUSE, _MOST_PAUSES = 0.005, 100


class Opening(NamedTuple):
    """The start of a connection. TLS that rules out HTTP/1.1, as gRPC's does, is of the kind `other`."""

    kind: Literal["http", "https", "other"]
    host: str | None = None
    greeting: bytes = b""
    """What the server said, if it spoke first."""
    taken: bytes = b""
    """What had to be read from the client, since TLS cannot be peeked into."""


def opening_in(data: bytes) -> Opening | None:
    """None if more bytes are needed to tell."""
    if data.startswith(_TLS):
        return _hello(data[5:]) if len(data) >= 5 + int.from_bytes(data[3:5]) else None
    if _REQUEST_LINE.match(data):
        head, is_whole, _ = data.partition(b"\r\n\r\n")
        found = _HOST.search(head)
        return Opening("http", found and (found[1] or found[2]).decode().lower()) if is_whole else None
    return None if _PART_OF_ONE.fullmatch(data) else Opening("other")


def _hello(message: bytes) -> Opening:
    rest = message[38:]
    for width in (1, 2, 1):  # the session, the ciphers and the compression methods
        rest = rest[width + int.from_bytes(rest[:width]) :]
    rest, extensions = rest[2:], {}
    while rest:
        end = 4 + int.from_bytes(rest[2:4])
        extensions[int.from_bytes(rest[:2])], rest = rest[4:end], rest[end:]
    name = re.fullmatch(rb"[\w.-]+", extensions.get(_SERVER_NAME, b"")[5:])
    may_be_http = _PROTOCOLS not in extensions or b"http/1." in extensions[_PROTOCOLS]
    return Opening("https" if may_be_http else "other", name and name[0].decode().lower())


async def read_opening(
    clock: Clock, client: trio.abc.Stream, server: trio.abc.Stream | None = None
) -> Opening | None:
    """Wait for whichever end speaks first. None if one hangs up instead."""
    found: Opening | None = None
    taken = bytearray()
    greeting = b""

    async def hear_client() -> None:
        nonlocal found
        with suppress(OSError, *STREAM_ERRORS):
            found = await (
                _peek(clock, client) if isinstance(client, trio.SocketStream) else _take(client, taken)
            )
        either.cancel_scope.cancel()

    async def hear_server(server: trio.abc.Stream) -> None:
        nonlocal greeting
        with suppress(*STREAM_ERRORS):
            greeting = bytes(await server.receive_some())
        either.cancel_scope.cancel()

    async with trio.open_nursery() as either:
        either.start_soon(hear_client)
        if server:
            either.start_soon(hear_server, server)
    found = Opening("other", greeting=greeting) if greeting else found
    return found and found._replace(taken=bytes(taken))


async def _peek(clock: Clock, stream: trio.SocketStream) -> Opening | None:
    for _ in range(_MOST_PAUSES):
        if not (data := await stream.socket.recv(_MOST_READ, socket.MSG_PEEK)):
            return None
        if found := opening_in(data):
            return found
        await clock.sleep(_PAUSE)  # A socket that was peeked into stays readable.
    return Opening("http" if _REQUEST_LINE.match(data) else "other")


async def _take(stream: trio.abc.Stream, taken: bytearray) -> Opening | None:
    while len(taken) < _MOST_READ:
        if not (data := await stream.receive_some()):
            return None
        taken += data
        if found := opening_in(bytes(taken)):
            return found
    return Opening("other")


class Rewound(trio.abc.Stream):
    """A stream that first gives again what was taken from it."""

    def __init__(self, stream: trio.abc.Stream, taken: bytes) -> None:
        self._stream = stream
        self._taken = taken

    async def receive_some(self, max_bytes: int | None = None) -> bytes | bytearray:
        again = self._taken[:max_bytes]
        self._taken = self._taken[len(again) :]
        return again or await self._stream.receive_some(max_bytes)

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        await self._stream.send_all(data)

    async def wait_send_all_might_not_block(self) -> None:
        await self._stream.wait_send_all_might_not_block()

    async def aclose(self) -> None:
        await self._stream.aclose()
