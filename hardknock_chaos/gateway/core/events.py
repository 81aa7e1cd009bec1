"""The events of a stream, whose pieces are cut anywhere and may be compressed."""

import zlib

from hardknock_chaos.gateway.core.sink import Head, Relay, Sink
from hardknock_chaos.protocols.messages import inflater
from hardknock_chaos.protocols.sse import EventSplitter


class EventReader:
    """The reader of one stream's events. It finds none beyond a flaw in the compression."""

    def __init__(self, head: Head) -> None:
        self._splitter = EventSplitter()
        self._inflater = inflater(head.headers)

    def feed(self, piece: bytes) -> list[bytes]:
        """The events that this piece completes."""
        try:
            return self._splitter.feed(self._inflater.decompress(piece) if self._inflater else piece)
        except zlib.error:
            return []

    def rest(self) -> list[bytes]:
        """What is left of an event that never ended, if anything."""
        return [rest] if (rest := self._splitter.rest()) else []


class WholeEvents(Relay):
    """A sink that passes a stream on one whole event at a time, for a sink that counts or adds events."""

    def __init__(self, onward: Sink) -> None:
        super().__init__(onward)
        self._events: EventReader | None = None

    async def start(self, head: Head) -> None:
        if head.is_stream and head.length != 0:
            self._events, head = EventReader(head), head.unpacked()
        await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        for event in self._events.feed(piece) if self._events else (piece,):
            await self.onward.send(event)

    async def finish(self) -> None:
        for event in self._events.rest() if self._events else ():
            await self.onward.send(event)
        await self.onward.finish()
