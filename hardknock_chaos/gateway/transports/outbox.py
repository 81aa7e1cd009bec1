"""Lines on their way to one end of a stdio session."""

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from hardknock_chaos.gateway.core.sink import Head, Sink
from hardknock_chaos.gateway.net.transfer import STREAM_ERRORS, HungUp

_FULL_AT_BYTES = 2**20


class Stderr(bytes):
    """What is to go to stderr, before any later line goes to stdout."""


class Outbox:
    """A queue of lines, in the order in which any task put them."""

    def __init__(self) -> None:
        self._send, self._receive = trio.open_memory_channel[tuple[bytes, ...]](math.inf)
        self._held = 0
        self._shrank = trio.Event()

    def put(self, *pieces: bytes) -> None:
        """Add one line. If it has several pieces, each is written by itself."""
        with suppress(trio.ClosedResourceError, trio.BrokenResourceError):
            if not isinstance(pieces[-1], Stderr):
                pieces = (*pieces[:-1], pieces[-1] + b"\n")
            self._send.send_nowait(pieces)
            self._held += sum(map(len, pieces))

    async def room(self) -> None:
        """Wait until the queue is short. As with a pipe, a writer must wait for a slow reader."""
        while self._held > _FULL_AT_BYTES:
            await self._shrank.wait()

    def close(self) -> None:
        self._send.close()

    async def drain(
        self,
        write: Callable[[bytes], Awaitable[None]],
        pause: Callable[[], Awaitable[None]] = trio.lowlevel.checkpoint,
    ) -> None:
        """Write lines until the queue is closed or the write fails. Later lines are dropped."""
        try:
            with self._receive, suppress(HungUp, *STREAM_ERRORS):
                async for pieces in self._receive:
                    for number, piece in enumerate(pieces):
                        if number:
                            await pause()
                        await write(piece)
                        self._shrink(len(piece))
        finally:
            self._shrink(self._held)

    def _shrink(self, size: int) -> None:
        self._held -= size
        self._shrank.set()
        self._shrank = trio.Event()


class LineSink(Sink):
    """A sink that puts one reply into an outbox. Each piece is a line, unless the reply is sliced."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._slices: list[bytes] | None = None

    async def start(self, head: Head) -> None:
        self._slices = [] if head.is_sliced else None
        if head.stderr:
            self._outbox.put(Stderr(head.stderr))

    async def send(self, piece: bytes) -> None:
        if self._slices is None:
            self._outbox.put(piece)
        else:
            self._slices.append(piece)

    async def finish(self) -> None:
        if self._slices:
            self._outbox.put(*self._slices)
