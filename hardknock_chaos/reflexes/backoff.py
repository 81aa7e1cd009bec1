"""The reflex that backs off."""

from collections.abc import Iterator
from typing import Literal

from hardknock_chaos.common.units import exact_duration
from hardknock_chaos.history import History
from hardknock_chaos.protocols.dialect import is_transient, phrase
from hardknock_chaos.protocols.mcp import INTERNAL_ERROR, RPC_ERROR
from hardknock_chaos.reflexes.base import AttemptOutcome, ReflexAction
from hardknock_chaos.reflexes.pacing import Paced
from hardknock_chaos.reflexes.symptoms import Symptom, symptom_of, unresolved_steps


class Backoff(Paced):
    """Wait out an error that may pass."""

    sort_order = 1

    algorithm: Literal["exponential_backoff_with_full_jitter"] = "exponential_backoff_with_full_jitter"

    @classmethod
    def symptoms(cls, history: History) -> Iterator[Symptom]:
        obeyed = history.waiting_out()
        for attempts in unresolved_steps(history):
            reply = attempts[-1].reply
            if reply is None or reply.permanent or reply is obeyed:  # then it was backing off already
                continue
            if reply.status and is_transient(reply.status):
                name = phrase(reply.status).upper().replace(" ", "_")
                yield symptom_of(attempts, f"HTTP_STATUS_{reply.status}_{name}")
            elif reply.error == RPC_ERROR.format(INTERNAL_ERROR):
                yield symptom_of(attempts, "JSON_RPC_INTERNAL_ERROR")

    def summary(self) -> str:
        first, most = exact_duration(self.base_ms / 1000), exact_duration(self.max_ms / 1000)
        return f"back off with full jitter: {self.max_retries} retries, from {first} doubling up to {most}"

    def react(self, outcome: AttemptOutcome, used: int, draw: float) -> ReflexAction | None:
        return self.retry(outcome, used, draw) if outcome.may_pass else None
