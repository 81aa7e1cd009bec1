"""What the strategies that retry share: how long to wait between attempts, and for a reply."""

from abc import ABC
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from hardknock_chaos.history import Action, Exchange, History
from hardknock_chaos.reflexes.base import AttemptOutcome, ReflexAction, Strategy
from hardknock_chaos.reflexes.symptoms import Symptom, round_up, span_ms, symptom_of

_MIN_RETRIES = 6
_MAX_ATTEMPTS = 64
"""At one step. Each of the agent's own attempts gets the retries anew, so the two multiply."""
# A failing trial shows only how long the failure lasted at least, and a jittered wait can be short.
_MARGIN = 3
_MAX_OBEYED_MS = 300_000
_USUAL_PATIENCE_MS = 50_000


class Paced(Strategy, ABC):
    """A strategy that resends after a random wait of up to `base_ms`, a bound that doubles up to `max_ms`."""

    base_ms: int
    max_ms: int
    max_retries: int

    @classmethod
    def fit(cls, symptoms: Sequence[Symptom]) -> Self:
        return cls(**pace(symptoms))

    def bound_ms(self, retry: int) -> float:
        return float(min(self.max_ms, self.base_ms * 2**retry))

    def retry(
        self, outcome: AttemptOutcome, used: int, draw: float, action: Action = "resend"
    ) -> ReflexAction | None:
        told_ms = outcome.retry_after_ms or 0
        if outcome.permanent or used >= self.max_retries or told_ms > max(self.max_ms, _MAX_OBEYED_MS):
            return None
        return ReflexAction(action, round(told_ms + draw * self.bound_ms(used), 1))


def pace(symptoms: Sequence[Symptom]) -> dict[str, Any]:
    """The fields of a `Paced`. A silence says nothing of how long to pause, so it is left out."""
    attempts = max(1, *(each.attempts for each in symptoms))
    wanted = max(_MIN_RETRIES, 2 * attempts)
    retries = max(1, min(wanted, _MAX_ATTEMPTS // attempts - 1))
    rounds = 1 if retries == wanted else attempts  # So few retries outlast it only with the agent's own.
    outlast_ms = _MARGIN * max(1000, *(0 if each.waited_ms else each.span_ms for each in symptoms))
    base_ms = 100
    while rounds * sum(base_ms * min(30, 2**retry) for retry in range(retries)) / 2 < outlast_ms:
        base_ms = round_up(base_ms + 1)
    return {"base_ms": base_ms, "max_ms": 30 * base_ms, "max_retries": retries}


def silence_of(attempts: Sequence[Exchange], trigger: str, history: History) -> Symptom:
    service = attempts[0].request.service
    work = (each for each in history.exchanges() if each.ok and not each.request.housekeeping)
    # A recording answers at once, and a deadline fitted to that would cut off the real service.
    live = (each for each in work if each.reply and each.reply.source != "recording")
    usual = max((span_ms([each]) for each in live if each.request.service == service), default=None)
    return replace(symptom_of(attempts, trigger), waited_ms=span_ms(attempts[-1:]), usual_ms=usual)


def patience(symptoms: Sequence[Symptom]) -> int:
    """A timeout well above the service's good replies and, if they allow it, within the agent's own."""
    waits = [each.waited_ms for each in symptoms if each.waited_ms]
    if not waits:
        return _USUAL_PATIENCE_MS
    usual = max((each.usual_ms for each in symptoms if each.usual_ms is not None), default=None)
    wanted = _USUAL_PATIENCE_MS if usual is None else max(1000, _MARGIN * usual)
    return round_up(max(100, 1.5 * (usual or 0), min(wanted, min(waits) / 5)))
