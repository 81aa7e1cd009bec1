"""Replies that go silent."""

from typing import Annotated, Literal

from hardknock_chaos.common.settings import Count, Duration
from hardknock_chaos.common.units import counted, exact_duration
from hardknock_chaos.faults.base import HTTP_FORMS, Fault, FaultContext, Target, Unsaid, after_events_in_words
from hardknock_chaos.faults.common_keys import Harsher
from hardknock_chaos.faults.effects import FallSilent
from hardknock_chaos.protocols.call import Call


class Stall(Fault):
    """The request reaches the service, and the reply goes silent with the connection open."""

    sort_order = 7
    forms = HTTP_FORMS | {"stdio"}

    kind: Literal["stall"] = "stall"
    after_events: Count = 0
    """How many events of a stream get through. Above 0, a reply that is not a stream is left alone."""
    keepalive: Duration | None = None
    """The time between heartbeats, if any: the protocol's own in a stream, white space in another body."""
    resume_after: Annotated[Duration | None, Harsher.WHEN_MORE] = None
    """The reply goes on after this long; by default never. `duration` says only which replies stall."""

    def forced_wait(self, steps: int) -> float:
        stalls = steps if self.times is None or self.per == "step" else self.times
        return 0.0 if self.is_off else super().forced_wait(steps) + stalls * (self.resume_after or 0)

    def objection(self, target: Target) -> str | None:
        if target.form == "stdio" and (self.after_events or self.keepalive):
            return "a reply on stdio is one line, so stall takes no `after_events` or `keepalive` there"
        return super().objection(target)

    def strike(self, call: Call, context: FaultContext) -> FallSilent:
        when = f" after {counted(self.after_events, 'event')}" if self.after_events else ""
        span = "" if self.resume_after is None else f" for {exact_duration(self.resume_after)}"
        detail = f"the reply went silent{span}{when}"
        return FallSilent(detail, self.after_events, self.keepalive, self.resume_after)

    def unexercised_hint(self) -> str:
        if not self.after_events:
            return super().unexercised_hint()
        return self._hint_that_no_reply(f"was a stream of more than {counted(self.after_events, 'event')}")

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        # A bare "silent for 2s" would make `duration` read as the length of the silence.
        span, spell = unsaid.pop("resume_after", None), unsaid.pop("duration", None)
        length = f" for {span}" if span else " for good" if spell else ""
        which = f", in a spell of {spell}" if spell else ""
        return f"replies going silent{length}{after_events_in_words(unsaid)}{which}"
