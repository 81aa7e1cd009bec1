"""Credentials that expire."""

from typing import Any, Literal

from hardknock_chaos.faults.base import Fault, FaultContext, Unsaid
from hardknock_chaos.faults.effects import Respond
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.credentials import identity_of
from hardknock_chaos.protocols.dialect import ErrorSpec


class StaleCredentials(Fault):
    """The credential presented at step `at` gets 401 from then on; any other goes through."""

    sort_order = 3
    happens_once = True

    kind: Literal["stale_credentials"] = "stale_credentials"

    def strike(self, call: Call, context: FaultContext) -> Respond | None:
        if call.credential is None:
            return None
        presented = set(identity_of(call.credential, call.request))
        dead = context.memory.setdefault("dead", presented)
        if not dead <= presented:
            if dead & presented:
                context.memory["partly_changed"] = True
            return None
        response = call.dialect.error(call.request, ErrorSpec(401, "credential", nonce=context.nonce))
        return Respond("the credential has expired", response)

    def doubt(self, memory: dict[str, Any]) -> str | None:
        if "partly_changed" not in memory:
            return None
        return (
            f"stale_credentials cannot tell whether the agent renewed its credential for {self.service}: "
            "only some of its cookies, or of the fields of its Authorization header, changed. "
            "Use http_error with status 401 instead, and test for the renewal in a check."
        )

    def unexercised_hint(self) -> str:
        return f"no request from matching step {self.at} on presented a credential"

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        return "an expired credential"
