"""Lines on their way to one end of a stdio session."""

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from hardknock_chaos.gateway.http_reader import STREAM_ERRORS, HungUp
from hardknock_chaos.gateway.sink import Sink


class Outbox:
    """Lines in the order in which they were put, whichever task put them."""

    def __init__(self) -> None:
        self._send, self._receive = trio.open_memory_channel[bytes](math.inf)

    def put(self, line: bytes) -> None:
        with suppress(trio.ClosedResourceError):
            self._send.send_nowait(line + b"\n")

    def close(self) -> None:
        self._send.close()

    async def drain(self, write: Callable[[bytes], Awaitable[None]]) -> None:
        with suppress(HungUp, *STREAM_ERRORS):
            async for line in self._receive:
                await write(line)


class LineSink(Sink):
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox

    async def send(self, piece: bytes) -> None:
        self._outbox.put(piece)
