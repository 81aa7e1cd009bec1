"""Where a fault refuses a connection, which happens before there is any request."""

from collections.abc import Sequence
from dataclasses import replace

from hardknock_chaos.faults.schedule import Hit, Schedule
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.replies import HeadEditor
from hardknock_chaos.gateway.core.sink import Backend, Head, Sink
from hardknock_chaos.gateway.injection.hit import FaultHit
from hardknock_chaos.history import CONNECTION, Noted, Replied, Requested, Spared
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import RequestInfo
from hardknock_chaos.protocols.messages import Request, without
from hardknock_chaos.protocols.recognise import HTTP

_WHAT_IT_ASKS = (
    *("step", "method", "path", "tool", "model", "digest", "gist", "protocol"),
    *("safe_to_repeat", "idempotent", "tools_offered"),
)


class ConnectionFaults:
    """The faults that refuse connections to one port of a service: its own, or its token endpoint's.

    A refused connection cannot say what it was for. It counts as an attempt at the next request to arrive."""

    def __init__(
        self, service: str, schedules: Sequence[Schedule], recorder: Recorder, *, for_tokens: bool
    ) -> None:
        self.step: int | None = None
        """The number that is kept for the next new step."""
        self._service = service
        self._schedules = schedules
        self._recorder = recorder
        self._info = RequestInfo(CONNECTION, housekeeping=True, endpoint="token" if for_tokens else None)
        self._refused: list[Requested] = []
        self._let_in = 0
        self._has_warned = False

    def refuses(self, step: int) -> bool:
        """Decide on a connection that the agent is trying, and record it if it is refused."""
        recorder, self.step = self._recorder, step
        call = Call(0, Request(CONNECTION, ""), HTTP, self._info, step, len(self._refused) + 1)
        for schedule in self._schedules:
            decision = schedule.strike(call, recorder.elapsed)
            if isinstance(decision, Hit):
                self._record(replace(call, id=next(recorder.request_ids)), decision)
                return True
            if decision:
                recorder.add(Spared(fault=schedule.index))
        self._let_in += 1
        return False

    def _record(self, call: Call, hit: Hit) -> None:
        recorder, endpoint = self._recorder, self._info.endpoint
        attempt = Requested(
            request=call.id,
            service=self._service,
            step=call.step,
            attempt=call.attempt,
            method=CONNECTION,
            housekeeping=endpoint is not None,
            endpoint=endpoint,
        )
        self._refused.append(recorder.add(attempt))
        FaultHit(hit, call, recorder).fire()
        lost = Replied(request=call.id, source="fault", ending="lost", ok=False, turned_away=True)
        recorder.add(replace(lost, error="connection refused"))

    def adopt(self, request: Requested) -> int:
        """Make the refused connections earlier attempts at this request. Returns how many they were."""
        refused, self._refused = self._refused, []
        for attempt in refused:
            for name in _WHAT_IT_ASKS:
                setattr(attempt, name, getattr(request, name))
            attempt.attempt = request.attempt
            request.attempt += 1
        return len(refused)

    def begin_turn(self) -> None:
        """What was refused in an earlier turn of a conversation is no attempt at a request of this one."""
        if self._refused:
            self.step, self._refused = None, []

    async def handle(self, onward: Backend, call: Call, sink: Sink) -> None:
        """The stage that has each request come on a new connection, so that any step can be refused."""
        call.was_let_in = bool(self._let_in)
        if self._let_in:
            self._let_in -= 1
        elif not self._has_warned:
            self._has_warned = True
            text = (
                f"A request came to {self._service} by a connection that `unreachable` could not refuse: "
                "through a proxy, from outside the agent's processes, or kept open. An outage resets those, "
                "which does not count as a refusal. To test resets, give the fault `how: reset`."
            )
            self._recorder.add(Noted(text=text, service=self._service, warns=True, code="cannot_refuse"))
        await onward(call, HeadEditor(sink, _closing))


def _closing(head: Head) -> Head:
    return replace(head, headers=(*without(head.headers, "connection"), ("connection", "close")))
