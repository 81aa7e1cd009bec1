"""One attempt's reply, kept from the agent for as long as a reflex might replace it."""

import math
from collections.abc import Callable
from typing import Literal

import trio

from hardknock_chaos.gateway.core.sink import Backend, Head, Relay, Severed, Sink
from hardknock_chaos.gateway.recovery.outcome import outcome_of
from hardknock_chaos.protocols import mcp, sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ReplyInfo
from hardknock_chaos.protocols.messages import JsonObject, json_object
from hardknock_chaos.reflexes.outcome import AttemptOutcome

MAX_HELD_BYTES = 16 * 2**20
"""A longer reply goes on to the agent, and cannot be retried."""


class Attempt(Relay):
    """`patience` gives the seconds of silence to bear, in a stream or not. Only if it `may_give_up` does
    a longer one end the attempt."""

    def __init__(
        self,
        onward: Sink,
        call: Call,
        patience: Callable[[bool], float],
        *,
        may_give_up: bool,
        holds_streams: bool,
    ) -> None:
        super().__init__(onward)
        self.call = call
        self.head: Head | None = None
        self.is_released = False
        self.longest_silence = 0.0
        self._heard_at = trio.current_time()
        self._patience = patience
        self._may_give_up = may_give_up
        self._holds_streams = holds_streams
        self._is_endless = call.dialect.is_subscription(call.request)
        self._will_end = call.facts.generates or call.dialect.always_ends(call.request)
        self._scope = trio.CancelScope()
        self._due = math.inf
        self._pieces: list[bytes] = []
        self._size = 0
        self._reading = ReplyInfo()
        self._document: JsonObject = {}
        self._spoiled: str | None = None
        self._severed: Severed | None = None
        self._has_finished = False

    @property
    def is_overdue(self) -> bool:
        return trio.current_time() >= self._due

    async def make(self, origin: Backend) -> AttemptOutcome | None:
        """What came of it, unless the agent has the reply already."""
        self._expect_more()
        try:
            with self._scope:
                await origin(self.call, self)
        except Severed as severed:
            if self.is_released:
                raise
            self._severed = severed
        if self.is_released:
            return None
        if self.head and not self.head.is_stream:
            body = b"".join(self._pieces)
            self._document = json_object(self.head.headers, body)
            self._reading = self.call.read_reply(self.head.headers, body) or self._reading
        return outcome_of(self.call, self._ending(), self.head, self._reading, self._document)

    async def conclude(self) -> None:
        """Let the agent have the reply as it came, bad ending and all."""
        await self._release()
        if not self._has_finished:
            raise self._severed or Severed("gateway")
        await self.onward.finish()

    def blame_fault(self, error: str) -> None:
        self._spoiled = error
        if self.is_released:
            self.onward.blame_fault(error)

    async def start(self, head: Head) -> None:
        self.head = head
        self._expect_more()
        may_never_end = head.is_stream and head.status < 400 and not self._will_end
        if may_never_end or (head.length or 0) > MAX_HELD_BYTES:
            await self._release()

    async def send(self, piece: bytes) -> None:
        if self.is_released:
            await self.onward.send(piece)
            return
        self._pieces.append(piece)
        self._size += len(piece)
        if self._size > MAX_HELD_BYTES or self._cannot_wait(piece):
            await self._release()

    async def finish(self) -> None:
        self._has_finished = True
        self._scope.deadline = math.inf
        if self.is_released:
            await self.onward.finish()

    def _cannot_wait(self, piece: bytes) -> bool:
        assert self.head is not None
        data = sse.data_of(piece) if self.head.is_stream else piece.strip()
        if not data:  # a heartbeat is no progress
            return False
        self._expect_more()
        if not self.head.is_stream:
            return self.head.status < 400 and self.head.length is None and not self._will_end
        if self._reading.error:
            return False
        self._document = json_object((), data)
        self.call.dialect.read(self.call.request, self._document, self._reading)
        if self._reading.error or self.head.status >= 400:
            return False
        return self._reading.finished or not self._holds_streams or mcp.is_request(self._document)

    def _expect_more(self) -> None:
        if not self._is_endless:
            now = trio.current_time()
            self.longest_silence, self._heard_at = max(self.longest_silence, now - self._heard_at), now
            self._due = now + self._patience(bool(self.head and self.head.is_stream))
            if self._may_give_up:
                self._scope.deadline = self._due

    def _ending(self) -> Literal["whole", "cut", "lost", "silent"]:
        if not self._has_finished and not self._severed:
            return "silent"
        if self.head is None:
            return "lost"
        stops_short = self.head.is_stream and self.head.status < 300 and not self._reading.error
        return "cut" if self._severed or stops_short else "whole"

    async def _release(self) -> None:
        if self._scope.cancel_called and not self._scope.cancelled_caught:
            await trio.lowlevel.checkpoint()  # too late: nothing of it may reach the agent
        self.is_released = True
        self._scope.deadline = self._due = math.inf
        if self._spoiled:
            self.onward.blame_fault(self._spoiled)
        if self.head:
            await self.onward.start(self.head)
        pieces, self._pieces = self._pieces, []
        for piece in pieces:
            await self.onward.send(piece)
