"""Tools that fail."""

from fnmatch import fnmatchcase
from typing import Literal

from hardknock_chaos.faults.base import Fault, FaultContext, Target, Unsaid
from hardknock_chaos.faults.effects import Effect, Respond, Sever
from hardknock_chaos.history import Requested
from hardknock_chaos.protocols import mcp
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import RequestInfo
from hardknock_chaos.protocols.messages import Response


class ToolError(Fault):
    """An MCP tool or a program fails, without having done its work."""

    sort_order = 10
    forms = frozenset({"url", "start", "stdio", "program"})

    kind: Literal["tool_error"] = "tool_error"
    tool: str | None = None
    """The tool's name, or a glob; any tool by default."""
    how: Literal["result", "rpc_error", "crash"] = "result"
    """A result marked `isError` (a program exits non-zero), a JSON-RPC error, or a crash: a stdio server or
    a program dies, and an HTTP connection closes."""

    def objection(self, target: Target) -> str | None:
        if target.form == "program":
            return "a program cannot give a JSON-RPC error" if self.how == "rpc_error" else None
        if target.form in self.forms and not target.may_be_mcp:
            return f"tool_error needs an MCP server or a program, and this service speaks {target.protocol}"
        return super().objection(target)

    @property
    def is_narrowed(self) -> bool:
        return self.tool is not None or super().is_narrowed

    def matches(self, asked: RequestInfo | Requested) -> bool:
        tool = asked.tool
        return tool is not None and fnmatchcase(tool, self.tool or "*") and super().matches(asked)

    def strike(self, call: Call, context: FaultContext) -> Effect:
        tool = call.info.tool
        if self.how == "crash":
            return Sever(f"{tool} crashed")
        if call.dialect.name == "program":
            return Respond(f"{tool} failed", Response(500, body=f"{tool}: internal error\n".encode()))
        if self.how == "rpc_error":
            error = mcp.rpc_error(call.request, mcp.INTERNAL_ERROR, "Internal error")
            return Respond(f"{tool} gave a JSON-RPC error", error)
        return Respond(f"{tool} failed", mcp.failed_result(call.request, f"Error executing tool {tool}"))

    def unexercised_hint(self) -> str:
        if self.at > 1:
            return super().unexercised_hint()
        return f"no tool named {self.tool} was called" if self.tool else "no matching tool was called"

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        hows = {"rpc_error": "giving JSON-RPC errors", "crash": "crashing"}
        which = f"the tool {tool}" if (tool := unsaid.pop("tool", None)) else "tools"
        return f"{which} {hows.get(unsaid.pop('how', ''), 'failing')}"
