"""The advice to raise the agent's own timeout."""

from collections.abc import Iterator, Sequence
from typing import Literal, Self

from hardknock_chaos.common.units import exact_duration
from hardknock_chaos.history import Exited, History
from hardknock_chaos.reflexes.base import ReflexResources, Strategy
from hardknock_chaos.reflexes.symptoms import Symptom, round_up, unresolved_steps


class LongerTimeout(Strategy):
    """Wait for a reply that is slow but on its way. Only the agent can do that."""

    sort_order = 8

    algorithm: Literal["longer_timeout"] = "longer_timeout"
    timeout_ms: int

    @classmethod
    def symptoms(cls, history: History) -> Iterator[Symptom]:
        # If the trial ended while the agent still waited, its own timeout was not the cause.
        kills = (end.at_ms for end in history.of(Exited) if end.exit_code is None)
        killed_at = next(kills, float("inf"))
        for attempts in unresolved_steps(history):
            last = attempts[-1]
            delays = [fault.at_ms + fault.delay_ms for fault in last.faults if fault.delay_ms]
            if delays and last.reply and last.reply.ending == "abandoned" and last.reply.at_ms < killed_at:
                needed = max(*delays, last.reply.at_ms) - last.request.at_ms
                yield Symptom(last.request.service, "REQUEST_TIMEOUT", len(attempts), round(needed, 1))

    @classmethod
    def fit(cls, symptoms: Sequence[Symptom]) -> Self:
        return cls(timeout_ms=round_up(1.5 * max(each.span_ms for each in symptoms)))

    def summary(self) -> str:
        return f"wait up to {exact_duration(self.timeout_ms / 1000)} for a reply"

    def needs(self, resources: ReflexResources, symptoms: Sequence[Symptom]) -> str:
        timeout = exact_duration(self.timeout_ms / 1000)
        return f"the agent's own timeout for {resources.service} raised to {timeout}"
