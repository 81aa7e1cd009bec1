"""Tools that vanish."""

from fnmatch import fnmatchcase
from typing import Literal

from hardknock_chaos.faults.base import HTTP_FORMS, Fault, FaultContext, Target, Unsaid
from hardknock_chaos.faults.effects import ChangeRequest, Effect, HideTools, Respond
from hardknock_chaos.history import History, Requested
from hardknock_chaos.protocols import mcp
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import RequestInfo
from hardknock_chaos.protocols.messages import Response


class DropTool(Fault):
    """A tool vanishes: from an MCP server's list, where calls to it fail as unknown, or from the tools
    offered to a model. A program is not found. `at` counts calls to any tool; with `at: 1` it is gone from
    the start."""

    sort_order = 4
    forms = HTTP_FORMS | {"stdio", "program"}

    kind: Literal["drop_tool"] = "drop_tool"
    tool: str | None = None
    """The tool's name, or a glob. It may be left out only for a program."""
    notify: bool = False
    """Tell an MCP client that the list has changed."""
    how: Literal["rpc_error", "result"] = "rpc_error"
    """An MCP call to it gets a JSON-RPC error, or a result marked `isError`."""

    def objection(self, target: Target) -> str | None:
        if target.protocol == "http":
            return "a plain HTTP service has no tools to drop"
        if target.form == "program":
            if self.how == "rpc_error" and "how" in self.model_fields_set:
                return "a program cannot give a JSON-RPC error"
        elif self.tool is None and target.form in self.forms:
            return "drop_tool needs `tool`: the name of the tool to drop, or a glob"
        if self.notify and not target.may_be_mcp:
            return "only an MCP server can notify of a changed tool list"
        return super().objection(target)

    @property
    def strikes_housekeeping(self) -> bool:
        return True

    def matches(self, asked: RequestInfo | Requested) -> bool:
        if asked.method == "tools/list":
            return True
        generates = isinstance(asked, RequestInfo) and asked.generates
        return (asked.tool is not None or generates) and super().matches(asked)

    @property
    def counts_steps(self) -> bool:
        return self.is_bounded  # otherwise the tool is simply gone

    @property
    def is_narrowed(self) -> bool:
        return False

    def is_a_step(self, request: Requested) -> bool:
        return request.service == self.service and request.tool is not None

    def position(self, call: Call, matching_step: int) -> int:
        return call.tool_calls_before + 1

    def steps_in(self, history: History) -> int:
        own = [attempts[-1] for attempts in history.steps() if attempts[-1].request.service == self.service]
        by_a_model = sum(len(each.reply.tool_calls or ()) for each in own if each.reply)
        return by_a_model + sum(each.request.tool is not None for each in own)

    def is_dropped(self, name: str) -> bool:
        return fnmatchcase(name, self.tool or "*")

    def strike(self, call: Call, context: FaultContext) -> Effect | None:
        info = call.info
        if info.method == "tools/list":
            return HideTools(f"{self.tool} is missing from the tool list", self.is_dropped)
        if info.tool is not None and self.is_dropped(info.tool):
            if call.dialect.name == "program":
                return Respond(f"{info.tool} is not found", Response(404), permanent=True, tools=[info.tool])
            text = f"Unknown tool: {info.tool}"
            as_error = mcp.rpc_error(call.request, mcp.INVALID_PARAMS, text)
            response = mcp.failed_result(call.request, text) if self.how == "result" else as_error
            return Respond(f"{info.tool} is an unknown tool", response, permanent=True, tools=[info.tool])
        if dropped := [name for name in info.tools_offered or () if self.is_dropped(name)]:
            request = call.dialect.without_tools(call.request, self.is_dropped)
            return ChangeRequest(f"the model is not offered {', '.join(dropped)}", request, dropped)
        return None

    def announces(self, tool_calls: int, elapsed: float) -> bool:
        # A tool that is gone from the start was never listed, so there is no change to tell of.
        was_there = self.at > 1 or self.after > 0
        return self.notify and was_there and tool_calls + 1 >= self.at and elapsed >= self.after

    def unexercised_hint(self) -> str:
        when = "" if self.at == 1 else f" from tool call {self.at} on"
        if self.tool is None:
            return f"the program was not run{when}"
        return f"no tool named {self.tool} was listed, offered or called{when}"

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        tool = unsaid.pop("tool", None)
        return f"the tool {tool} gone" if tool else f"{unsaid.get('service') or 'the program'} gone"
