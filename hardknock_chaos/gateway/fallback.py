"""Sending a call to another service, down that service's own lane."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from itertools import count

import trio

from hardknock_chaos.gateway.mcp_client import Answer, Send, ask, shake_hands
from hardknock_chaos.gateway.sink import Head, Relay, Sink, deliver
from hardknock_chaos.protocols import mcp, sse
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
    without,
)

Reroute = Callable[[Call, Sink, Callable[[], object]], Awaitable[bool]]
"""Gets a call its reply elsewhere, calling back just before. False if the sink was left untouched."""

_MCP_HEADERS = (("content-type", "application/json"), ("accept", "application/json, text/event-stream"))
_MOST_PAGES = 20


class _Elsewhere(Relay):
    def reached(self) -> None:
        """That it reached the fallback is for the fallback's lane to record."""


class Detour:
    """The way to a fallback. `paths` are the base paths of the failing service and of the fallback, whose
    own `credential` is the only one that it gets."""

    def __init__(self, send: Send, paths: tuple[str, str], credential: str | None, *, on_stdio: bool) -> None:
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
        if call.dialect.name == "mcp":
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


class RestoringTools(Relay):
    """Adds to the last page of a tool list those of `tools` that it lacks and the fallback has."""

    def __init__(
        self,
        onward: Sink,
        call: Call,
        tools: Sequence[str],
        reroute: Reroute,
        on_restored: Callable[[], object],
    ) -> None:
        super().__init__(onward)
        self._call = call
        self._tools = tools
        self._reroute = reroute
        self._on_restored = on_restored
        self._head: Head | None = None
        self._body = bytearray()

    async def start(self, head: Head) -> None:
        self._head = head
        if head.is_stream:
            await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        if self._head and self._head.is_stream:
            restored = await self._restored(json_object((), sse.data_of(piece) or b""))
            await self.onward.send(sse.with_data(piece, restored) if restored else piece)
        else:
            self._body += piece

    async def finish(self) -> None:
        if (head := self._head) and not head.is_stream:
            body = bytes(self._body)
            if restored := await self._restored(json_object(head.headers, body)):
                head, body = (
                    replace(head, headers=without(head.headers, "content-encoding", "etag")),
                    restored,
                )
            await self.onward.start(replace(head, length=len(body)))
            if body:
                await self.onward.send(body)
        await self.onward.finish()

    async def _restored(self, message: JsonObject) -> bytes | None:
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
        request, tools = self._call.request, []
        meta = {"_meta": value} if (value := dig(request.json, "params", "_meta")) else {}
        params = meta
        for _ in range(_MOST_PAGES):
            page = request.with_json({**request.json, "params": params})
            await self._reroute(replace(self._call, request=page), answer := Answer(page), lambda: None)
            tools += objects(dig(answer.message, "result", "tools"))
            if not (cursor := dig(answer.message, "result", "nextCursor")):
                break
            params = {**meta, "cursor": cursor}
        return tools
