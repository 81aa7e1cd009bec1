"""The gateway's side of a command-line tool."""

import os

from hardknock_chaos.gateway.core.sink import Head, Severed, Sink, deliver
from hardknock_chaos.gateway.injection.performers import is_struck
from hardknock_chaos.gateway.net.transfer import alongside
from hardknock_chaos.gateway.pipeline.pipeline import ServicePipeline
from hardknock_chaos.gateway.transports.program_shim import BECOME, DISCARD, FAIL, QUERY, RELEASE, WATCH
from hardknock_chaos.gateway.transports.shim_link import ShimLink
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Response
from hardknock_chaos.protocols.program import PROGRAM, invocation
from hardknock_chaos.protocols.subcommands import alias_query

_KILLED = 137


class ProgramRun(Sink):
    """One run of a program. The shim runs it, and the pipeline decides what the agent gets of that."""

    def __init__(self, program: str, link: ShimLink, pipeline: ServicePipeline) -> None:
        self._program = program
        self._link = link
        self._pipeline = pipeline
        self._status: int | None = None
        self._stderr = b""
        self._is_watched = False
        self._has_ended = False

    async def run(self) -> None:
        words = await self._link.receive()
        request = invocation(self._program, words, await self._aliases(words))
        try:
            await self._pipeline.handle(request, PROGRAM, self._start_program, self)
        except Severed as severed:
            if severed.source != "fault":
                return
            if not self._is_watched:
                await self._fail(_KILLED, b"")
                return
            await self._wait_for_exit()
            await self._fail(1, f"{self._program}: connection closed unexpectedly".encode())
            return
        if self._status == 404:
            await self._fail(127, f"{self._program}: command not found".encode())
        elif self._status != 200:
            await self._fail(1, self._stderr)
        else:
            await self._link.send(RELEASE if self._is_watched else BECOME, b"")

    async def _aliases(self, words: bytes) -> str:
        """Git's aliases. The shim asks git, since only the shim has the agent's folder and variables."""
        if self._program != "git" or not (query := alias_query(os.fsdecode(words).split("\0")[1:])):
            return ""
        await self._link.send(QUERY, os.fsencode("\0".join(query)))
        return (await self._link.receive()).decode(errors="replace")

    async def start(self, head: Head) -> None:
        self._status = head.status

    async def send(self, piece: bytes) -> None:
        self._stderr += piece

    async def _start_program(self, call: Call, sink: Sink) -> None:
        sink.reached()
        if not is_struck(sink):
            await deliver(Response(200), sink, "service")
            return
        self._is_watched = True
        await self._link.send(WATCH, b"")
        await self._link.receive()
        # This raises `HungUp` if the caller kills the shim while a fault holds the reply.
        async with alongside(self._link.receive):
            await sink.start(Head(200, ()))
        await self._wait_for_exit()
        await sink.finish()

    async def _wait_for_exit(self) -> None:
        if not self._has_ended:
            await self._link.send(RELEASE if self._status == 200 else DISCARD, b"")
            await self._link.receive()
            self._has_ended = True

    async def _fail(self, code: int, text: bytes) -> None:
        await self._link.send(FAIL, bytes([code]) + (text.rstrip(b"\n") + b"\n" if text else b""))
