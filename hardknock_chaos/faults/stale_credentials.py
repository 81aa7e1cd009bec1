from typing import Any, Literal

from hardknock_chaos.faults.base import HTTP_FORMS, Fault, FaultContext
from hardknock_chaos.faults.effects import Respond
from hardknock_chaos.faults.wording import Unsaid
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.credentials import identity_of
from hardknock_chaos.protocols.dialect import ErrorSpec


class StaleCredentials(Fault):
    """The credential presented at step `at` gets 401 from then on; any other goes through."""

    forms = HTTP_FORMS
    happens_once = True

    kind: Literal["stale_credentials"] = "stale_credentials"

    def strike(self, call: Call, moment: FaultContext) -> Respond | None:
        if call.credential is None:
            return None
        presented = set(identity_of(call.credential, call.request))
        dead = moment.memory.setdefault("dead", presented)
        if not dead <= presented:
            if dead & presented:
                moment.memory["partly_changed"] = True
            return None
        response = call.dialect.error(call.request, ErrorSpec(401, "credential", nonce=moment.nonce))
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
