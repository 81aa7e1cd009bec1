"""A fault's hit on one request."""

from collections.abc import Sequence

from hardknock_chaos.faults.effects import Interrupt, LoseReply, ReplaceBody, Respond, Sever
from hardknock_chaos.faults.schedule import Hit
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.history import Fired, Forestalled
from hardknock_chaos.protocols.call import Call

_TAKE_THE_REPLY = (Respond, Sever, LoseReply, Interrupt, ReplaceBody)


class FaultHit:
    """It counts only once it has fired: a fault that changed nothing has not been exercised."""

    def __init__(self, hit: Hit, call: Call, recorder: Recorder) -> None:
        self.effect = hit.effect
        self.call = call
        self._hit = hit
        self._recorder = recorder
        self.has_fired = False
        self.status: int | None = None
        """The service's own, once it has answered."""

    def fire(self, *, delay: float | None = None, tools: list[str] | None = None) -> None:
        if self.has_fired:
            return
        self.has_fired = True
        schedule = self._hit.schedule
        self._recorder.add(
            Fired(
                fault=schedule.index,
                kind=schedule.fault.kind,
                detail=self.effect.detail,
                request=self.call.id,
                delay_ms=None if delay is None else round(delay * 1000, 1),
                tools=tools,
                status=self.status,
                code=self.effect.code if isinstance(self.effect, Respond) else None,
            )
        )

    def close(self, rivals: "Sequence[FaultHit]") -> None:
        """`rivals` are all the strikes on the request."""
        if self.has_fired:
            return
        schedule = self._hit.schedule
        schedule.take_back(self._hit)
        takers = (each for each in rivals if each.has_fired and isinstance(each.effect, _TAKE_THE_REPLY))
        if taker := next(takers, None):
            by = taker._hit.schedule.index
            self._recorder.add(Forestalled(fault=schedule.index, by=by, request=self.call.id))
