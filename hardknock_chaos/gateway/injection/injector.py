"""The middleware in which faults hit, whatever the transport."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from hardknock_chaos.faults import effects
from hardknock_chaos.faults.effects import Act, Avoided, ChangeRequest, Respond, Sever
from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.gateway.core.events import WholeEvents
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.replies import HeadEditor
from hardknock_chaos.gateway.core.sink import Backend, Head, Severed, Sink, deliver
from hardknock_chaos.gateway.injection import performers
from hardknock_chaos.gateway.injection.hit import FaultHit
from hardknock_chaos.history import Fired, Spared
from hardknock_chaos.protocols.call import Call

_PERFORMERS: dict[type[effects.Effect], Callable[[Sink, FaultHit, Any], Sink]] = {
    effects.Hold: performers.Holding,
    effects.LoseReply: performers.Losing,
    effects.Cut: performers.Cutting,
    effects.FallSilent: performers.Stalling,
    effects.HideTools: performers.HidingTools,
    effects.Garble: performers.Garbling,
    effects.ReplaceBody: performers.Replacing,
}


Perform = Callable[[Act, Callable[[], object]], Awaitable[None]]
"""Acts on the trial, as by killing the agent, and calls back as soon as the act has taken effect."""


def _with_performer(sink: Sink, hit: FaultHit) -> Sink:
    if performer := _PERFORMERS.get(type(hit.effect)):
        sink = performer(sink, hit, hit.effect)
    return WholeEvents(sink) if hit.effect.counts_events else sink


def _tell_status(hits: Sequence[FaultHit], head: Head) -> Head:
    """Tell the hits what the service answered, before any of them can hide that."""
    for hit in hits:
        hit.status = head.status if head.is_genuine else None
    return head


class Injector:
    """The faults of one service. They strike in profile order, and the first to answer a request wins."""

    def __init__(self, schedules: Sequence[Schedule], recorder: Recorder, perform: Perform | None) -> None:
        self._perform = perform
        self._schedules = schedules
        self._recorder = recorder

    async def handle(self, on_hit: Callable[[], None], onward: Backend, call: Call, sink: Sink) -> None:
        if hits := self._decide(call):
            on_hit()
            sink = reduce(_with_performer, hits, sink)
        try:
            for hit in hits:
                if isinstance(hit.effect, Act) and self._perform:
                    await self._perform(hit.effect, hit.fire)
            for hit in hits:
                if isinstance(hit.effect, Sever):
                    hit.fire()
                    raise Severed("fault")
                if isinstance(answer := hit.effect, Respond):
                    hit.fire(tools=answer.tools)
                    await deliver(answer.response, sink, "fault", permanent=answer.permanent)
                    return
            for hit in hits:
                if isinstance(change := hit.effect, ChangeRequest):
                    hit.fire(tools=change.tools)
                    call = replace(call, request=change.request)
            await onward(call, HeadEditor(sink, partial(_tell_status, hits)) if hits else sink)
        except performers.ReplyEnded:
            pass
        finally:
            for hit in hits:
                hit.close(hits)

    def _decide(self, call: Call) -> list[FaultHit]:
        elapsed = self._recorder.elapsed
        hits = []
        for schedule in self._schedules:
            decision = schedule.strike(call, elapsed)
            if decision == "spared":
                self._recorder.add(Spared(fault=schedule.index, request=call.id))
            elif decision and isinstance(effect := decision.effect, Avoided):
                self._recorder.add(
                    Fired(fault=schedule.index, kind=schedule.fault.kind, detail=effect.detail)
                )
            elif decision is not None:
                hits.append(FaultHit(decision, call, self._recorder))
                if isinstance(decision.effect, ChangeRequest):
                    call = replace(call, request=decision.effect.request)
        return hits
