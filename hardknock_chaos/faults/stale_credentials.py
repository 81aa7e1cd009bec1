from typing import Literal

from hardknock_chaos.faults.base import HTTP_FORMS, Fault, Moment
from hardknock_chaos.faults.effects import Respond
from hardknock_chaos.faults.wording import Unsaid
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import Trouble


class StaleCredentials(Fault):
    """The credential presented at step `at` gets 401 from then on; any other goes through."""

    forms = HTTP_FORMS

    kind: Literal["stale_credentials"] = "stale_credentials"

    def strike(self, call: Call, moment: Moment) -> Respond | None:
        if call.credential is None or moment.memory.setdefault("dead", call.credential) != call.credential:
            return None
        response = call.dialect.error(call.request, Trouble(401, "credential", nonce=moment.nonce))
        return Respond("the credential has expired", response)

    def unexercised_hint(self) -> str:
        return f"no request from matching step {self.at} on presented a credential"

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        return "an expired credential"
