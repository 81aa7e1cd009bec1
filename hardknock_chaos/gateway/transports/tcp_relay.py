"""The bytes of one TCP connection.

    agent <-> gateway <-> Toxiproxy <-> gateway <-> service

With the gateway on both sides, each piece is seen before a toxic meets it, and a close that a toxic made
is never mistaken for the service's own.
"""

import socket
import struct
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

import trio

from hardknock_chaos.errors import HarnessError
from hardknock_chaos.faults.network import Direction, Toxic
from hardknock_chaos.gateway.net.transfer import STREAM_ERRORS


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
    delivered: int = 0
    source_ended: bool = False
    source_broke: bool = False
    is_over: bool = False
    progress: trio.Event = field(default_factory=trio.Event)
    preparing: trio.Lock = field(default_factory=trio.Lock)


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
                    nursery.start_soon(self._drain, flow)

    def abort(self) -> None:
        self._scope.cancel()
        reset(self.up.source)
        reset(self.down.source)

    async def _feed(self, flow: Flow) -> None:
        with suppress(*STREAM_ERRORS):  # Toxiproxy has closed, which `_drain` deals with
            while data := await self._receive(flow):
                async with flow.preparing:
                    await self._prepare(flow, len(data))
                flow.sent += len(data)
                await flow.inlet.send_all(data)
            flow.source_ended = True
            async with flow.preparing:
                await self._prepare(flow, 0)
            if any(_closes(toxic) and toxic.stream == flow.direction for toxic in self.fired):
                await flow.inlet.send_eof()
                return
            # Toxiproxy would turn a half-close into a whole one and lose the answer, so it goes around.
            while flow.delivered < flow.sent:
                flow.progress = trio.Event()
                await flow.progress.wait()
            await self._end(flow)

    async def _receive(self, flow: Flow) -> bytes:
        try:
            return bytes(await flow.source.receive_some())
        except STREAM_ERRORS:
            flow.source_broke = not self._scope.cancel_called
            return b""

    async def _drain(self, flow: Flow) -> None:
        with suppress(*STREAM_ERRORS):
            async for data in flow.outlet:
                try:
                    await flow.destination.send_all(data)
                except STREAM_ERRORS:
                    self.abort()
                    return
                flow.delivered += len(data)
                flow.progress.set()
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


def _closes(toxic: Toxic) -> bool:
    return toxic.breaks or toxic.type == "slow_close"
