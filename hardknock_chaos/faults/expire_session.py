"""MCP sessions that expire."""

from typing import Any, Literal

from hardknock_chaos.faults.base import Fault, FaultContext, Target, Unsaid
from hardknock_chaos.faults.effects import Respond
from hardknock_chaos.protocols import mcp
from hardknock_chaos.protocols.call import Call


class ExpireSession(Fault):
    """The MCP session id presented at step `at` gets 404 from then on, whatever it asks for; a new session
    goes through. HTTP+SSE has sessions, and so has streamable HTTP before the revision 2026-07-28."""

    sort_order = 11
    forms = frozenset({"url", "start"})
    happens_once = True

    kind: Literal["expire_session"] = "expire_session"

    def objection(self, target: Target) -> str | None:
        if target.form in self.forms and not target.may_be_mcp:
            return f"expire_session needs an MCP server, and this service speaks {target.protocol}"
        return super().objection(target)

    def pursues(self, call: Call, memory: dict[str, Any]) -> bool:
        return call.session is not None and memory.get("dead") == call.session

    def strike(self, call: Call, context: FaultContext) -> Respond | None:
        if call.session is None or context.memory.setdefault("dead", call.session) != call.session:
            return None
        return Respond("the session has expired", mcp.session_not_found())

    def unexercised_hint(self) -> str:
        return f"no request from matching step {self.at} on had a session id (stateless MCP has none)"

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        return "an expired session"
