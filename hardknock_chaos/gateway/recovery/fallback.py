"""Fallbacks: sending a call to another service, through that service's own pipeline."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import trio

from hardknock_chaos.gateway.core.replies import HeadEditor, ReplyEditor
from hardknock_chaos.gateway.core.sink import Handler, Head, Relay, Sink, deliver
from hardknock_chaos.gateway.recovery.mcp_client import McpResponse, ask, handshake
from hardknock_chaos.protocols import mcp
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.credentials import anonymous, presenting, quotes_a_credential
from hardknock_chaos.protocols.mcp_headers import repeating
from hardknock_chaos.protocols.mcp_sse import NEW_STREAM
from hardknock_chaos.protocols.messages import (
    Headers,
    JsonObject,
    Request,
    dig,
    encode_json,
    json_object,
    json_response,
    objects,
)

Reroute = Callable[[Call, Sink, Callable[[], object]], Awaitable[bool]]
"""Has the fallback answer a call, and calls back just before. False if the sink was left untouched."""

_MAX_PAGES = 20
_USUAL_PATHS = ("/mcp", "/sse")
_MCP_HEADERS = (("content-type", "application/json"), ("accept", "application/json, text/event-stream"))


@dataclass
class _Session:
    """How a fallback's MCP server is asked."""

    path: str
    headers: Headers
    tools: list[JsonObject] | None = None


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
        self._sessions: dict[bool, _Session] = {}
        """By whether they are stateless."""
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
        request = anonymous(call.request)
        request = replace(request, target=self._moved(request.target))
        await self._send(self._signed_in(request, call.request), _Elsewhere(sink))
        return True

    def _moved(self, target: str) -> str:
        target = self._paths[1] + target.removeprefix(self._paths[0])
        return target if target.startswith("/") else f"/{target}"

    def _signed_in(self, request: Request, original: Request | None = None) -> Request:
        return presenting(request, self._credential, original) if self._credential else request

    def _request(self, path: str, message: JsonObject, headers: Headers) -> Request:
        body = encode_json({**message, "id": next(self._ids)})
        if self._on_stdio:
            return Request(mcp.STDIO, "", (), body)
        return self._signed_in(Request("POST", path, _MCP_HEADERS + headers, body))

    async def _ask(self, original: Request) -> JsonObject:
        if (session := await self._open(original)) is None:
            return {}
        schema = None
        if mcp.is_stateless(original) and original.json["method"] == "tools/call" and not self._on_stdio:
            if session.tools is None:
                session.tools = await _all_tools(partial(self._in_session, session), original)
            name = dig(original.json, "params", "name")
            schema = next(
                (each.get("inputSchema") for each in session.tools if each.get("name") == name), None
            )
        return await self._in_session(session, original.json, schema)

    async def _in_session(self, session: _Session, message: JsonObject, schema: object = None) -> JsonObject:
        is_stateless = dig(message, "params", "_meta", mcp.VERSION_KEY) is not None
        headers = session.headers + (repeating(message, schema) if is_stateless else ())
        answer = await ask(self._send, self._request(session.path, message, headers))
        if answer.head is None or answer.head.status in (400, 404):
            self._sessions.pop(is_stateless, None)
        return answer.message if answer.head and answer.head.status < 300 else {}

    async def _open(self, original: Request) -> _Session | None:
        is_stateless = mcp.is_stateless(original)
        async with self._opening:
            if is_stateless not in self._sessions and (session := await self._new_session(original)):
                self._sessions[is_stateless] = session
            return self._sessions.get(is_stateless)

    async def _new_session(self, original: Request) -> _Session | None:
        """Find the fallback's path and transport, which need not be the service's."""
        opening = mcp.INITIALIZE
        own: Headers = ()
        if mcp.is_stateless(original):
            if self._on_stdio:
                return _Session("", ())
            opening = {"jsonrpc": "2.0", "method": "server/discover", "params": _meta_of(original)}
            own = repeating(opening)
        status = 0

        def note_status(head: Head) -> Head:
            nonlocal status
            status = head.status
            return head

        async def send(request: Request, sink: Sink) -> None:
            await self._send(request, HeadEditor(sink, note_status))

        paths = [] if original.method == mcp.STDIO else [self._moved(original.path)]
        for path in dict.fromkeys([*paths, *([self._paths[1]] if self._paths[1] else _USUAL_PATHS)]):
            for transport in ((), ((mcp.SESSION_HEADER, NEW_STREAM),)):
                status = 0
                if (
                    headers := await handshake(send, self._request(path, opening, own + transport))
                ) is not None:
                    return _Session(path, headers)
                if status not in (404, 405):
                    return None
        return None


def _meta_of(request: Request) -> JsonObject:
    return {"_meta": meta} if (meta := dig(request.json, "params", "_meta")) else {}


async def _all_tools(
    answer: Callable[[JsonObject], Awaitable[JsonObject]], like: Request
) -> list[JsonObject]:
    """The tools on all pages, asked for in the revision of the request `like`."""
    tools, params = [], _meta_of(like)
    for _ in range(_MAX_PAGES):
        message = await answer(
            {"jsonrpc": "2.0", "id": like.json["id"], "method": "tools/list", "params": params}
        )
        tools += objects(dig(message, "result", "tools"))
        if not (cursor := dig(message, "result", "nextCursor")):
            break
        params = {**params, "cursor": cursor}
    return tools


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
        offered = await _all_tools(self._ask_fallback, self.call.request) if missing else []
        found = [tool for tool in offered if tool.get("name") in missing]
        if not found:
            return None
        self._on_restored()
        listed += found
        return encode_json(message)

    async def _ask_fallback(self, message: JsonObject) -> JsonObject:
        page = self.call.request.with_json(message)
        await self._reroute(replace(self.call, request=page), answer := McpResponse(page), lambda: None)
        return answer.message
