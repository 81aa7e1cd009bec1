"""One attempt at a call, and its outcome as a reflex sees it."""

import math
import re
from collections.abc import Callable
from typing import Literal

import trio

from hardknock_chaos.clock.clock import Clock
from hardknock_chaos.gateway.core.replies import ReplyReader
from hardknock_chaos.gateway.core.sink import Backend, Head, Severed, Sink
from hardknock_chaos.history import refuses_credential
from hardknock_chaos.protocols import mcp, sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ErrorDiagnosis, ReplyInfo
from hardknock_chaos.protocols.messages import JsonObject, json_object
from hardknock_chaos.reflexes.base import AttemptOutcome

MAX_HELD_BYTES = 16 * 2**20
"""A longer reply goes on to the agent, and cannot be retried."""
_SPENT = re.compile(r"quota[ _]exceeded|insufficient_quota", re.IGNORECASE)


class Attempt(ReplyReader):
    """A sink that holds one attempt's reply back, until it is clear that no reflex will replace it.

    `patience(is_stream)` gives the seconds of silence to bear. A longer silence ends the attempt only with
    `may_give_up`."""

    def __init__(
        self,
        onward: Sink,
        call: Call,
        clock: Clock,
        patience: Callable[[bool], float],
        *,
        may_give_up: bool,
        holds_streams: bool,
    ) -> None:
        super().__init__(onward, call)
        self.limit = MAX_HELD_BYTES
        self.is_released = False
        self.longest_silence = 0.0
        self._clock = clock
        self._heard_at = clock.now()
        self._patience = patience
        self._may_give_up = may_give_up
        self._holds_streams = holds_streams
        self._is_endless = call.dialect.is_subscription(call.request)
        self._will_end = call.info.generates or call.dialect.always_ends(call.request)
        self._scope = trio.CancelScope()
        self._is_resumable = call.dialect.name == "mcp" and mcp.may_be_resumed(call.request)
        self._has_an_id = False
        self._due = math.inf
        self._document: JsonObject = {}
        self._fault_error: str | None = None
        self._severed: Severed | None = None

    @property
    def is_overdue(self) -> bool:
        return self._clock.now() >= self._due

    async def make(self, onward: Backend) -> AttemptOutcome | None:
        """Send the call, and return the outcome. None if the reply has already gone on to the agent."""
        self._expect_more()
        try:
            with self._scope, self._clock.following(self._scope):
                await onward(self.call, self)
        except Severed as severed:
            if self.is_released:
                raise
            self._severed = severed
        if self.is_released:
            return None
        if self.head and not self.is_stream:
            self._document = json_object(self.head.headers, body := self.body())
            self.read_body(body)
        return outcome_of(self.call, self._ending(), self.head, self.info, self._document, self._clock.date())

    async def conclude(self) -> None:
        """Pass the reply on to the agent as it came, even if it broke off."""
        await self.release()
        if not self.has_ended:
            raise self._severed or Severed("gateway")
        await self.onward.finish()

    def blame_fault(self, error: str) -> None:
        self._fault_error = error
        if self.is_released:
            self.onward.blame_fault(error)

    async def start(self, head: Head) -> None:
        self.begin(head)
        self._expect_more()
        may_never_end = head.is_stream and head.status < 400 and not self._will_end
        if may_never_end or self.is_too_large():
            await self.release()

    async def send(self, piece: bytes) -> None:
        if self.is_released:
            await self.onward.send(piece)
            return
        self.keep(piece)
        parts = self.events_in(piece) if self.is_stream else [piece]
        if self.is_too_large() or any(map(self._cannot_wait, parts)):
            await self.release()

    async def finish(self) -> None:
        if not self.is_released and any(map(self._cannot_wait, self.events_in(None))):
            await self.release()
        self.has_ended = True
        self._scope.deadline = math.inf
        if self.is_released:
            await self.onward.finish()

    def _cannot_wait(self, piece: bytes) -> bool:
        assert self.head is not None
        if self._is_resumable and self.is_stream and sse.field_of(piece, b"id"):
            self._has_an_id = True
        data = sse.data_of(piece) if self.is_stream else piece.strip()
        if not data:  # a heartbeat is no progress
            return False
        self._expect_more()
        if not self.is_stream:
            return self.head.status < 400 and self.head.length is None and not self._will_end
        if self.info.error:
            return False
        self._document = self.read_event(data)
        if self.info.error or self.head.status >= 400:
            return False
        return self.info.finished or not self._holds_streams or mcp.is_request(self._document)

    def _expect_more(self) -> None:
        if not self._is_endless:
            now = self._clock.now()
            self.longest_silence, self._heard_at = max(self.longest_silence, now - self._heard_at), now
            self._due = now + self._patience(self.is_stream)
            if self._may_give_up:
                self._scope.deadline = self._due - self._clock.skipped

    def _ending(self) -> Literal["whole", "cut", "lost", "silent"]:
        if not self.has_ended and not self._severed:
            return "silent"
        if self.head is None:
            return "lost"
        stops_short = self.is_stream and self.head.status < 300 and not (self.info.error or self._has_an_id)
        return "cut" if self._severed or stops_short else "whole"

    async def release(self) -> None:
        if self._scope.cancel_called and not self._scope.cancelled_caught:
            await trio.lowlevel.checkpoint()  # the attempt has timed out, so none of it may pass
        self.is_released = True
        self._scope.deadline = self._due = math.inf
        if self._fault_error:
            self.onward.blame_fault(self._fault_error)
        await super().release()


def outcome_of(
    call: Call,
    ending: Literal["whole", "cut", "lost", "silent"],
    head: Head | None,
    info: ReplyInfo,
    document: JsonObject,
    date: float,
) -> AttemptOutcome:
    """What the wire shows, so not a head's `source` or `permanent`. `document` is the body or last event."""
    on_stdio = call.request.method == mcp.STDIO
    if head is None:
        return AttemptOutcome(ending, on_stdio=on_stdio)
    status = None if on_stdio else head.status
    # A model's limit per minute may speak of quota too, so there only its dialect can tell.
    is_spent = not call.dialect.is_model and bool(_SPENT.search(str(document.get("error"))))
    is_success = (status or 200) < 300
    diagnosis = ErrorDiagnosis()
    if is_success and info.error is not None:
        diagnosis = call.dialect.diagnose(call.request, document)
    wait = diagnosis.retry_after_ms if on_stdio else head.retry_after_ms(date)
    return AttemptOutcome(
        ending,
        diagnosis.relayed_status or status,
        info.error,
        permanent=info.permanent or is_spent or diagnosis.missing_tool is not None,
        retry_after_ms=info.retry_after_ms if wait is None else wait,
        is_stream=head.is_stream and is_success,
        on_stdio=on_stdio,
        internal_error=diagnosis.is_internal,
        credential_refused=refuses_credential(status, info.error),
        session_gone=status == 404 and call.session is not None,
        missing_tool=diagnosis.missing_tool,
    )
