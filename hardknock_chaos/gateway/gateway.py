"""One trial's gateway: a loopback port for each service."""

import secrets
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import trio

from hardknock_chaos.gateway import stdio_shim
from hardknock_chaos.gateway.http_reader import HungUp
from hardknock_chaos.gateway.http_server import serve_http
from hardknock_chaos.gateway.lane import Lane, LaneSettings
from hardknock_chaos.gateway.recorder import Recorder
from hardknock_chaos.gateway.scripted import ScriptedModel
from hardknock_chaos.gateway.shim_link import ShimLink, write_launcher
from hardknock_chaos.gateway.sink import Origin, Sink
from hardknock_chaos.gateway.stdio import StartServer, StdioSession
from hardknock_chaos.gateway.upstream import Upstream
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.model import Turn
from hardknock_chaos.protocols.recognise import recognise

LOOPBACK = "127.0.0.1"
_DRAIN_LIMIT = 1.5

Serve = Callable[[trio.SocketStream], Awaitable[None]]


class Gateway:
    """Its tasks live in `nursery` and its sockets on `cleanup`, both of which belong to the trial."""

    def __init__(self, recorder: Recorder, nursery: trio.Nursery, cleanup: AsyncExitStack) -> None:
        self.recorder = recorder
        self._nursery = nursery
        self._cleanup = cleanup
        self._lanes: list[Lane] = []
        self._ending_with_agent: list[trio.Event] = []

    def add_upstream(self, lane: LaneSettings, url: str, protocol: str | None, *, is_ours: bool) -> int:
        upstream = Upstream(lane.service, url, is_ours=is_ours)
        self._cleanup.push_async_callback(upstream.aclose)
        return self._add_http(lane, upstream, protocol)

    def add_script(self, lane: LaneSettings, script: Sequence[Turn], protocol: str | None) -> int:
        return self._add_http(lane, ScriptedModel(script), protocol)

    def add_stdio(self, settings: LaneSettings, start_server: StartServer, executable: Path) -> None:
        """Writes `executable`, which the agent runs as the server."""
        lane, token = self._add_lane(settings), secrets.token_hex(16)

        async def serve(stream: trio.SocketStream) -> None:
            self._ending_with_agent.append(ended := trio.Event())
            try:
                if await (link := ShimLink(stream)).presents(token):
                    async with start_server() as server:
                        await StdioSession(link, server, lane).run()
            finally:
                ended.set()

        write_launcher(executable, Path(stdio_shim.__file__), [str(self._listen(serve)), token])

    def arm(self) -> None:
        """The agent starts now."""
        self.recorder.start_clock()
        for lane in self._lanes:
            lane.armed = True

    async def disarm(self) -> None:
        """The agent is dead. From here on, requests meet no faults and are not recorded."""
        with trio.move_on_after(_DRAIN_LIMIT):
            for ended in self._ending_with_agent:
                await ended.wait()
        for lane in self._lanes:
            await lane.disarm()

    def _add_lane(self, settings: LaneSettings) -> Lane:
        self._lanes.append(Lane(settings, self.recorder))
        return self._lanes[-1]

    def _add_http(self, settings: LaneSettings, origin: Origin, protocol: str | None) -> int:
        lane = self._add_lane(settings)

        async def handle(request: Request, sink: Sink) -> None:
            await lane.carry(request, recognise(request, protocol), origin, sink)

        return self._listen(lambda stream: serve_http(stream, handle))

    def _listen(self, serve: Serve) -> int:
        listening = self._cleanup.enter_context(socket.create_server((LOOPBACK, 0), backlog=1024))

        async def serve_quietly(stream: trio.SocketStream) -> None:
            with suppress(HungUp):
                await serve(stream)

        listener = trio.SocketListener(trio.socket.from_stdlib_socket(listening))
        self._nursery.start_soon(trio.serve_listeners, serve_quietly, [listener])
        port: int = listening.getsockname()[1]
        return port
