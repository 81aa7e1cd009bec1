"""The effects that act on a reply, each as a sink around the next."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Generic, TypeVar

import trio

from hardknock_chaos.faults.effects import Effect, HideTools, Hold
from hardknock_chaos.gateway.sink import Head, Relay, Sink
from hardknock_chaos.gateway.strike import Strike
from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.messages import dig, encode_json, json_object, objects, without

AnyEffect = TypeVar("AnyEffect", bound=Effect)


class _Performer(Relay, Generic[AnyEffect]):
    def __init__(self, onward: Sink, strike: Strike, effect: AnyEffect) -> None:
        super().__init__(onward)
        self.strike = strike
        self.effect = effect


class _Holding(_Performer[Hold]):
    _each_event = False

    async def start(self, head: Head) -> None:
        self._each_event = self.effect.each_event and head.is_stream
        if not self._each_event:
            await self._hold()
        await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        if self._each_event:
            await self._hold()
        await self.onward.send(piece)

    async def _hold(self) -> None:
        self.strike.fire(delay=self.effect.seconds)
        await trio.sleep(self.effect.seconds)


class _Editing(_Performer[AnyEffect]):
    """Edits a successful reply: each event of a stream as it comes, any other body once it is whole."""

    _head: Head | None = None
    _body: bytearray | None = None

    def edit(self, data: bytes, head: Head) -> bytes | None:
        """The new body, or an event's new data; None leaves it as it is."""
        raise NotImplementedError

    async def start(self, head: Head) -> None:
        self._head = head if head.status < 300 and head.length != 0 else None
        if self._head and not head.is_stream:
            self._body = bytearray()
        else:
            await self.onward.start(replace(head, length=None) if self._head else head)

    async def send(self, piece: bytes) -> None:
        if self._body is not None:
            self._body += piece
            return
        data = sse.data_of(piece) if self._head else None
        edited = self.edit(data, self._head) if data and self._head else None
        await self.onward.send(piece if edited is None else sse.with_data(piece, edited))

    async def finish(self) -> None:
        if self._head and self._body is not None:
            head, body = self._head, bytes(self._body)
            if (edited := self.edit(body, head)) is not None:
                head, body = replace(head, headers=without(head.headers, "content-encoding", "etag")), edited
            await self.onward.start(replace(head, length=len(body)))
            if body:
                await self.onward.send(body)
        await self.onward.finish()


class _HidingTools(_Editing[HideTools]):
    def edit(self, data: bytes, head: Head) -> bytes | None:
        message = json_object(head.headers, data)
        tools = objects(dig(message, "result", "tools"))
        dropped = [name for tool in tools if self.effect.is_dropped(name := str(tool.get("name")))]
        if not dropped:
            return None
        self.strike.fire(tools=dropped)
        message["result"]["tools"] = [tool for tool in tools if tool.get("name") not in dropped]
        return encode_json(message)


_PERFORMERS: dict[type[Effect], Callable[[Sink, Strike, Any], Sink]] = {
    Hold: _Holding,
    HideTools: _HidingTools,
}


def wrap(sink: Sink, strike: Strike) -> Sink:
    """The sink with the strike's effect on the reply, if it has one."""
    performer = _PERFORMERS.get(type(strike.effect))
    return performer(sink, strike, strike.effect) if performer else sink
