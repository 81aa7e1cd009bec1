from collections.abc import Iterator, Sequence
from typing import Literal, Self

from hardknock_chaos.history import History
from hardknock_chaos.protocols.dialect import phrase
from hardknock_chaos.reflexes.base import Strategy, Symptom, round_up, span_ms, unresolved_steps
from hardknock_chaos.units import exact_duration

_FEWEST_RETRIES = 6
_MOST_RETRIES = 64
# A failing trial shows only how long the trouble lasted at least, and a jittered wait can be short.
_MARGIN = 3


def is_transient(status: int | None) -> bool:
    return status is not None and (status in (408, 429) or status >= 500)


class Backoff(Strategy):
    """Resend after a random wait of up to `base_ms`, doubling that bound each time up to `max_ms`."""

    algorithm: Literal["exponential_backoff_with_full_jitter"] = "exponential_backoff_with_full_jitter"
    base_ms: int
    max_ms: int
    max_retries: int

    @classmethod
    def symptoms(cls, history: History) -> Iterator[Symptom]:
        obeyed = history.waiting_out()
        for attempts in unresolved_steps(history):
            reply = attempts[-1].reply
            if reply is obeyed:
                continue  # it was backing off already
            if reply and reply.status and is_transient(reply.status) and not reply.permanent:
                trigger = f"HTTP_STATUS_{reply.status}_{phrase(reply.status).upper().replace(' ', '_')}"
                lasted = span_ms(attempts) + (reply.retry_after_ms or 0)
                yield Symptom(attempts[0].request.service, trigger, len(attempts), lasted)

    @classmethod
    def fit(cls, symptoms: Sequence[Symptom]) -> Self:
        retries = min(max(_FEWEST_RETRIES, 2 * max(each.attempts for each in symptoms)), _MOST_RETRIES)
        outlast_ms = _MARGIN * max(1000, *(each.span_ms for each in symptoms))
        base_ms = 100
        while (
            fitted := cls(base_ms=base_ms, max_ms=30 * base_ms, max_retries=retries)
        ).mean_wait_ms < outlast_ms:
            base_ms = round_up(base_ms + 1)
        return fitted

    def bound_ms(self, retry: int) -> float:
        return float(min(self.max_ms, self.base_ms * 2**retry))

    @property
    def mean_wait_ms(self) -> float:
        return sum(self.bound_ms(retry) for retry in range(self.max_retries)) / 2

    def summary(self) -> str:
        first, most = exact_duration(self.base_ms / 1000), exact_duration(self.max_ms / 1000)
        return f"back off with full jitter: {self.max_retries} retries, from {first} doubling up to {most}"
