"""The middleware in which faults hit, whatever the transport."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import trio

from hardknock_chaos.faults import effects
from hardknock_chaos.faults.effects import Act, Admit, Avoided, ChangeRequest, Hold, Respond, Sever, Swallow
from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.gateway.core.events import WholeEvents
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.replies import HeadEditor
from hardknock_chaos.gateway.core.sink import Backend, Head, Severed, Sink, deliver
from hardknock_chaos.gateway.injection import performers, quirks
from hardknock_chaos.gateway.injection.admitted import Admitted
from hardknock_chaos.gateway.injection.hit import FaultHit
from hardknock_chaos.gateway.injection.reshaping import Reshaping
from hardknock_chaos.history import Fired, Spared
from hardknock_chaos.protocols.call import Call

_PERFORMERS: dict[type[effects.Effect], Callable[[Sink, FaultHit, Any], Sink]] = {
    effects.Hold: performers.Holding,
    effects.LoseReply: performers.Losing,
    effects.Cut: performers.Cutting,
    effects.FallSilent: performers.Stalling,
    effects.HideTools: performers.HidingTools,
    effects.Garble: performers.Garbling,
    effects.Rewrite: performers.Garbling,
    effects.AskAndRewrite: performers.Garbling,
    effects.Reshape: Reshaping,
    effects.Slice: quirks.Slicing,
    effects.AddEvents: quirks.AddingEvents,
    effects.WriteToStderr: quirks.WritingToStderr,
    effects.ReplaceBody: performers.Replacing,
}


Perform = Callable[[Act, Callable[[], object]], Awaitable[None]]
"""Acts on the trial, as by killing the agent, and calls back as soon as the act has taken effect."""


def _with_performer(sink: Sink, hit: FaultHit) -> Sink:
    if performer := _PERFORMERS.get(type(hit.effect)):
        sink = performer(sink, hit, hit.effect)
    return WholeEvents(sink) if hit.effect.counts_events else sink


def _on_the_reply(hits: list[FaultHit]) -> list[FaultHit]:
    """The hits that get to act on the reply. A limiter's refusal is not delayed."""
    # A slicer goes nearest to the agent, or another fault would join its pieces again.
    hits = sorted(hits, key=lambda hit: not isinstance(hit.effect, effects.Slice))
    if any(isinstance(hit.effect, Respond) and hit.effect.at_once for hit in hits):
        return [hit for hit in hits if not isinstance(hit.effect, Hold)]
    return hits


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
        hits, admissions = self._decide(call)
        places = []
        for admit in admissions:
            places.append(sink := Admitted(sink, call, admit, self._recorder))
        if hits:
            on_hit()
            sink = reduce(_with_performer, _on_the_reply(hits), sink)
        try:
            await self._strike(hits, onward, call, sink)
        except performers.ReplyEnded:
            pass
        finally:
            for hit in hits:
                hit.close(hits)
            for place in places:
                place.close()

    async def _strike(self, hits: Sequence[FaultHit], onward: Backend, call: Call, sink: Sink) -> None:
        """Act on the trial, and then answer the request or pass it on."""
        for hit in hits:
            if isinstance(hit.effect, Act) and self._perform:
                await self._perform(hit.effect, hit.fire)
        for hit in hits:
            if isinstance(hit.effect, Sever):
                hit.fire()
                raise Severed("fault", resets=hit.effect.resets)
            if isinstance(hit.effect, Swallow):
                hit.fire()
                await trio.sleep_forever()
            if isinstance(answer := hit.effect, Respond):
                hit.fire(tools=answer.tools)
                await deliver(answer.response, sink, "fault", permanent=answer.permanent)
                return
        for hit in hits:
            if isinstance(change := hit.effect, ChangeRequest):
                hit.fire(tools=change.tools)
            if isinstance(change, ChangeRequest | effects.AskAndRewrite):
                call = replace(call, request=change.request)
        await onward(call, HeadEditor(sink, partial(_tell_status, hits)) if hits else sink)

    def _decide(self, call: Call) -> tuple[list[FaultHit], list[Admit]]:
        elapsed, date = self._recorder.elapsed, self._recorder.clock.date()
        hits, admissions = [], []
        for schedule in self._schedules:
            decision = schedule.strike(call, elapsed, date)
            if decision == "spared":
                self._recorder.add(Spared(fault=schedule.index, request=call.id))
            elif decision and isinstance(decision.effect, Admit):
                self._recorder.add(Spared(fault=schedule.index, request=call.id, under_limit=True))
                admissions.append(decision.effect)
            elif decision and isinstance(effect := decision.effect, Avoided):
                self._recorder.add(
                    Fired(fault=schedule.index, kind=schedule.fault.kind, detail=effect.detail)
                )
            elif decision is not None:
                hits.append(FaultHit(decision, call, self._recorder))
                if isinstance(decision.effect, ChangeRequest):
                    call = replace(call, request=decision.effect.request)
        return hits, admissions
