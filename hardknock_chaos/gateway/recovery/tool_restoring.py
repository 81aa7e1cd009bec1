"""Offering the agent a dropped tool that a fallback has."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from hardknock_chaos.gateway.core.sink import Head, Relay, Sink
from hardknock_chaos.gateway.recovery.fallback import Reroute
from hardknock_chaos.gateway.recovery.mcp_client import McpResponse
from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import (
    MAX_DOCUMENT_BYTES,
    JsonObject,
    dig,
    encode_json,
    json_object,
    objects,
    without,
)

_MAX_PAGES = 20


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
        self._is_too_large = False

    async def start(self, head: Head) -> None:
        self._head = head
        if head.is_stream:
            await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        if self._head and self._head.is_stream:
            restored = await self._restored(json_object((), sse.data_of(piece) or b""))
            await self.onward.send(sse.with_data(piece, restored) if restored else piece)
        elif self._is_too_large:
            await self.onward.send(piece)
        else:
            self._body += piece
            if self._head and len(self._body) > MAX_DOCUMENT_BYTES:
                self._is_too_large = True
                await self.onward.start(self._head)
                await self.onward.send(bytes(self._body))

    async def finish(self) -> None:
        if (head := self._head) and not (head.is_stream or self._is_too_large):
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
        for _ in range(_MAX_PAGES):
            page = request.with_json({**request.json, "params": params})
            await self._reroute(replace(self._call, request=page), answer := McpResponse(page), lambda: None)
            tools += objects(dig(answer.message, "result", "tools"))
            if not (cursor := dig(answer.message, "result", "nextCursor")):
                break
            params = {**meta, "cursor": cursor}
        return tools
