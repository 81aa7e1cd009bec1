"""Replies that go silent."""

from typing import Literal

from hardknock_chaos.common.settings import Count, Duration
from hardknock_chaos.common.units import counted
from hardknock_chaos.faults.base import HTTP_FORMS, Fault, FaultContext, Target, Unsaid, after_events_in_words
from hardknock_chaos.faults.effects import FallSilent
from hardknock_chaos.protocols.call import Call


class Stall(Fault):
    """The request reaches the service, and the reply goes silent for good with the connection open."""

    sort_order = 7
    forms = HTTP_FORMS | {"stdio"}

    kind: Literal["stall"] = "stall"
    after_events: Count = 0
    """How many events of a stream get through. Above 0, a reply that is not a stream is left alone."""
    keepalive: Duration | None = None
    """The time between heartbeats, if any: the protocol's own in a stream, white space in another body."""

    def objection(self, target: Target) -> str | None:
        if target.form == "stdio" and (self.after_events or self.keepalive):
            return "a reply on stdio is one line, so stall takes no `after_events` or `keepalive` there"
        return super().objection(target)

    def strike(self, call: Call, context: FaultContext) -> FallSilent:
        when = f" after {counted(self.after_events, 'event')}" if self.after_events else ""
        return FallSilent(f"the reply went silent{when}", self.after_events, self.keepalive)

    def unexercised_hint(self) -> str:
        if not self.after_events:
            return super().unexercised_hint()
        return self._hint_that_no_reply(f"was a stream of more than {counted(self.after_events, 'event')}")

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        return f"replies going silent{after_events_in_words(unsaid)}"
