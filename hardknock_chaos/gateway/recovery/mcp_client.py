"""The gateway as an MCP client, for the requests that a reflex makes of its own accord."""

from hardknock_chaos.gateway.core.sink import Handler, Head, Severed, Sink
from hardknock_chaos.protocols import mcp, sse
from hardknock_chaos.protocols.messages import (
    MAX_DOCUMENT_BYTES,
    JsonObject,
    Request,
    header,
    json_object,
    without,
)


class McpResponse(Sink):
    """Collects the response to one request, whether it comes as a body or in a stream."""

    def __init__(self, request: Request) -> None:
        self.head: Head | None = None
        self.message: JsonObject = {}
        self._request = request
        self._body = bytearray()

    async def start(self, head: Head) -> None:
        self.head = head

    async def send(self, piece: bytes) -> None:
        if self.head and self.head.is_stream:
            self._take(json_object((), sse.data_of(piece) or b""))
        elif len(self._body) <= MAX_DOCUMENT_BYTES:
            self._body += piece

    async def finish(self) -> None:
        if self.head:
            self._take(json_object(self.head.headers, bytes(self._body)))

    def _take(self, message: JsonObject) -> None:
        if mcp.answers(message, self._request):
            self.message = message


async def ask(send: Handler, request: Request) -> McpResponse:
    answer = McpResponse(request)
    try:
        await send(request, answer)
    except Severed:
        answer.head = None
    return answer


async def shake_hands(send: Handler, initialize: Request) -> McpResponse | None:
    """The server's answer to `initialize`, once it has been told that the client is ready."""
    answer = await ask(send, initialize)
    if answer.head is None or "result" not in answer.message:
        return None
    headers = without(initialize.headers, "mcp-method", "mcp-protocol-version")
    if session := header(answer.head.headers, mcp.SESSION_HEADER):
        headers += ((mcp.SESSION_HEADER, session),)
    ready = Request(initialize.method, initialize.target, headers).with_json(mcp.INITIALIZED)
    return answer if (await ask(send, ready)).head else None
