"""The reflex that reconnects to an MCP server."""

from collections.abc import Iterator, Sequence
from typing import Literal

from hardknock_chaos.history import History
from hardknock_chaos.reflexes.base import AttemptOutcome, ReflexAction, ReflexResources
from hardknock_chaos.reflexes.pacing import Paced
from hardknock_chaos.reflexes.symptoms import Symptom, symptom_of, unresolved_steps, unsafe_calls


class Reconnect(Paced):
    """Start a dead stdio server again, or open a new session over HTTP; redo the handshake and resend."""

    sort_order = 5
    waits_out_errors = False

    algorithm: Literal["reconnect_and_resend"] = "reconnect_and_resend"

    @classmethod
    def symptoms(cls, history: History) -> Iterator[Symptom]:
        for attempts in unresolved_steps(history):
            request, reply = attempts[-1].request, attempts[-1].reply
            if request.protocol != "mcp" or reply is None:
                continue
            if request.path is None and reply.ending == "lost":
                yield symptom_of(attempts, "MCP_SERVER_EXITED")
            elif attempts[-1].session_gone and request.method not in ("GET", "DELETE"):
                yield symptom_of(attempts, "MCP_SESSION_EXPIRED")

    def summary(self) -> str:
        return f"reconnect, redo the MCP handshake and resend: {self.max_retries} retries"

    def needs(self, resources: ReflexResources, symptoms: Sequence[Symptom]) -> str | None:
        if unsafe := unsafe_calls(symptoms):
            where = f"`services.{resources.service}.safe_to_repeat`"
            return f"{', '.join(unsafe)} made harmless to repeat, and listed in {where}"
        return None

    def react(self, outcome: AttemptOutcome, used: int, draw: float) -> ReflexAction | None:
        is_gone = outcome.session_gone or outcome.server_died
        return self.retry(outcome, used, draw, "reconnect") if is_gone else None
