"""Offering the agent a dropped tool that a fallback has."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from hardknock_chaos.gateway.core.replies import ReplyEditor
from hardknock_chaos.gateway.core.sink import Head, Sink
from hardknock_chaos.gateway.recovery.fallback import Reroute
from hardknock_chaos.gateway.recovery.mcp_client import McpResponse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import (
    JsonObject,
    dig,
    encode_json,
    json_object,
    objects,
)

_MAX_PAGES = 20


class RestoringTools(ReplyEditor):
    """Adds to the last page of a tool list those of `tools` that it lacks and the fallback has."""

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
