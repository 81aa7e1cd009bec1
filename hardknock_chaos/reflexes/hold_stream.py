"""The reflex that repairs broken streams."""

from collections.abc import Iterator, Sequence
from typing import Literal, Self

from hardknock_chaos.common.units import exact_duration
from hardknock_chaos.history import Exchange, History
from hardknock_chaos.reflexes.base import AttemptOutcome, ReflexAction
from hardknock_chaos.reflexes.pacing import Paced, pace, patience, silence_of
from hardknock_chaos.reflexes.symptoms import Symptom, symptom_of, unresolved_steps


def broke_mid_stream(exchange: Exchange) -> bool:
    reply = exchange.reply
    if reply is None or reply.events is None or reply.permanent:
        return False
    return any(fault.code in ("cut", "silence") for fault in exchange.faults)


class HoldStream(Paced):
    """Keep a stream back until it is whole, and ask again for one that is cut, ends in an error or stalls."""

    sort_order = 3
    waits_out_errors = False
    holds_streams = True

    algorithm: Literal["hold_stream_and_retry"] = "hold_stream_and_retry"
    stall_ms: int

    @classmethod
    def symptoms(cls, history: History) -> Iterator[Symptom]:
        for attempts in unresolved_steps(history):
            last = attempts[-1]
            if last.reply is None or not broke_mid_stream(last) or last.request.protocol == "http":
                continue
            if any(fault.code == "silence" for fault in last.faults):
                yield silence_of(attempts, "STREAM_STALLED", history)
            else:
                yield symptom_of(attempts, "STREAM_CUT")

    @classmethod
    def fit(cls, symptoms: Sequence[Symptom]) -> Self:
        return cls(**pace(symptoms), stall_ms=patience(symptoms))

    def summary(self) -> str:
        silence = exact_duration(self.stall_ms / 1000)
        return f"hold a stream until it is whole: {self.max_retries} retries if cut, or silent for {silence}"

    def react(self, outcome: AttemptOutcome, used: int, draw: float) -> ReflexAction | None:
        is_broken = outcome.is_stream and (outcome.ending != "whole" or outcome.internal_error)
        return self.retry(outcome, used, draw) if is_broken else None

    def patience_ms(self, used: int, *, streaming: bool) -> float | None:
        return self.stall_ms * 2.0**used if streaming and used < self.max_retries else None
