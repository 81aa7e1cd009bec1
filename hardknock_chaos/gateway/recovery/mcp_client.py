"""The gateway as an MCP client, for the requests that a reflex makes of its own accord."""

from hardknock_chaos.gateway.core.replies import ReplyReader
from hardknock_chaos.gateway.core.sink import Handler, Head, Severed, Sink
from hardknock_chaos.protocols import mcp, sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import JsonObject, Request, header, json_object, without
from hardknock_chaos.protocols.recognise import MCP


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


async def handshake(send: Handler, initialize: Request) -> McpResponse | None:
    """Open a session. Returns the server's answer to `initialize`, or None if the handshake failed."""
    answer = await ask(send, initialize)
    if answer.head is None or "result" not in answer.message:
        return None
    headers = without(initialize.headers, "mcp-method", "mcp-protocol-version")
    if session := header(answer.head.headers, mcp.SESSION_HEADER):
        headers += ((mcp.SESSION_HEADER, session),)
    ready = Request(initialize.method, initialize.target, headers).with_json(mcp.INITIALIZED)
    return answer if (await ask(send, ready)).head else None
