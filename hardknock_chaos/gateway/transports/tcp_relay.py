"""The bytes of one TCP connection.

    agent <-> gateway <-> Toxiproxy <-> gateway <-> service

With the gateway on both sides, each piece is seen before a toxic meets it, and a close that a toxic made
is never mistaken for the service's own.
"""

import math
import socket
import struct
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

import trio

from hardknock_chaos.errors import HarnessError
from hardknock_chaos.faults.network import Direction, Toxic
from hardknock_chaos.gateway.net.transfer import STREAM_ERRORS

_BACKLOG_BYTES = 2**18
"""While more than this waits for a slow reader, the sender is not read."""


def reset(stream: trio.SocketStream) -> None:
    with suppress(OSError):
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    stream.socket.close()


@dataclass
class Flow:
    """One direction: from `source` into Toxiproxy by `inlet`, and out by `outlet` to `destination`."""

    direction: Direction
    source: trio.SocketStream
    inlet: trio.SocketStream
    outlet: trio.SocketStream
    destination: trio.SocketStream
    sent: int = 0
    received: int = 0
    """Back from Toxiproxy."""
    delivered: int = 0
    source_ended: bool = False
    source_broke: bool = False
    outlet_ended: bool = False
    is_over: bool = False
    progress: trio.Event = field(default_factory=trio.Event)
    preparing: trio.Lock = field(default_factory=trio.Lock)

    def note_progress(self) -> None:
        self.progress.set()
        self.progress = trio.Event()

    async def until_toxiproxy_is_empty(self) -> None:
        while self.received < self.sent and not self.outlet_ended:
            await self.progress.wait()


class TcpRelay:
    """The two flows of a connection. `prepare` runs before each piece, and with size 0 before the end."""

    def __init__(self, up: Flow, down: Flow, prepare: Callable[[Flow, int], Awaitable[None]]) -> None:
        self.up, self.down = up, down
        self.fired: list[Toxic] = []
        self._prepare = prepare
        self._scope = trio.CancelScope()

    async def run(self) -> None:
        with self._scope:
            async with trio.open_nursery() as nursery:
                for flow in (self.up, self.down):
                    nursery.start_soon(self._feed, flow)
                    into_backlog, backlog = trio.open_memory_channel[bytes](math.inf)
                    nursery.start_soon(_collect, flow, into_backlog)
                    nursery.start_soon(self._drain, flow, backlog)

    def abort(self) -> None:
        self._scope.cancel()
        reset(self.up.source)
        reset(self.down.source)

    async def _feed(self, flow: Flow) -> None:
        with suppress(*STREAM_ERRORS):  # Toxiproxy has closed, which `_drain` deals with
            is_timing_out = False
            while data := await self._receive(flow):
                async with flow.preparing:
                    await self._prepare(flow, len(data))
                flow.sent += len(data)
                if not is_timing_out:  # Toxiproxy would drop it too, but start its timer again.
                    await flow.inlet.send_all(data)
                is_timing_out = any(
                    (each.type, each.stream) == ("timeout", flow.direction) for each in self.fired
                )
                while flow.received - flow.delivered > _BACKLOG_BYTES:
                    await flow.progress.wait()
            flow.source_ended = True
            async with flow.preparing:
                await self._prepare(flow, 0)
            if any(_closes(toxic) and toxic.stream == flow.direction for toxic in self.fired):
                await flow.inlet.send_eof()
                return
            # Toxiproxy would turn a half-close into a whole one and lose the answer, so it goes around.
            while flow.delivered < flow.sent:
                await flow.progress.wait()
            await self._end(flow)

    async def _receive(self, flow: Flow) -> bytes:
        try:
            return bytes(await flow.source.receive_some())
        except STREAM_ERRORS:
            flow.source_broke = not self._scope.cancel_called
            return b""

    async def _drain(self, flow: Flow, backlog: trio.MemoryReceiveChannel[bytes]) -> None:
        async for data in backlog:
            try:
                await flow.destination.send_all(data)
            except STREAM_ERRORS:
                self.abort()
                return
            flow.delivered += len(data)
            flow.note_progress()
        # A toxic can close the connection before Toxiproxy has answered that it was added.
        async with self.up.preparing, self.down.preparing:
            if not any(map(_closes, self.fired)):
                raise HarnessError("Toxiproxy dropped a connection that no toxic was to close.")
        # Toxiproxy sends a reset only if the toxic was there before the connection.
        if any(toxic.type == "reset_peer" for toxic in self.fired):
            self.abort()
        await self._end(flow)

    async def _end(self, flow: Flow) -> None:
        if flow.source_broke:
            self.abort()
        with suppress(*STREAM_ERRORS, trio.BusyResourceError):  # Both its source and a toxic may end it.
            await flow.destination.send_eof()
        flow.is_over = True
        if self.up.is_over and self.down.is_over:
            self._scope.cancel()


async def _collect(flow: Flow, backlog: trio.MemorySendChannel[bytes]) -> None:
    """Take what Toxiproxy sends at once. When a toxic is lifted, it drops data that has to wait for 5 s."""
    with backlog, suppress(*STREAM_ERRORS):
        async for data in flow.outlet:
            backlog.send_nowait(bytes(data))
            flow.received += len(data)
            flow.note_progress()
    flow.outlet_ended = True
    flow.note_progress()


def _closes(toxic: Toxic) -> bool:
    return toxic.breaks or toxic.type == "slow_close"
