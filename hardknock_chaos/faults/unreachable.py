"""A service that cannot be reached."""

from typing import Any, Literal

from hardknock_chaos.faults.base import Fault, FaultContext, Unsaid
from hardknock_chaos.faults.effects import REFUSED, WARNING, Sever, Swallow
from hardknock_chaos.history import CONNECTION
from hardknock_chaos.protocols.call import Call


class Unreachable(Fault):
    """The service is down: no request reaches it, for a `duration` from the first attempt that meets this.

    [Outages](services.md#a-service-that-is-down) has the details of `refused`."""

    sort_order = 17

    kind: Literal["unreachable"] = "unreachable"
    how: Literal["refused", "reset", "silent"] = "refused"
    """`connect` fails with ECONNREFUSED; the connection is reset once the request is sent; or the request is
    never answered, even after the outage."""

    @property
    def refuses_connections(self) -> bool:
        return self.how == "refused" and not self.is_off

    @property
    def can_be_aimed(self) -> bool:
        return self.how != "refused"

    @property
    def calls_for_waiting(self) -> bool:
        return True

    def pursues(self, call: Call, memory: dict[str, Any]) -> bool:
        is_its_port = (call.info.endpoint == "token") == bool(self.match and self.match.token_endpoint)
        return call.info.method == CONNECTION and is_its_port and (not self._needs_a_request or bool(memory))

    def strike(self, call: Call, context: FaultContext) -> Sever | Swallow | None:
        if self.how == "silent":
            return Swallow("the request was never answered")
        if call.info.method == CONNECTION:
            return Sever("the connection was refused", code=REFUSED)
        if self.how == "reset" or call.was_let_in is None:
            return Sever("the connection was reset", resets=True)
        if not call.was_let_in:
            return Sever("the connection could not be refused, and was reset", resets=True, code=WARNING)
        if self._needs_a_request and not context.memory:
            # To get past this is not yet to survive a refused connection.
            context.memory["is_down"] = True
            return Sever("the service went down, which reset the connection", resets=True, code=WARNING)
        return None

    @property
    def _needs_a_request(self) -> bool:
        """Whether `match` asks about something that a connection does not show."""
        return bool(self.match and self.match.model_fields_set - {"token_endpoint"})

    def unexercised_hint(self) -> str:
        if self.how == "refused" and self._needs_a_request:
            return "the agent tried no connection in an outage that a matching request began"
        if self.how == "refused" and self.at == 1 and not (self.after or self.match):
            return "the agent tried no connection that could be refused"
        return super().unexercised_hint()

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        how = unsaid.pop("how", "refused")
        return "requests going unanswered" if how == "silent" else f"{how} connections"
