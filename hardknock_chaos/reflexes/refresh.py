"""The reflex that renews a credential."""

from collections.abc import Iterator, Sequence
from typing import Literal

from hardknock_chaos.history import History
from hardknock_chaos.reflexes.base import AttemptOutcome, ReflexAction, ReflexResources, Strategy
from hardknock_chaos.reflexes.symptoms import Symptom, symptom_of, unresolved_steps


class Refresh(Strategy):
    """Get a fresh credential and resend."""

    sort_order = 2
    waits_out_errors = False

    algorithm: Literal["refresh_credential_and_resend"] = "refresh_credential_and_resend"
    max_retries: int = 1

    @classmethod
    def symptoms(cls, history: History) -> Iterator[Symptom]:
        for attempts in unresolved_steps(history):
            if attempts[-1].credential_refused:
                yield symptom_of(attempts, "HTTP_STATUS_401_UNAUTHORIZED")

    def summary(self) -> str:
        return "refresh the credential and resend"

    def needs(self, resources: ReflexResources, symptoms: Sequence[Symptom]) -> str | None:
        if resources.has_refresh:
            return None
        if resources.form == "script":
            real = f"a real service in place of the script of {resources.service}"
            return f"{real}, with an `auth.refresh` command"
        return f"a command in `services.{resources.service}.auth.refresh` that prints a fresh credential"

    def react(self, outcome: AttemptOutcome, used: int, draw: float) -> ReflexAction | None:
        return ReflexAction("refresh") if outcome.credential_refused and used < self.max_retries else None
