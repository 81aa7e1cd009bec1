"""The gateway as an MCP client, for the requests that a reflex makes of its own accord."""

import re

from hardknock_chaos.gateway.core.replies import ReplyReader
from hardknock_chaos.gateway.core.sink import Handler, Head, Severed, Sink
from hardknock_chaos.protocols import mcp, mcp_sse, sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Headers, JsonObject, Request, dig, header, json_object, without
from hardknock_chaos.protocols.recognise import MCP

_VERSION = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


class McpResponse(ReplyReader):
    """A sink that collects the response to one request, whether that comes as a body or in a stream."""

    def __init__(self, request: Request) -> None:
        super().__init__(Sink(), Call(0, request, MCP, MCP.describe(request), step=0, attempt=1))
        self.message: JsonObject = {}

    def on_event(self, event: bytes) -> None:
        self._take(json_object((), sse.data_of(event) or b""))

    def on_end(self, head: Head) -> None:
        self._take(json_object(head.headers, self.body()))

    def _take(self, message: JsonObject) -> None:
        if mcp.answers(message, self.call.request):
            self.message = message


async def ask(send: Handler, request: Request) -> McpResponse:
    answer = McpResponse(request)
    try:
        await send(request, answer)
    except Severed:
        answer.head = None
    return answer


async def handshake(send: Handler, opening: Request) -> Headers | None:
    """Open a session by `initialize` or `server/discover`. Returns the headers for its requests, or None.

    A request in a session of HTTP+SSE opens a new stream."""
    session = None if mcp_sse.endpoint_of(opening) is None else mcp_sse.NEW_STREAM
    answer = await ask(send, mcp_sse.in_session(opening, session))
    if answer.head is None or "result" not in answer.message:
        return None
    session = header(answer.head.headers, mcp.SESSION_HEADER)
    own: Headers = ((mcp.SESSION_HEADER, session),) if session else ()
    if mcp.is_stateless(opening):
        return own
    if _VERSION.fullmatch(version := str(dig(answer.message, "result", "protocolVersion"))):
        own += ((mcp.VERSION_HEADER, version),)
    headers = without(opening.headers, "mcp-method", mcp.VERSION_HEADER, mcp.SESSION_HEADER) + own
    ready = Request(opening.method, opening.target, headers).with_json(mcp.INITIALIZED)
    return own if (await ask(send, ready)).head else None
