"""Where a reply goes, piece by piece."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import trio

from hardknock_chaos.history import Source
from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Headers, Response, header


@dataclass(slots=True)
class Head:
    status: int
    headers: Headers
    length: int | None = None
    """Of the body, where that is known up front."""
    source: Source = "service"
    permanent: bool = False
    switched: tuple[trio.abc.Stream, bytes] | None = None
    """After a 101, the service's connection and what was read from it too soon. The last sink closes it."""
    is_stream: bool = field(init=False)
    """Its body is server-sent events, and each piece of it is one whole event."""

    def __post_init__(self) -> None:
        kind = (header(self.headers, "content-type") or "").lower()
        self.is_stream = kind.startswith("text/event-stream")

    @property
    def is_genuine(self) -> bool:
        """The service gave it, now or in a recording."""
        return self.source in ("service", "recording")


class Severed(Exception):
    """The reply breaks off here, and the agent's connection with it."""

    def __init__(self, source: Source) -> None:
        self.source: Source = source


class Sink:
    """Takes a reply: `start`, any number of `send`, then `finish`."""

    asked_at: float | None = None
    """When the agent's request was all there, if the transport knows."""

    def reached(self) -> None:
        """The request is with the service."""

    def troubled(self, text: str, *, silent_since: float | None = None, is_ours: bool = False) -> None:
        """The service itself misbehaved."""

    def spoiled(self, error: str) -> None:
        """A fault is about to ruin this reply, whatever its status says."""

    async def start(self, head: Head) -> None:
        pass

    async def send(self, piece: bytes) -> None:
        pass

    async def finish(self) -> None:
        pass


class Relay(Sink):
    """Passes a reply on to another sink. Subclasses change it on the way."""

    def __init__(self, onward: Sink) -> None:
        self.onward = onward

    def reached(self) -> None:
        self.onward.reached()

    def troubled(self, text: str, *, silent_since: float | None = None, is_ours: bool = False) -> None:
        self.onward.troubled(text, silent_since=silent_since, is_ours=is_ours)

    def spoiled(self, error: str) -> None:
        self.onward.spoiled(error)

    async def start(self, head: Head) -> None:
        await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        await self.onward.send(piece)

    async def finish(self) -> None:
        await self.onward.finish()


Origin = Callable[[Call, Sink], Awaitable[None]]
"""Gets a call its reply."""


async def deliver(response: Response, sink: Sink, source: Source, *, permanent: bool = False) -> None:
    """Push a response that is already whole into a sink."""
    head = Head(response.status, response.headers, len(response.body), source, permanent)
    pieces = [response.body]
    if head.is_stream:
        splitter = sse.EventSplitter()
        head = Head(response.status, response.headers, None, source, permanent)
        pieces = [*splitter.feed(response.body), splitter.rest()]
    await sink.start(head)
    for piece in filter(None, pieces):
        await sink.send(piece)
    await sink.finish()
