"""The effects that change what a successful reply says."""

from dataclasses import replace

from hardknock_chaos.faults.effects import Garble, HideTools, ReplaceBody
from hardknock_chaos.gateway.core.sink import Head
from hardknock_chaos.gateway.injection.performer import AnyEffect, Performer
from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.messages import (
    MAX_DOCUMENT_BYTES,
    dig,
    encode_json,
    json_object,
    json_value,
    objects,
    without,
)


class _Editing(Performer[AnyEffect]):
    """Edits each event of a stream as it comes, and any other body once it is whole, if not too large."""

    _head: Head | None = None
    _held: list[bytes] | None = None
    _size = 0

    def edit(self, data: bytes, head: Head) -> bytes | None:
        """The new body, or an event's new data; None leaves it as it is."""
        raise NotImplementedError

    def edit_event(self, event: bytes, data: bytes, head: Head) -> bytes:
        edited = self.edit(data, head)
        return event if edited is None else sse.with_data(event, edited)

    async def start(self, head: Head) -> None:
        self._head = head if head.is_genuine and head.status < 300 and head.length != 0 else None
        if self._head and not head.is_stream:
            self._held = []
        else:
            await self.onward.start(replace(head, length=None) if self._head else head)

    async def send(self, piece: bytes) -> None:
        if self._held is not None:
            await self.hold(piece, self._held)
            return
        if self._head and (data := sse.data_of(piece)):
            piece = self.edit_event(piece, data, self._head)
        if piece:
            await self.onward.send(piece)

    async def hold(self, piece: bytes, held: list[bytes]) -> None:
        held.append(piece)
        self._size += len(piece)
        if self._head and max(self._size, self._head.length or 0) > MAX_DOCUMENT_BYTES:
            head, self._head, self._held = self._head, None, None
            await self.onward.start(head)
            for each in held:
                await self.onward.send(each)

    async def finish(self) -> None:
        if self._head and self._held is not None:
            head, body = self._head, b"".join(self._held)
            if body and (edited := self.edit(body, head)) is not None:
                head, body = replace(head, headers=without(head.headers, "content-encoding", "etag")), edited
            await self.onward.start(replace(head, length=len(body)))
            if body:
                await self.onward.send(body)
        await self.onward.finish()


class HidingTools(_Editing[HideTools]):
    def edit(self, data: bytes, head: Head) -> bytes | None:
        message = json_object(head.headers, data)
        tools = objects(dig(message, "result", "tools"))
        dropped = [name for tool in tools if self.effect.is_dropped(name := str(tool.get("name")))]
        if not dropped:
            return None
        self.strike.fire(tools=dropped)
        message["result"]["tools"] = [tool for tool in tools if tool.get("name") not in dropped]
        return encode_json(message)


class Garbling(_Editing[Garble]):
    def edit(self, data: bytes, head: Head) -> bytes | None:
        call = self.strike.call
        if self.effect.once and self.strike.has_fired:
            return None
        if (document := json_value(head.headers, data, b"{", b"[")) is None:
            return None
        if not call.dialect.is_answer(call.request, document):
            return None
        if (garbled := self.effect.rewrite(document)) is not None:
            self.spoil()
        return garbled


class Replacing(_Editing[ReplaceBody]):
    async def hold(self, piece: bytes, held: list[bytes]) -> None:
        if not any(held):  # it matters only that there was a body
            held.append(piece)

    def edit(self, data: bytes, head: Head) -> bytes:
        self.spoil()
        return self.effect.body

    def edit_event(self, event: bytes, data: bytes, head: Head) -> bytes:
        if self.strike.has_fired:
            return b""
        self.spoil()
        return self.effect.event
