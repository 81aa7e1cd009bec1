"""Slow replies."""

from typing import Annotated, Literal

from hardknock_chaos.common.settings import Duration
from hardknock_chaos.common.units import rough_duration
from hardknock_chaos.faults.base import HTTP_FORMS, Fault, FaultContext, Target, Unsaid
from hardknock_chaos.faults.common_keys import Harsher
from hardknock_chaos.faults.effects import Hold
from hardknock_chaos.protocols.call import Call


class Latency(Fault):
    """The request reaches the service at once, and the reply is held back."""

    sort_order = 1
    forms = HTTP_FORMS | {"stdio", "program"}

    kind: Literal["latency"] = "latency"
    delay: Annotated[Duration, Harsher.WHEN_MORE]
    """How long the reply is held."""
    jitter: Annotated[Duration, Harsher.WHEN_MORE] = 0.0
    """Each delay is drawn evenly from `delay` minus this to `delay` plus this."""
    where: Literal["response", "each_event"] = "response"
    """Hold the reply once, or before each event of a stream."""

    def objection(self, target: Target) -> str | None:
        if target.form == "program" and self.where == "each_event":
            return "a program's output has no events to hold"
        return super().objection(target)

    def strike(self, call: Call, context: FaultContext) -> Hold:
        seconds = max(0.0, self.delay + self.jitter * (2 * context.draw("jitter") - 1))
        each_event = self.where == "each_event"
        what = "each event" if each_event else "reply"
        return Hold(f"{what} held for {rough_duration(seconds)}", seconds, each_event)

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        what = "each event" if unsaid.pop("where", None) == "each_event" else "replies"
        return f"{what} delayed {unsaid.pop('delay')}" if "delay" in unsaid else f"{what} delayed"
