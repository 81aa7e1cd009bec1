"""One trial's gateway: a loopback port for each service."""

import secrets
import socket
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import trio

from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.gateway.backends.error_bodies import ErrorBodies
from hardknock_chaos.gateway.backends.mcp_sse import UpstreamWithSse
from hardknock_chaos.gateway.backends.timing import LiveTiming, UpstreamTiming
from hardknock_chaos.gateway.backends.unheard import UnheardReplies
from hardknock_chaos.gateway.backends.upstream import Upstream
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.sink import Backend, Handler, Sink, deliver
from hardknock_chaos.gateway.net.transfer import HungUp, request_timestamps
from hardknock_chaos.gateway.pipeline.pipeline import PipelineSettings, ServicePipeline
from hardknock_chaos.gateway.transports import stdio_shim
from hardknock_chaos.gateway.transports.http_server import UnreadRequests, serve_http
from hardknock_chaos.gateway.transports.mcp_sse import SseStreams
from hardknock_chaos.gateway.transports.shim_link import ShimLink, write_launcher
from hardknock_chaos.gateway.transports.stdio import serve_shim
from hardknock_chaos.gateway.transports.stdio_server import StandbyServer, StartServerFrom
from hardknock_chaos.gateway.transports.tcp import TcpService
from hardknock_chaos.history import Noted
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.mcp_sse import may_open_a_stream
from hardknock_chaos.protocols.messages import Request, Response, header
from hardknock_chaos.protocols.models.clouds import as_meant
from hardknock_chaos.protocols.recognise import HTTP, MCP, recognise

_DRAIN_LIMIT = 1.5
# Clients that try WebSocket first fall back to plain requests at once on 426, and only slowly on 404.
_NO_WEBSOCKET = Response(
    426, (("content-type", "text/plain"),), b"WebSocket is not available here; use HTTP.\n"
)

Serve = Callable[[trio.SocketStream], Awaitable[None]]


class Gateway:
    """The ports and pipelines of one trial's services. The trial owns the `nursery` and `cleanup`.

    Plain HTTP goes to the host's HTTP_PROXY only with `uses_http_proxy`, when the agent has that variable."""

    def __init__(
        self,
        recorder: Recorder,
        nursery: trio.Nursery,
        cleanup: AsyncExitStack,
        *,
        uses_http_proxy: bool = False,
    ) -> None:
        self.recorder = recorder
        self.ports: dict[int, Serve] = {}
        self.sandbox_ports: dict[int, Serve] = {}
        self.refusers: dict[int, Callable[[], bool]] = {}
        """By port, the function that says whether a fault refuses the connection that is being tried."""
        self.error_bodies = ErrorBodies(nursery)
        self.unheard = UnheardReplies(nursery)
        self.is_injecting = False
        self._uses_http_proxy = uses_http_proxy
        self._nursery = nursery
        self._cleanup = cleanup
        self._services: list[ServicePipeline | TcpService] = []
        self._unread = UnreadRequests()
        self._has_faults = False
        self._ending_with_agent: set[trio.Event] = set()

    def add_stdio(
        self,
        settings: PipelineSettings,
        start_server: StartServerFrom,
        executable: Path,
        env: Mapping[str, str],
    ) -> Handler:
        """Write `executable`, which the agent runs as the server, and which sets `env` for itself.

        Returns the handler for fallbacks."""
        pipeline = self.add_pipeline(settings)
        arguments = self.listen_for_shim(
            lambda link: serve_shim(link, start_server, pipeline), ends_with_agent=True
        )
        write_launcher(executable, Path(stdio_shim.__file__), arguments, env=env)
        return StandbyServer(pipeline, lambda: start_server(None), self._nursery)

    def add_pipeline(self, settings: PipelineSettings) -> ServicePipeline:
        self._has_faults |= bool(settings.schedules)
        self._services.append(pipeline := ServicePipeline(settings, self.recorder))
        if self.is_injecting:
            pipeline.start_injecting()
        return pipeline

    def listen_tcp(self, service: TcpService) -> int:
        self._services.append(service)
        return self.listen(service.serve)

    def upstream(self, service: str, url: str, *, is_ours: bool, is_live: bool) -> Upstream:
        """A live service is one that runs outside the trial."""
        clock = self.recorder.clock
        timing = LiveTiming(clock, service) if is_live else UpstreamTiming(clock)
        upstream = UpstreamWithSse(
            self._nursery,
            service,
            url,
            timing,
            self.error_bodies,
            is_ours=is_ours,
            uses_http_proxy=self._uses_http_proxy,
        )
        self._cleanup.push_async_callback(upstream.aclose)
        return upstream

    def start_injecting(self) -> None:
        """Turn on faults and the history, as the agent starts."""
        self.recorder.start_clock()
        self.is_injecting = True
        for service in self._services:
            service.start_injecting()
        if self._has_faults:
            for listening in self._unread.listeners:
                request_timestamps(listening)

    async def stop_injecting(self) -> None:
        """Turn off faults and the history, once the last requests of the dead agent have been read."""
        with trio.move_on_after(_DRAIN_LIMIT):  # noqa: TID251 - the agent has ended
            await self._unread.drain()
            for ended in list(self._ending_with_agent):
                await ended.wait()
        if self._unread.is_any_left:
            text = "A request was still arriving after the agent had ended, so `forbid` could not see it."
            self.recorder.add(Noted(text=text, spoils="inconclusive", code="unseen_call"))
        self.is_injecting = False
        for service in self._services:
            await service.stop_injecting()
        await self.error_bodies.wait()

    def listen_http(
        self, handle: Handler, *, fault_free: bool = False, refuser: Callable[[], bool] | None = None
    ) -> int:
        port = self.listen(lambda stream: self.serve_http(stream, handle), fault_free=fault_free)
        if refuser:
            self.refusers[port] = refuser
        return port

    def refuses(self, port: int) -> bool:
        return port in self.refusers and self.refusers[port]()

    async def serve_http(self, stream: trio.abc.Stream, handle: Handler) -> None:
        await serve_http(stream, handle, self._unread.readers, self.recorder.clock)

    def listen_for_shim(
        self, serve: Callable[[ShimLink], Awaitable[None]], *, ends_with_agent: bool = False
    ) -> list[str]:
        """Open a port for a shim. Returns the shim's first arguments: the port, and a token to present."""
        token = secrets.token_hex(16)

        async def admit(stream: trio.SocketStream) -> None:
            if await (link := ShimLink(stream)).presents(token):
                await serve(link)

        return [str(self.listen(admit, ends_with_agent=ends_with_agent)), token]

    def listen(
        self,
        serve: Serve,
        *,
        in_sandbox: Serve | None = None,
        fault_free: bool = False,
        ends_with_agent: bool = False,
    ) -> int:
        """Open a port. A sandbox has it too, unless it is `fault_free`, and there `in_sandbox` may serve it.

        With `ends_with_agent`, `stop_injecting` waits a moment for its connections."""
        listening = self._cleanup.enter_context(socket.create_server((LOOPBACK, 0), backlog=1024))

        async def serve_quietly(stream: trio.SocketStream) -> None:
            ended = trio.Event()
            if ends_with_agent:
                self._ending_with_agent.add(ended)
            try:
                with suppress(HungUp):
                    await serve(stream)
            finally:
                ended.set()
                self._ending_with_agent.discard(ended)

        port: int = listening.getsockname()[1]
        self.ports[port] = serve_quietly
        if not fault_free:
            self.sandbox_ports[port] = in_sandbox or serve_quietly
        self._accept(listening, serve_quietly)
        return port

    def listens_on(self, port: int, *, for_sandbox: bool) -> bool:
        """A sandbox may reach neither a fault-free port nor the host's proxy, which passes anything on."""
        return port in self.ports and (not for_sandbox or self.sandbox_ports.get(port) is self.ports[port])

    def accept_on(self, listening: socket.socket) -> None:
        """Take over a socket that was bound in a sandbox, and serve it as the port of the same number."""
        self._cleanup.enter_context(listening)
        self._accept(listening, self.sandbox_ports[listening.getsockname()[1]])

    def _accept(self, listening: socket.socket, serve: Serve) -> None:
        async def serve_known(stream: trio.SocketStream) -> None:
            self.recorder.clock.connections.add(stream.socket)
            await serve(stream)

        self._unread.listeners.append(listening)
        listener = trio.SocketListener(trio.socket.from_stdlib_socket(listening))
        self._nursery.start_soon(trio.serve_listeners, serve_known, [listener])


async def _decline_websocket(call: Call, sink: Sink) -> None:
    await deliver(_NO_WEBSOCKET, sink, "service")


def token_handler(pipeline: ServicePipeline, backend: Backend) -> Handler:
    """The handler of a service's token endpoint, where only a fault that asks for it strikes."""
    return lambda request, sink: pipeline.handle(request, HTTP, backend, sink, endpoint="token")


def handler(
    pipeline: ServicePipeline,
    backend: Backend,
    protocol: str | None,
    *,
    by_reflex: bool = False,
    passes_websocket: bool = False,
) -> Handler:
    """The handler that passes a service's HTTP requests to its pipeline."""

    async def to_pipeline(request: Request, sink: Sink) -> None:
        await pipeline.handle(request, recognise(request, protocol), backend, sink, by_reflex=by_reflex)

    streams = SseStreams(to_pipeline)

    async def handle(request: Request, sink: Sink) -> None:
        if not passes_websocket and header(request.headers, "upgrade"):
            await pipeline.handle(request, HTTP, _decline_websocket, sink, endpoint="websocket")
        elif post := streams.handler_for(request):
            await post(request, sink)
        elif may_open_a_stream(request) and recognise(request, protocol) is MCP:
            await streams.open(request, sink)
        else:
            await to_pipeline(as_meant(request), sink)

    return handle
