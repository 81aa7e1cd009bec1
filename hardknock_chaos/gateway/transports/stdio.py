"""An MCP server on stdio. Requests go through the pipeline, and every other line passes as it is."""

import os
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import trio

from hardknock_chaos.common.endings import as_a_shell_reports
from hardknock_chaos.gateway.core.sink import Severed, Sink
from hardknock_chaos.gateway.injection.quirks import SLICE_PAUSE
from hardknock_chaos.gateway.net.transfer import HungUp
from hardknock_chaos.gateway.pipeline.admission import UNCHECKABLE
from hardknock_chaos.gateway.pipeline.pipeline import ServicePipeline
from hardknock_chaos.gateway.recovery.mcp_client import handshake
from hardknock_chaos.gateway.transports.outbox import LineSink, Outbox, Stderr
from hardknock_chaos.gateway.transports.shim_link import ShimLink
from hardknock_chaos.gateway.transports.stdio_server import ServerRun, StartServer, StartServerFrom
from hardknock_chaos.gateway.transports.stdio_shim import EXIT, STDERR, STDOUT
from hardknock_chaos.history import Closed, Noted
from hardknock_chaos.protocols import mcp
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.lines import LineSplitter, LineTooLong
from hardknock_chaos.protocols.messages import JsonObject, Request, dig, encode_json
from hardknock_chaos.protocols.recognise import MCP

# How long a server whose client is gone may take to save its state.
_EXIT_GRACE = 1.0


async def serve_shim(link: ShimLink, start_server: StartServerFrom, pipeline: ServicePipeline) -> None:
    folder = os.fsdecode(await link.receive())
    started_in = Path(folder) if folder.startswith("/") else None
    await StdioSession(link, partial(start_server, started_in), pipeline).run()


class StdioSession:
    """One run of the shim, and the server that was started for it. A reflex may restart the server."""

    def __init__(self, link: ShimLink, start_server: StartServer, pipeline: ServicePipeline) -> None:
        self._link = link
        self._start_server = start_server
        self._pipeline = pipeline
        self._to_agent = Outbox()
        self._run = self._new_run()
        self._in_flight: dict[trio.CancelScope, bytes] = {}
        self._unsent: set[trio.Event] = set()
        self._asked_of_agent: dict[bytes, trio.Event] = {}
        self._initialize: Request | None = None
        self._number = next(pipeline.server_numbers)
        self._was_asked = self._is_closed = False
        self._reviving = trio.StrictFIFOLock()
        self._changed = trio.Event()
        self._is_over = self._has_no_more_input = False

    async def run(self) -> None:
        with ExitStack() as self._listening:
            async with trio.open_nursery() as session:
                async with trio.open_nursery() as output:
                    pause = partial(self._pipeline.recorder.clock.sleep, SLICE_PAUSE)
                    output.start_soon(self._to_agent.drain, self._write, pause)
                    async with trio.open_nursery() as self._calls:
                        session.start_soon(self._read_agent, session.cancel_scope)
                        exit_code = await self._follow_servers()
                    self._note_closed()
                    self._to_agent.close()
                with suppress(HungUp):
                    await self._link.send(EXIT, bytes([as_a_shell_reports(exit_code)]))
                session.cancel_scope.cancel()

    async def _write(self, data: bytes) -> None:
        await self._link.send(STDERR if isinstance(data, Stderr) else STDOUT, data)

    def _new_run(self) -> ServerRun:
        return ServerRun(self._pipeline, self._to_agent, self._pass_on_stderr)

    async def _pass_on_stderr(self, data: bytes) -> None:
        with suppress(HungUp):
            await self._link.send(STDERR, data)

    async def _follow_servers(self) -> int:
        """Run the server, and each that a reflex starts in its place. Returns the last exit code."""
        while True:
            exit_code = await (run := self._run).serve(self._start_server)
            while self._run is run and self._in_flight and not self._is_over:
                self._changed = trio.Event()
                await self._changed.wait()
            if self._run is run:
                self._is_over = True
                return exit_code

    async def _revive(self, dead: ServerRun, failed: Request) -> bool:
        async with self._reviving:
            if self._run is dead and not (self._is_over or self._has_no_more_input):
                await dead.kill()
                if self._is_over:
                    return False
                self._run = self._new_run()
                self._changed.set()
                opening = None if self._initialize is failed else self._initialize
                if opening and await handshake(self._run.send_for_reflex, opening) is None:
                    await self._run.kill()
            return self._run is not dead

    async def _read_agent(self, session: trio.CancelScope) -> None:
        splitter = LineSplitter()
        try:
            while True:
                await self._run.input.room()
                data = await self._link.receive()
                for line in splitter.feed(data):
                    await self._from_agent(line)
                if not data:
                    for answered in self._asked_of_agent.values():
                        answered.set()
                    for sent in list(self._unsent):
                        await sent.wait()
                    self._end_input()
        except HungUp:
            pass
        except LineTooLong as error:
            text = f"The agent's session with {self._pipeline.service} was ended: {error}. Send less at once."
            self._pipeline.recorder.add(Noted(text=text, spoils="inconclusive", code="message_too_large"))
            self._to_agent.put(encode_json(mcp.error_message(None, mcp.INVALID_REQUEST, text)))
        self._end_input()
        for scope in self._in_flight:
            scope.cancel()
        await self._pipeline.recorder.clock.sleep(_EXIT_GRACE)
        session.cancel()

    def _note_closed(self) -> None:
        if self._pipeline.injecting and self._was_asked and not self._is_closed:
            self._is_closed = True
            self._pipeline.recorder.add(Closed(service=self._pipeline.service, server=self._number))

    def _end_input(self) -> None:
        self._note_closed()
        self._has_no_more_input = self._run.told_to_end = True
        self._run.input.close()

    async def _from_agent(self, line: bytes) -> None:
        request = Request(mcp.STDIO, "", (), line)
        message = request.json
        if self._reviving.locked():
            async with self._reviving:
                pass
        if self._is_over:
            return
        if self._pipeline.admission and MCP.hides_a_tool_call(request):
            self._to_agent.put(mcp.rpc_error(request, mcp.INVALID_REQUEST, UNCHECKABLE).body)
            return
        if mcp.is_request(message):
            self._listen_if_asked(request)
            await self._calls.start(self._handle, request)
            return
        if self._pipeline.injecting and (note := self._pipeline.unclassified.note_on_line(request)):
            self._pipeline.recorder.add(note)
        if message.get("method") == "notifications/cancelled":
            cancelled = encode_json(dig(message, "params", "requestId"))
            for scope, key in self._in_flight.items():
                if key == cancelled:
                    scope.cancel()
        if "method" not in message and (key := encode_json(message.get("id"))) in self._asked_of_agent:
            self._asked_of_agent.pop(key).set()
        self._run.input.put(line)

    def _notify(self, message: JsonObject) -> Callable[[], Awaitable[None]]:
        self._to_agent.put(encode_json(message))
        if self._has_no_more_input or not mcp.is_request(message):
            return trio.lowlevel.checkpoint
        return self._asked_of_agent.setdefault(encode_json(message["id"]), trio.Event()).wait

    def _listen_if_asked(self, request: Request) -> None:
        subscribes = mcp.listens_for_tool_changes(request)
        if subscribes or request.json["method"] == "initialize":
            notice = encode_json(mcp.tools_changed(request.json["id"] if subscribes else None))
            self._pipeline.tool_notices.listen(lambda: self._to_agent.put(notice), self._listening)

    async def _handle(self, request: Request, task_status: trio.TaskStatus[None]) -> None:
        """Handle a request. The server gets lines in the agent's order, unless a fault or reflex waits."""
        run, self._was_asked = self._run, True
        self._unsent.add(sent := trio.Event())

        async def ask(call: Call, sink: Sink) -> None:
            nonlocal run
            sent.set()
            await (run := self._run).ask(call, sink)

        async def revive() -> bool:
            nonlocal run
            has_revived = await self._revive(run, request)
            run = self._run
            return has_revived

        if request.json["method"] == "initialize":
            self._initialize = request
        with trio.CancelScope() as scope:
            self._in_flight[scope] = encode_json(request.json["id"])
            task_status.started()
            try:
                await self._pipeline.handle(
                    request,
                    MCP,
                    ask,
                    LineSink(self._to_agent),
                    revive=revive,
                    server=self._number,
                    notify=self._notify,
                )
            except Severed as severed:
                if severed.source != "gateway":  # the agent must learn that no answer will come
                    self._is_over = True
                    await self._run.kill()
                if severed.source == "fault":
                    for other in self._in_flight:  # a reply that is held back dies with its server
                        other.cancel()
            finally:
                sent.set()
                self._unsent.remove(sent)
                del self._in_flight[scope]
                self._changed.set()
