"""The effects that keep a reply, or the rest of one, from the agent."""

from dataclasses import replace
from typing import TypeVar

import trio

from hardknock_chaos.faults.effects import Cut, FallSilent, Hold, Interrupt, LoseReply
from hardknock_chaos.gateway.core.sink import Head, Severed
from hardknock_chaos.gateway.injection.performer import Concluded, Performer
from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.messages import without

AnyInterrupt = TypeVar("AnyInterrupt", bound=Interrupt)


class Holding(Performer[Hold]):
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
        lag = None if self._each_event else self.call.lag
        await trio.sleep(lag.rest_of(self.effect.seconds) if lag else self.effect.seconds)


class Losing(Performer[LoseReply]):
    """Takes the whole reply first: a service may drop its work when its client goes."""

    _is_lost = False

    async def start(self, head: Head) -> None:
        self._is_lost = head.is_genuine
        if not self._is_lost:
            await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        if not self._is_lost:
            await self.onward.send(piece)

    async def finish(self) -> None:
        if self._is_lost:
            self.strike.fire()
            raise Severed("fault")
        await self.onward.finish()


class _Interrupting(Performer[AnyInterrupt]):
    """Strikes at the first event too many, so that a stream which had nothing more to say is left whole."""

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
    async def interrupt(self) -> None:
        self.spoil()
        if self.effect.aborts:
            raise Severed("fault")
        if self.effect.last_event:
            await self.onward.send(self.effect.last_event)
        await self.onward.finish()
        raise Concluded


class Stalling(_Interrupting[FallSilent]):
    async def start(self, head: Head) -> None:
        if head.is_stream or self.effect.after_events or not head.is_genuine:
            await super().start(head)
            return
        if self.effect.keepalive:
            headers = without(head.headers, "content-encoding")
            await self.onward.start(replace(head, headers=headers, length=None))
        await self._fall_silent(b"\n")

    async def interrupt(self) -> None:
        await self._fall_silent(self.call.dialect.heartbeat)

    async def _fall_silent(self, heartbeat: bytes) -> None:
        self.strike.fire()
        while self.effect.keepalive and heartbeat:
            await trio.sleep(self.effect.keepalive)
            await self.onward.send(heartbeat)
        await trio.sleep_forever()
