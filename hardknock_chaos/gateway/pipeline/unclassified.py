"""Requests that a fault or a `forbid` rule may be meant for, though the gateway cannot tell."""

from collections.abc import Callable, Sequence

from hardknock_chaos.campaign.model.rules import CallPattern, Rule
from hardknock_chaos.gateway.core.replies import ReplyReader
from hardknock_chaos.gateway.core.sink import Backend, Sink
from hardknock_chaos.history import Noted
from hardknock_chaos.protocols import mcp_sse, sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import RequestInfo
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.recognise import MCP


class UnclassifiedRequests:
    """The check for such requests to one service. Each note that it gives makes the trial inconclusive."""

    def __init__(self, service: str, rules: Sequence[Rule], *, has_faults: bool) -> None:
        self._service = service
        self._never = [rule.call for rule in rules if rule.call and rule.call.service in (None, service)]
        self._once = [rule.twice for rule in rules if rule.twice and rule.twice.service in (None, service)]
        self._matters = has_faults or bool(self._never or self._once)

    def note_on(self, call: Call) -> Noted | None:
        info = call.info
        if not self._matters or info.generates:
            return None
        if info.tool is None:
            return self._unseen_tool_call() if call.dialect.hides_a_tool_call(call.request) else None
        if method := _possibly_meant(self._never, info):
            return self._unseen_method(info, method)
        if call.attempt > 1 and (method := _possibly_meant(self._once, info)):
            return self._unseen_method(info, method)
        return None

    def note_on_line(self, line: Request) -> Noted | None:
        """The note on a line to a stdio server that is no JSON-RPC request."""
        return self._unseen_tool_call() if self._matters and MCP.hides_a_tool_call(line) else None

    async def check_stream(
        self, add: Callable[[Noted], object], onward: Backend, call: Call, sink: Sink
    ) -> None:
        """Middleware for a GET that asks for events."""

        def check(event: bytes) -> None:
            if note := self._note_on_first_event(call, event):
                add(note)

        await onward(call, _FirstEvent(sink, call, check) if self._matters else sink)

    def _note_on_first_event(self, call: Call, event: bytes) -> Noted | None:
        """The note on a stream that was wrongly taken for MCP over HTTP+SSE, or wrongly not."""
        names_an_endpoint = mcp_sse.endpoint_in(event) is not None
        if names_an_endpoint == (call.dialect is MCP):
            return None
        if names_an_endpoint:
            text = (
                f"{self._service} speaks MCP over HTTP+SSE, but its stream at {call.request.path} was not "
                "taken for that, so faults and `forbid` miss its replies. Give it `protocol: mcp`."
            )
        elif mcp_sse.has_the_usual_path(call.request) and b"jsonrpc" not in event:
            text = (
                f"The stream of {self._service} at {call.request.path} was taken for MCP by its path, so "
                f"faults and `forbid` passed it by. Give {self._service} `protocol: http`."
            )
        else:
            return None
        return Noted(text=text, spoils="inconclusive", code="unseen_call")

    def _unseen_tool_call(self) -> Noted:
        text = (
            f"The agent sent {self._service} what may be a tool call that faults and `forbid` cannot see: in "
            "a batch, with no id, or unreadable. Have it send each call as a JSON-RPC request of its own."
        )
        return Noted(text=text, spoils="inconclusive", code="unseen_call")

    def _unseen_method(self, info: RequestInfo, method: str) -> Noted:
        text = (
            f"Whether the agent's run of {info.tool} broke the `forbid` rule on `{method}` is not known: "
            "that may have been the value of an option, or a part of an alias that did not run. "
            "Leave `method` out of the rule, or test for the act in a check."
        )
        return Noted(text=text, spoils="inconclusive", code="unseen_call")


class _FirstEvent(ReplyReader):
    """A reader that calls back with the first event of a stream that has data."""

    def __init__(self, onward: Sink, call: Call, tell: Callable[[bytes], None]) -> None:
        super().__init__(onward, call)
        self.limit = 0
        self._tell: Callable[[bytes], None] | None = tell

    def on_event(self, event: bytes) -> None:
        if self._tell and sse.data_of(event):
            tell, self._tell = self._tell, None
            tell(event)


def _possibly_meant(patterns: Sequence[CallPattern], info: RequestInfo) -> str | None:
    """The method of a pattern that fits only if some later argument is the subcommand."""
    for pattern in patterns:
        surely, possibly = (
            any(pattern.fits(method, info.path, info.tool, None) for method in methods)
            for methods in ((info.method, *info.subcommands), info.possible_methods)
        )
        if possibly and not surely:
            return pattern.method
    return None
