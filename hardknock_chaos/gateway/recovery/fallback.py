"""Sending a call to another service, down that service's own lane."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from itertools import count

import trio

from hardknock_chaos.gateway.core.sink import Handler, Relay, Sink, deliver
from hardknock_chaos.gateway.recovery.mcp_client import ask, shake_hands
from hardknock_chaos.protocols import mcp
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.credentials import anonymous, presenting, quotes_a_credential
from hardknock_chaos.protocols.messages import (
    Headers,
    JsonObject,
    Request,
    encode_json,
    header,
    json_response,
)

Reroute = Callable[[Call, Sink, Callable[[], object]], Awaitable[bool]]
"""Gets a call its reply elsewhere, calling back just before. False if the sink was left untouched."""

_MCP_HEADERS = (("content-type", "application/json"), ("accept", "application/json, text/event-stream"))


class _Elsewhere(Relay):
    def reached(self) -> None:
        """That it reached the fallback is for the fallback's lane to record."""


class FallbackRoute:
    """The way to a fallback. `paths` are the base paths of the failing service and of the fallback, whose
    own `credential` is the only one that it gets."""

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

    async def __call__(self, call: Call, sink: Sink, on_going: Callable[[], object]) -> bool:
        if quotes_a_credential(call.request):
            return False
        if call.dialect.needs_handshake:
            if call.facts.method not in ("tools/call", "tools/list"):
                return False
            if not (message := await self._ask(call.request)):
                return False
            on_going()
            await deliver(json_response(200, {**message, "id": call.request.json.get("id")}), sink, "service")
            return True
        if self._on_stdio:
            return False
        on_going()
        await self._send(self._readdressed(anonymous(call.request), call), _Elsewhere(sink))
        return True

    def _readdressed(self, request: Request, call: Call | None = None) -> Request:
        request = replace(request, target=self._paths[1] + request.target.removeprefix(self._paths[0]))
        if not request.target.startswith("/"):
            request = replace(request, target=f"/{request.target}")
        return (
            presenting(request, self._credential, call.request if call else None)
            if self._credential
            else request
        )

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
                answer = await shake_hands(self._send, self._request(original, mcp.INITIALIZE, ()))
                if answer and answer.head:
                    session = header(answer.head.headers, mcp.SESSION_HEADER)
                    self._session = ((mcp.SESSION_HEADER, session),) if session else ()
            return self._session
