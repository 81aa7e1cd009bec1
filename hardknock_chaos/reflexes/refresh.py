from collections.abc import Iterator, Sequence
from typing import Literal, Self

from hardknock_chaos.history import History
from hardknock_chaos.reflexes.base import Strategy, Symptom, span_ms, unresolved_steps


class Refresh(Strategy):
    """Get a fresh credential and resend."""

    algorithm: Literal["refresh_credential_and_resend"] = "refresh_credential_and_resend"
    max_retries: int = 1

    @classmethod
    def symptoms(cls, history: History) -> Iterator[Symptom]:
        for attempts in unresolved_steps(history):
            if attempts[-1].credential_refused:
                service = attempts[0].request.service
                yield Symptom(service, "HTTP_STATUS_401_UNAUTHORIZED", len(attempts), span_ms(attempts))

    @classmethod
    def fit(cls, symptoms: Sequence[Symptom]) -> Self:
        return cls()

    def summary(self) -> str:
        return "refresh the credential and resend"

    def needs(self, service: str) -> str:
        return f"a way to get a fresh credential for {service}"
