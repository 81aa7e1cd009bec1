"""The last word on whether a call may go to its service."""

from typing import Protocol

from hardknock_chaos.gateway.core.sink import Origin, Sink
from hardknock_chaos.history import Requested
from hardknock_chaos.protocols import mcp
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Response, header, json_response

UNCHECKABLE = "Tool calls must come one at a time, each with an id, for the forbid rules to be checked."


class Refused(Exception):
    """Raised before the sink is touched. It passes the reflexes by, so that none works around it."""

    def response(self, call: Call) -> Response:
        text = f"Refused by hardknock-chaos guard. {self}"
        if call.dialect.name == "program":
            return Response(403, (), text.encode(errors="replace"))
        if call.facts.tool:
            return mcp.failed_result(call.request, text)
        if call.request.method == mcp.STDIO:
            return mcp.rpc_error(call.request, mcp.INVALID_REQUEST, text)
        status = 426 if header(call.request.headers, "upgrade") else 403  # so that it falls back to HTTP
        return json_response(status, {"error": {"message": text, "type": "forbidden", "code": "forbidden"}})


class Admission(Protocol):
    async def __call__(self, requested: Requested, origin: Origin, call: Call, sink: Sink) -> None:
        """Carry one attempt, or raise `Refused`."""
