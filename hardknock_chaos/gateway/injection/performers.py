"""The sinks that perform a fault's effect on a reply."""

import math
import zlib
from dataclasses import replace
from typing import Generic, TypeVar

from hardknock_chaos.faults.effects import (
    Cut,
    Effect,
    FallSilent,
    Garble,
    HideTools,
    Hold,
    Interrupt,
    LoseReply,
    ReplaceBody,
    Rewrite,
)
from hardknock_chaos.gateway.core.replies import ReplyEditor, ReplyReader
from hardknock_chaos.gateway.core.sink import Head, Relay, Severed, Sink
from hardknock_chaos.gateway.injection.hit import FaultHit
from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.messages import (
    dig,
    encode_json,
    header,
    inflater,
    json_object,
    json_value,
    objects,
    without,
)

AnyEffect = TypeVar("AnyEffect", bound=Effect)
AnyInterrupt = TypeVar("AnyInterrupt", bound=Interrupt)


class ReplyEnded(Exception):
    """The early, orderly end of a reply: the agent has all that it will get."""


class Performer(ReplyReader, Generic[AnyEffect]):
    """A sink that performs the effect of one hit."""

    def __init__(self, onward: Sink, hit: FaultHit, effect: AnyEffect) -> None:
        super().__init__(onward, hit.call)
        self.hit = hit
        self.effect = effect

    def fire_and_blame(self) -> None:
        self.hit.fire()
        self.onward.blame_fault(self.effect.detail)


def is_struck(sink: Sink) -> bool:
    """Whether a fault has put itself in the reply's way."""
    return isinstance(sink, Performer) or (isinstance(sink, Relay) and is_struck(sink.onward))


class Holding(Performer[Hold]):
    """A sink that delays the reply, or each event of a stream."""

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
        self.hit.fire(delay=self.effect.seconds)
        lag = None if self._each_event else self.call.lag
        await self.hit.clock.sleep(lag.rest_of(self.effect.seconds) if lag else self.effect.seconds)


class Losing(Performer[LoseReply]):
    """A sink that drops the reply. It takes all of it first: a service may undo work if its client goes."""

    _is_lost = False

    async def start(self, head: Head) -> None:
        self.begin(head)
        self._is_lost = head.is_genuine
        if not self._is_lost:
            await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        if not self._is_lost:
            await self.onward.send(piece)
        elif self.call.info.result_of:  # a resumed stream may stay open after its response
            for event in self.events_in(piece):
                self.read_event(sse.data_of(event) or b"")
            if self.info.finished:
                await self.finish()

    async def finish(self) -> None:
        if self._is_lost:
            self.hit.fire()
            raise Severed("fault")
        await self.onward.finish()


class _Interrupting(Performer[AnyInterrupt]):
    """A sink that strikes at the first event too many, so a stream with no more to say is left whole."""

    _is_target = False
    _events = 0

    async def interrupt(self) -> None:
        raise NotImplementedError

    async def start(self, head: Head) -> None:
        self._is_target = head.is_stream and head.is_genuine and head.status < 300
        await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        if self._is_target and not self.info.finished and (data := sse.data_of(piece)):
            if self._events == self.effect.after_events:
                await self.interrupt()
            self._events += 1
            self.read_event(data)
        await self.onward.send(piece)


class Cutting(_Interrupting[Cut]):
    """A sink that ends a stream early."""

    async def interrupt(self) -> None:
        self.fire_and_blame()
        if self.effect.aborts:
            raise Severed("fault")
        if self.effect.last_event:
            await self.onward.send(self.effect.last_event)
        await self.onward.finish()
        raise ReplyEnded


class Stalling(_Interrupting[FallSilent]):
    """A sink that passes on nothing but heartbeats, for good or for a time."""

    _inflater = None

    async def start(self, head: Head) -> None:
        if head.is_stream or self.effect.after_events or not head.is_genuine:
            await super().start(head)
        elif self.effect.keepalive and (self.effect.resume_after is None or _may_be_padded(head)):
            self._inflater = inflater(head.headers)
            headers = without(head.headers, "content-encoding")
            await self.onward.start(replace(head, headers=headers, length=None))
            await self._fall_silent(b"\n")
        else:
            await self._fall_silent(b"")
            await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        try:
            piece = self._inflater.decompress(piece) if self._inflater else piece
        except zlib.error:
            self.blame_service("The service sent a body that cannot be decompressed.")
            raise Severed("service") from None
        if piece:
            await super().send(piece)

    async def interrupt(self) -> None:
        await self._fall_silent(self.call.dialect.heartbeat)

    async def _fall_silent(self, heartbeat: bytes) -> None:
        clock, seconds = self.hit.clock, self.effect.resume_after
        self.hit.fire(delay=seconds)
        end = math.inf if seconds is None else clock.now() + seconds
        while heartbeat and self.effect.keepalive and clock.now() + self.effect.keepalive < end:
            await clock.sleep(self.effect.keepalive)
            await self.onward.send(heartbeat)
        await clock.sleep(end - clock.now())


def _may_be_padded(head: Head) -> bool:
    """Whether the body means the same after white space, and can be sent without its compression."""
    is_json = (
        (header(head.headers, "content-type") or "").partition(";")[0].strip().endswith(("/json", "+json"))
    )
    is_readable = header(head.headers, "content-encoding") in (None, "identity") or inflater(head.headers)
    return is_json and bool(is_readable) and head.length != 0


class Editing(Performer[AnyEffect], ReplyEditor):
    """A performer that edits the service's successful replies."""

    def applies_to(self, head: Head) -> bool:
        return head.is_genuine and head.status < 300


class HidingTools(Editing[HideTools]):
    """A sink that removes tools from an MCP tool list."""

    async def edit(self, data: bytes, head: Head) -> bytes | None:
        message = json_object(head.headers, data)
        tools = objects(dig(message, "result", "tools"))
        dropped = [name for tool in tools if self.effect.is_dropped(name := str(tool.get("name")))]
        if not dropped:
            return None
        self.hit.fire(tools=dropped)
        message["result"]["tools"] = [tool for tool in tools if tool.get("name") not in dropped]
        return encode_json(message)


class Garbling(Editing[Garble]):
    """A sink that rewrites the JSON of the answer."""

    async def edit(self, data: bytes, head: Head) -> bytes | None:
        if self.effect.once and self.hit.has_fired:
            return None
        if (document := json_value(head.headers, data, b"{", b"[")) is None:
            return None
        if not self.call.dialect.is_answer(self.call.request, document):
            return None
        if (garbled := self.effect.rewrite(document)) is None:
            return None
        if isinstance(self.effect, Rewrite):
            self.hit.fire()
        else:
            self.fire_and_blame()
        return garbled


class Replacing(Editing[ReplaceBody]):
    """A sink that replaces a body of any size, or all the events of a stream by one."""

    def keep(self, piece: bytes) -> None:
        if not any(self.kept):  # it matters only that there was a body
            self.kept.append(piece)

    def is_too_large(self) -> bool:
        return False

    async def edit(self, data: bytes, head: Head) -> bytes:
        self.fire_and_blame()
        return self.effect.body

    async def edit_event(self, event: bytes, data: bytes, head: Head) -> bytes:
        if self.hit.has_fired:
            return b""
        self.fire_and_blame()
        return self.effect.event
