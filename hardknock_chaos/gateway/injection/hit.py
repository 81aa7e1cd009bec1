"""A fault's hit on one request."""

from collections.abc import Sequence

from hardknock_chaos.faults.effects import Interrupt, LoseReply, ReplaceBody, Respond, Sever, Swallow, code_of
from hardknock_chaos.faults.schedule import Hit
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.history import Fired, Forestalled
from hardknock_chaos.protocols.call import Call

_TAKE_THE_REPLY = (Respond, Sever, Swallow, LoseReply, Interrupt, ReplaceBody)


class FaultHit:
    """One fault's effect on one request. It counts only once it has fired, and so changed something."""

    def __init__(self, hit: Hit, call: Call, recorder: Recorder) -> None:
        self.effect = hit.effect
        self.call = call
        self.clock = recorder.clock
        self._scheduled = hit
        self._recorder = recorder
        self.has_fired = False
        self.event: Fired | None = None
        self.status: int | None = None
        """The status that the service answered with, once known."""

    def fire(self, *, delay: float | None = None, tools: list[str] | None = None) -> None:
        if self.has_fired:
            return
        self.has_fired = True
        schedule = self._scheduled.schedule
        self.event = self._recorder.add(
            Fired(
                fault=schedule.index,
                kind=schedule.fault.kind,
                detail=self.effect.detail,
                request=self.call.id,
                delay_ms=None if delay is None else round(delay * 1000, 1),
                tools=tools,
                status=self.status,
                code=code_of(self.effect),
                matching_step=self._scheduled.matching_step,
            )
        )

    def close(self, rivals: "Sequence[FaultHit]") -> None:
        """Give a hit that never fired back to its schedule. `rivals` are all the hits on the request."""
        if self.has_fired:
            return
        schedule = self._scheduled.schedule
        schedule.take_back(self._scheduled)
        takers = (each for each in rivals if each.has_fired and isinstance(each.effect, _TAKE_THE_REPLY))
        if taker := next(takers, None):
            by = taker._scheduled.schedule.index
            self._recorder.add(Forestalled(fault=schedule.index, by=by, request=self.call.id))
