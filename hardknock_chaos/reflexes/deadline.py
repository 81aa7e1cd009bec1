"""The reflex that gives up on a silent attempt."""

from collections.abc import Iterator, Sequence
from typing import Literal, Self

from hardknock_chaos.common.units import exact_duration
from hardknock_chaos.history import History
from hardknock_chaos.reflexes.base import AttemptOutcome, ReflexAction, ReflexResources
from hardknock_chaos.reflexes.pacing import Paced, pace, patience, silence_of
from hardknock_chaos.reflexes.symptoms import Symptom, symptom_of, unresolved_steps

CONNECTION_LOST = "CONNECTION_LOST"


class Deadline(Paced):
    """Ask again when no reply comes in time, or the connection drops. Each retry gets twice as long."""

    sort_order = 4
    waits_out_errors = False

    algorithm: Literal["deadline_and_retry"] = "deadline_and_retry"
    deadline_ms: int

    @classmethod
    def symptoms(cls, history: History) -> Iterator[Symptom]:
        for attempts in unresolved_steps(history):
            last = attempts[-1]
            if last.reply is None or last.reply.events is not None:
                continue
            if last.reply.ending == "lost":
                yield symptom_of(attempts, CONNECTION_LOST)
            elif last.reply.ending == "abandoned" and any(fault.code == "silence" for fault in last.faults):
                yield silence_of(attempts, "NO_REPLY", history)

    @classmethod
    def suits(cls, resources: ReflexResources, symptom: Symptom) -> bool:
        return resources.form != "stdio" or symptom.trigger != CONNECTION_LOST

    @classmethod
    def fit(cls, symptoms: Sequence[Symptom]) -> Self:
        return cls(**pace(symptoms), deadline_ms=patience(symptoms))

    def summary(self) -> str:
        deadline = exact_duration(self.deadline_ms / 1000)
        return f"resend when the connection drops or no reply comes in {deadline}: {self.max_retries} retries"

    def react(self, outcome: AttemptOutcome, used: int, draw: float) -> ReflexAction | None:
        return None if outcome.ending == "whole" or outcome.server_died else self.retry(outcome, used, draw)

    def patience_ms(self, used: int, *, streaming: bool) -> float | None:
        return self.deadline_ms * 2.0**used if used < self.max_retries else None
