"""The gateway's end of one run of a stdio server."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import trio

from hardknock_chaos.gateway.core.sink import Head, Severed, Sink, deliver
from hardknock_chaos.gateway.pipeline.pipeline import ServicePipeline
from hardknock_chaos.gateway.transports.outbox import Outbox
from hardknock_chaos.history import Noted
from hardknock_chaos.processes.client import Process
from hardknock_chaos.processes.sandbox.bubblewrap import SandboxedProcess
from hardknock_chaos.protocols import mcp
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.lines import LineSplitter, LineTooLong
from hardknock_chaos.protocols.messages import JsonObject, Request, Response, encode_json, json_object
from hardknock_chaos.protocols.recognise import MCP

_STDERR_KEPT = 4096


ServerProcess = Process | SandboxedProcess
StartServer = Callable[[], AbstractAsyncContextManager[ServerProcess | None]]
StartServerFrom = Callable[[Path | None], AbstractAsyncContextManager[ServerProcess | None]]
"""Starts a server, given the working folder of the client that asks for it, if there is one.
For a server that is replayed it starts nothing, and gives None."""


@dataclass(eq=False)
class _Awaited:
    """A request that the server has not answered yet."""

    id: bytes
    """Its JSON-RPC id, which a careless client repeats when it retries."""
    call: Call
    line: bytes | None = None
    """The answer. It stays None if the server ends first."""
    settled: trio.Event = field(default_factory=trio.Event)
    taken: trio.Event = field(default_factory=trio.Event)


class ServerRun:
    """One run of a stdio server. Lines queue until it starts. `to_client` gets what answers no request."""

    def __init__(
        self,
        pipeline: ServicePipeline,
        to_client: Outbox | None = None,
        on_stderr: Callable[[bytes], Awaitable[None]] | None = None,
    ) -> None:
        self.input = Outbox()
        self.is_gone = self.told_to_end = False
        self._pipeline = pipeline
        self._to_client = to_client
        self._on_stderr = on_stderr
        self._server: ServerProcess | None = None
        self._awaited: list[_Awaited] = []
        self._stderr = b""
        self._last_answered: Call | None = None
        self._standing_in = trio.CancelScope()

    async def serve(self, start_server: StartServer) -> int:
        """Run the server until it ends, and give its exit code."""
        async with start_server() as server, trio.open_nursery() as feeding:
            if server is None:
                return await self._stand_in()
            self._server = server
            if self.is_gone:
                await server.kill()
            feeding.start_soon(self._feed, server)
            async with trio.open_nursery() as readers:
                readers.start_soon(self._read, server)
                readers.start_soon(self._read_errors, server)
                exit_code = await server.wait()
                await server.kill()
            self._note_end(exit_code)
            feeding.cancel_scope.cancel()
        return exit_code

    async def _stand_in(self) -> int:
        """Take the place of a replayed server: read all, answer nothing, and end with the input."""
        with self._standing_in:
            await self.input.drain(lambda line: trio.lowlevel.checkpoint())
        self._note_end(0)
        return 0

    async def kill(self) -> None:
        self.told_to_end |= not self.is_gone
        self.is_gone = True
        self._standing_in.cancel()
        if self._server:
            await self._server.kill()

    async def ask(self, call: Call, sink: Sink) -> None:
        if self.is_gone:
            raise Severed("service")
        self._awaited.append(awaited := _Awaited(encode_json(call.request.json["id"]), call))
        self.input.put(call.request.body)
        sink.reached()
        try:
            await awaited.settled.wait()
        finally:
            awaited.taken.set()
            if awaited in self._awaited:
                self._awaited.remove(awaited)
        if awaited.line is None:
            raise Severed("service")
        await deliver(Response(200, (("content-type", "application/json"),), awaited.line), sink, "service")

    async def send_for_reflex(self, request: Request, sink: Sink) -> None:
        """Send a message of a reflex's own."""
        if not mcp.is_request(request.json):
            self.input.put(request.body)
            await sink.start(Head(202, (), 0))
            return
        try:
            await self._pipeline.handle(request, MCP, self.ask, sink, by_reflex=True)
        except Severed:
            await self.kill()
            raise

    def _note_end(self, exit_code: int) -> None:
        self.is_gone, self._server = True, None
        for awaited in self._awaited:
            awaited.settled.set()
        crashed = (exit_code != 0 or bool(self._awaited)) and not self.told_to_end
        # A server that exits 126 or 127 never ran, however soon its client gave up on it.
        if exit_code in (126, 127) or crashed:
            said = self._stderr.decode(errors="replace").strip()
            self._note_broken(f"exited with {exit_code}" + (f": {said}" if said else "."))

    def _note_broken(self, text: str) -> None:
        text = f"The stdio server {self._pipeline.service} {text}"
        self._pipeline.recorder.add(Noted(text=text, spoils="error", code="service_failed"))

    async def _feed(self, server: ServerProcess) -> None:
        assert server.stdin is not None
        await self.input.drain(server.stdin.send_all)
        await server.stdin.aclose()

    async def _read(self, server: ServerProcess) -> None:
        splitter = LineSplitter()
        try:
            while True:
                if self._to_client:
                    await self._to_client.room()
                data = bytes(await server.stdout.receive_some())
                for line in splitter.feed(data):
                    await self._take(line)
                if not data:
                    return
        except LineTooLong as error:
            self._note_broken(f"was stopped: {error}.")
            await server.kill()

    async def _take(self, line: bytes) -> None:
        message = json_object((), line)
        answered = None if "method" in message else encode_json(message.get("id"))
        if awaited := next((each for each in self._awaited if each.id == answered), None):
            self._awaited.remove(awaited)
            awaited.line, self._last_answered = line, awaited.call
            awaited.settled.set()
            # The next line must not overtake this one, which goes on at once unless a fault holds it.
            await awaited.taken.wait()
        elif self._to_client:
            self._to_client.put(line)
            if "method" in message and (call := self._cause_of(message)) and call.on_notice:
                call.on_notice(message)

    def _cause_of(self, notice: JsonObject) -> Call | None:
        """The call that a message of the server's own most likely belongs to."""
        calls = [each.call for each in reversed(self._awaited)]
        named = (call for call in calls if mcp.names(notice, call.request))
        working = (call for call in calls if not MCP.is_subscription(call.request))
        return next(chain(named, working), self._last_answered)

    async def _read_errors(self, server: ServerProcess) -> None:
        async for data in server.stderr:
            self._stderr = (self._stderr + data)[-_STDERR_KEPT:]
            if self._on_stderr:
                await self._on_stderr(bytes(data))


class StandbyServer:
    """A stdio server that serves as a fallback. Each handshake that finds it dead starts it."""

    def __init__(self, pipeline: ServicePipeline, start_server: StartServer, nursery: trio.Nursery) -> None:
        self._pipeline = pipeline
        self._start_server = start_server
        self._nursery = nursery
        self._run: ServerRun | None = None

    async def __call__(self, request: Request, sink: Sink) -> None:
        opens = request.json.get("method") == "initialize" or mcp.is_stateless(request)
        if self._run is None or (self._run.is_gone and opens):
            self._run = ServerRun(self._pipeline)
            self._nursery.start_soon(self._run.serve, self._start_server)
        await self._run.send_for_reflex(request, sink)
