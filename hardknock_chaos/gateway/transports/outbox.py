"""Lines on their way to one end of a stdio session."""

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from hardknock_chaos.gateway.core.sink import Sink
from hardknock_chaos.gateway.net.transfer import STREAM_ERRORS, HungUp

_FULL_AT_BYTES = 2**20


class Outbox(Sink):
    """A queue of lines, in the order in which any task put them. As a sink, it takes each piece as a line."""

    def __init__(self) -> None:
        self._send, self._receive = trio.open_memory_channel[bytes](math.inf)
        self._held = 0
        self._shrank = trio.Event()

    def put(self, line: bytes) -> None:
        with suppress(trio.ClosedResourceError, trio.BrokenResourceError):
            self._send.send_nowait(line + b"\n")
            self._held += len(line) + 1

    async def send(self, piece: bytes) -> None:
        self.put(piece)

    async def room(self) -> None:
        """Wait until the queue is short. As with a pipe, a writer must wait for a slow reader."""
        while self._held > _FULL_AT_BYTES:
            await self._shrank.wait()

    def close(self) -> None:
        self._send.close()

    async def drain(self, write: Callable[[bytes], Awaitable[None]]) -> None:
        """Write lines until the queue is closed or the write fails. Later lines are dropped."""
        try:
            with self._receive, suppress(HungUp, *STREAM_ERRORS):
                async for line in self._receive:
                    await write(line)
                    self._shrink(len(line))
        finally:
            self._shrink(self._held)

    def _shrink(self, size: int) -> None:
        self._held -= size
        self._shrank.set()
        self._shrank = trio.Event()
