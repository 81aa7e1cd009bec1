"""Fallbacks: sending a call to another service, through that service's own pipeline."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from itertools import count

import trio

from hardknock_chaos.gateway.core.replies import ReplyEditor
from hardknock_chaos.gateway.core.sink import Handler, Head, Relay, Sink, deliver
from hardknock_chaos.gateway.recovery.mcp_client import McpResponse, ask, handshake
from hardknock_chaos.protocols import mcp
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.credentials import anonymous, presenting, quotes_a_credential
from hardknock_chaos.protocols.messages import (
    Headers,
    JsonObject,
    Request,
    dig,
    encode_json,
    header,
    json_object,
    json_response,
    objects,
)

Reroute = Callable[[Call, Sink, Callable[[], object]], Awaitable[bool]]
"""Has the fallback answer a call, and calls back just before. False if the sink was left untouched."""

_MAX_PAGES = 20
_MCP_HEADERS = (("content-type", "application/json"), ("accept", "application/json, text/event-stream"))


class _Elsewhere(Relay):
    def reached(self) -> None:
        """The fallback's own pipeline records that."""


class FallbackRoute:
    """The `Reroute` to one fallback, which gets no credential but its own `credential`.

    `paths` are the base paths of the failing service and of the fallback."""

    def __init__(
        self, send: Handler, paths: tuple[str, str], credential: str | None, *, on_stdio: bool
    ) -> None:
        self._send = send
        self._paths = paths
        self._credential = credential
        self._on_stdio = on_stdio
        self._ids = count(1)
        self._session: Headers | None = None
        self._opening = trio.Lock()

    async def __call__(self, call: Call, sink: Sink, on_rerouted: Callable[[], object]) -> bool:
        if quotes_a_credential(call.request):
            return False
        if call.dialect.needs_handshake:
            if call.info.method not in ("tools/call", "tools/list"):
                return False
            if not (message := await self._ask(call.request)):
                return False
            on_rerouted()
            await deliver(json_response(200, {**message, "id": call.request.json.get("id")}), sink, "service")
            return True
        if self._on_stdio:
            return False
        on_rerouted()
        await self._send(self._readdressed(anonymous(call.request), call.request), _Elsewhere(sink))
        return True

    def _readdressed(self, request: Request, original: Request | None = None) -> Request:
        target = self._paths[1] + request.target.removeprefix(self._paths[0])
        request = replace(request, target=target if target.startswith("/") else f"/{target}")
        return presenting(request, self._credential, original) if self._credential else request

    def _request(self, original: Request, message: JsonObject, headers: Headers) -> Request:
        body = encode_json({**message, "id": next(self._ids)})
        if self._on_stdio:
            return Request(mcp.STDIO, "", (), body)
        path = original.path if original.method != mcp.STDIO else "" if self._paths[1] else "/mcp"
        return self._readdressed(Request("POST", path, _MCP_HEADERS + headers, body))

    async def _ask(self, original: Request) -> JsonObject:
        headers = (
            mcp.stateless_headers(original) if mcp.is_stateless(original) else await self._open(original)
        )
        if headers is None:
            return {}
        answer = await ask(self._send, self._request(original, original.json, headers))
        if answer.head is None or answer.head.status == 404:
            self._session = None
        return answer.message if answer.head and answer.head.status < 300 else {}

    async def _open(self, original: Request) -> Headers | None:
        async with self._opening:
            if self._session is None:
                answer = await handshake(self._send, self._request(original, mcp.INITIALIZE, ()))
                if answer and answer.head:
                    session = header(answer.head.headers, mcp.SESSION_HEADER)
                    self._session = ((mcp.SESSION_HEADER, session),) if session else ()
            return self._session


class RestoringTools(ReplyEditor):
    """A sink that adds to a tool list's last page those of `tools` that only the fallback still has."""

    def __init__(
        self,
        onward: Sink,
        call: Call,
        tools: Sequence[str],
        reroute: Reroute,
        on_restored: Callable[[], object],
    ) -> None:
        super().__init__(onward, call)
        self._tools = tools
        self._reroute = reroute
        self._on_restored = on_restored

    async def edit(self, data: bytes, head: Head) -> bytes | None:
        message = json_object(head.headers, data)
        listed = dig(message, "result", "tools")
        if not isinstance(listed, list) or dig(message, "result", "nextCursor"):
            return None
        missing = [name for name in self._tools if all(dig(tool, "name") != name for tool in listed)]
        found = [tool for tool in await self._offered() if tool.get("name") in missing] if missing else []
        if not found:
            return None
        self._on_restored()
        listed += found
        return encode_json(message)

    async def _offered(self) -> list[JsonObject]:
        request, tools = self.call.request, []
        meta = {"_meta": value} if (value := dig(request.json, "params", "_meta")) else {}
        params = meta
        for _ in range(_MAX_PAGES):
            page = request.with_json({**request.json, "params": params})
            await self._reroute(replace(self.call, request=page), answer := McpResponse(page), lambda: None)
            tools += objects(dig(answer.message, "result", "tools"))
            if not (cursor := dig(answer.message, "result", "nextCursor")):
                break
            params = {**meta, "cursor": cursor}
        return tools
