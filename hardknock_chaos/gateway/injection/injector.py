"""The one driver that performs the faults' effects, whatever the transport."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

from hardknock_chaos.faults import effects
from hardknock_chaos.faults.effects import Act, ChangeRequest, Respond, Sever
from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.sink import Backend, Head, Relay, Severed, Sink, deliver
from hardknock_chaos.gateway.injection.edits import Garbling, HidingTools, Replacing
from hardknock_chaos.gateway.injection.hit import FaultHit
from hardknock_chaos.gateway.injection.interruptions import Cutting, Holding, Losing, Stalling
from hardknock_chaos.gateway.injection.performer import Concluded
from hardknock_chaos.history import Spared
from hardknock_chaos.protocols.call import Call

_PERFORMERS: dict[type[effects.Effect], Callable[[Sink, FaultHit, Any], Sink]] = {
    effects.Hold: Holding,
    effects.LoseReply: Losing,
    effects.Cut: Cutting,
    effects.FallSilent: Stalling,
    effects.HideTools: HidingTools,
    effects.Garble: Garbling,
    effects.ReplaceBody: Replacing,
}


def wrap(sink: Sink, strike: FaultHit) -> Sink:
    """The sink with the strike's effect on the reply, if it has one."""
    performer = _PERFORMERS.get(type(strike.effect))
    return performer(sink, strike, strike.effect) if performer else sink


Perform = Callable[[Act, Callable[[], object]], Awaitable[None]]
"""Does something to the trial, and calls back at the moment when that has taken effect."""


class _StatusReader(Relay):
    """Tells the strikes what the service answered, before any of them can hide it."""

    def __init__(self, onward: Sink, strikes: Sequence[FaultHit]) -> None:
        super().__init__(onward)
        self._strikes = strikes

    async def start(self, head: Head) -> None:
        for strike in self._strikes:
            strike.status = head.status if head.is_genuine else None
        await self.onward.start(head)


class Injector:
    """Faults strike in the order of their profile, and the first that answers a request has it."""

    def __init__(self, schedules: Sequence[Schedule], recorder: Recorder, perform: Perform | None) -> None:
        self._perform = perform
        self._schedules = schedules
        self._recorder = recorder

    async def handle(self, on_strike: Callable[[], None], onward: Backend, call: Call, sink: Sink) -> None:
        if strikes := self._decide(call):
            on_strike()
        try:
            for strike in strikes:
                sink = wrap(sink, strike)
            for strike in strikes:
                if isinstance(strike.effect, Act) and self._perform:
                    await self._perform(strike.effect, strike.fire)
            for strike in strikes:
                if isinstance(strike.effect, Sever):
                    strike.fire()
                    raise Severed("fault")
                if isinstance(answer := strike.effect, Respond):
                    strike.fire(tools=answer.tools)
                    await deliver(answer.response, sink, "fault", permanent=answer.permanent)
                    return
            for strike in strikes:
                if isinstance(change := strike.effect, ChangeRequest):
                    strike.fire(tools=change.tools)
                    call = replace(call, request=change.request)
            await onward(call, _StatusReader(sink, strikes) if strikes else sink)
        except Concluded:
            pass
        finally:
            for strike in strikes:
                strike.close(strikes)

    def _decide(self, call: Call) -> list[FaultHit]:
        elapsed = self._recorder.elapsed
        strikes = []
        for schedule in self._schedules:
            hit = schedule.strike(call, elapsed)
            if hit == "spared":
                self._recorder.add(Spared(fault=schedule.index, request=call.id))
            elif hit is not None:
                strikes.append(FaultHit(hit, call, self._recorder))
                if isinstance(hit.effect, ChangeRequest):
                    call = replace(call, request=hit.effect.request)
        return strikes
