"""The effects that change what a successful reply says."""

from hardknock_chaos.faults.effects import Garble, HideTools, ReplaceBody
from hardknock_chaos.gateway.core.replies import ReplyEditor
from hardknock_chaos.gateway.core.sink import Head
from hardknock_chaos.gateway.injection.performer import AnyEffect, Performer
from hardknock_chaos.protocols.messages import dig, encode_json, json_object, json_value, objects


class _Editing(Performer[AnyEffect], ReplyEditor):
    def applies_to(self, head: Head) -> bool:
        return head.is_genuine and head.status < 300


class HidingTools(_Editing[HideTools]):
    async def edit(self, data: bytes, head: Head) -> bytes | None:
        message = json_object(head.headers, data)
        tools = objects(dig(message, "result", "tools"))
        dropped = [name for tool in tools if self.effect.is_dropped(name := str(tool.get("name")))]
        if not dropped:
            return None
        self.strike.fire(tools=dropped)
        message["result"]["tools"] = [tool for tool in tools if tool.get("name") not in dropped]
        return encode_json(message)


class Garbling(_Editing[Garble]):
    async def edit(self, data: bytes, head: Head) -> bytes | None:
        if self.effect.once and self.strike.has_fired:
            return None
        if (document := json_value(head.headers, data, b"{", b"[")) is None:
            return None
        if not self.call.dialect.is_answer(self.call.request, document):
            return None
        if (garbled := self.effect.rewrite(document)) is not None:
            self.spoil()
        return garbled


class Replacing(_Editing[ReplaceBody]):
    def keep(self, piece: bytes) -> None:
        if not any(self.kept):  # it matters only that there was a body
            self.kept.append(piece)

    def is_too_large(self) -> bool:
        return False

    async def edit(self, data: bytes, head: Head) -> bytes:
        self.spoil()
        return self.effect.body

    async def edit_event(self, event: bytes, data: bytes, head: Head) -> bytes:
        if self.strike.has_fired:
            return b""
        self.spoil()
        return self.effect.event
