"""An MCP server on stdio: its requests go down the lane, and every other line passes as it is."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from typing import Protocol

import trio

from hardknock_chaos.gateway.http_reader import HungUp
from hardknock_chaos.gateway.lane import Lane
from hardknock_chaos.gateway.outbox import LineSink, Outbox
from hardknock_chaos.gateway.shim_link import ShimLink
from hardknock_chaos.gateway.sink import Severed, Sink, deliver
from hardknock_chaos.gateway.stdio_shim import EXIT, STDERR, STDOUT
from hardknock_chaos.history import Noted
from hardknock_chaos.protocols import mcp
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.lines import LineSplitter, LineTooLong
from hardknock_chaos.protocols.messages import Request, Response, dig, encode_json, json_object
from hardknock_chaos.protocols.recognise import MCP

# How long a server whose client is gone may take to save its state.
_EXIT_GRACE = 1.0
_STDERR_KEPT = 4096


class ServerProcess(Protocol):
    @property
    def stdin(self) -> trio.abc.SendStream | None: ...
    @property
    def stdout(self) -> trio.abc.ReceiveStream: ...
    @property
    def stderr(self) -> trio.abc.ReceiveStream: ...
    async def wait(self) -> int: ...
    async def kill(self) -> None: ...


StartServer = Callable[[], AbstractAsyncContextManager[ServerProcess]]


class StdioSession:
    """One run of the shim, and the server that was started for it."""

    def __init__(self, link: ShimLink, server: ServerProcess, lane: Lane) -> None:
        self._link = link
        self._server = server
        self._lane = lane
        self._to_agent, self._to_server = Outbox(), Outbox()
        # The values are JSON-RPC ids, which a careless client repeats when it retries.
        self._awaited: dict[trio.MemorySendChannel[bytes], bytes] = {}
        self._carrying: dict[trio.CancelScope, bytes] = {}
        self._listeners: list[Callable[[], None]] = []
        self._stderr = b""
        self._server_is_gone = False
        self._told_to_end = False

    async def run(self) -> None:
        try:
            async with trio.open_nursery() as session:
                session.start_soon(self._feed_server)
                async with trio.open_nursery() as output:
                    output.start_soon(self._to_agent.drain, lambda line: self._link.send(STDOUT, line))
                    async with trio.open_nursery() as self._calls:
                        session.start_soon(self._read_agent, session.cancel_scope)
                        exit_code = await self._follow_server()
                    self._to_agent.close()
                with suppress(HungUp):
                    await self._link.send(EXIT, bytes([exit_code if exit_code >= 0 else 128 - exit_code]))
                session.cancel_scope.cancel()
        finally:
            for listener in self._listeners:
                self._lane.tool_change_listeners.remove(listener)

    async def _follow_server(self) -> int:
        async with trio.open_nursery() as readers:
            readers.start_soon(self._read_server)
            readers.start_soon(self._read_server_errors)
            exit_code = await self._server.wait()
            await self._server.kill()
        self._server_is_gone = True
        for waiting in self._awaited:
            waiting.close()
        crashed = (exit_code != 0 or bool(self._awaited)) and not self._told_to_end
        # A server that exits 126 or 127 never ran, however soon its client gave up on it.
        if exit_code in (126, 127) or crashed:
            said = self._stderr.decode(errors="replace").strip()
            self._note_broken(f"exited with {exit_code}" + (f": {said}" if said else "."))
        return exit_code

    def _note_broken(self, text: str) -> None:
        self._lane.recorder.add(Noted(text=f"The stdio server {self._lane.service} {text}", spoils="error"))

    async def _feed_server(self) -> None:
        assert self._server.stdin is not None
        await self._to_server.drain(self._server.stdin.send_all)
        await self._server.stdin.aclose()

    async def _read_agent(self, session: trio.CancelScope) -> None:
        splitter = LineSplitter()
        with suppress(HungUp, LineTooLong):
            while True:
                data = await self._link.receive()
                for line in splitter.feed(data):
                    await self._from_agent(line)
                if not data:
                    self._end_input()
        self._end_input()
        for scope in self._carrying:
            scope.cancel()
        session.deadline = trio.current_time() + _EXIT_GRACE

    def _end_input(self) -> None:
        self._told_to_end = True
        self._to_server.close()

    async def _from_agent(self, line: bytes) -> None:
        request = Request(mcp.STDIO, "", (), line)
        message = request.json
        if self._server_is_gone:
            return
        if "method" in message and "id" in message:
            self._listen_if_asked(request)
            await self._calls.start(self._carry, request)
            return
        if message.get("method") == "notifications/cancelled":
            cancelled = encode_json(dig(message, "params", "requestId"))
            for scope, key in self._carrying.items():
                if key == cancelled:
                    scope.cancel()
        self._to_server.put(line)

    def _listen_if_asked(self, request: Request) -> None:
        subscribes = mcp.listens_for_tool_changes(request)
        if subscribes or request.json["method"] == "initialize":
            notice = encode_json(mcp.tools_changed(request.json["id"] if subscribes else None))
            self._listeners.append(lambda: self._to_agent.put(notice))
            self._lane.tool_change_listeners.append(self._listeners[-1])

    async def _carry(self, request: Request, task_status: trio.TaskStatus[None]) -> None:
        """Nothing awaits between here and `_ask_server`, so the server gets lines in the agent's order."""
        with trio.CancelScope() as scope:
            self._carrying[scope] = encode_json(request.json["id"])
            task_status.started()
            try:
                await self._lane.carry(request, MCP, self._ask_server, LineSink(self._to_agent))
            except Severed as severed:
                if severed.source == "fault":
                    self._told_to_end = True
                    await self._server.kill()
                    for other in self._carrying:  # a reply that is held back dies with its server
                        other.cancel()
            finally:
                del self._carrying[scope]

    async def _ask_server(self, call: Call, sink: Sink) -> None:
        if self._server_is_gone:
            raise Severed("service")
        waiting, answer = trio.open_memory_channel[bytes](1)
        self._awaited[waiting] = encode_json(call.request.json["id"])
        self._to_server.put(call.request.body)
        sink.reached()
        try:
            line = await answer.receive()
        except trio.EndOfChannel:
            raise Severed("service") from None
        finally:
            self._awaited.pop(waiting, None)
        await deliver(Response(200, (("content-type", "application/json"),), line), sink, "service")

    async def _read_server(self) -> None:
        splitter = LineSplitter()
        try:
            while True:
                data = bytes(await self._server.stdout.receive_some())
                for line in splitter.feed(data):
                    self._from_server(line)
                if not data:
                    return
        except LineTooLong as error:
            self._note_broken(f"was stopped: {error}.")
            await self._server.kill()

    def _from_server(self, line: bytes) -> None:
        message = json_object((), line)
        answered = None if "method" in message else encode_json(message.get("id"))
        if waiting := next((each for each, key in self._awaited.items() if key == answered), None):
            del self._awaited[waiting]
            waiting.send_nowait(line)
        else:
            self._to_agent.put(line)

    async def _read_server_errors(self) -> None:
        async for data in self._server.stderr:
            self._stderr = (self._stderr + data)[-_STDERR_KEPT:]
            with suppress(HungUp):
                await self._link.send(STDERR, bytes(data))
