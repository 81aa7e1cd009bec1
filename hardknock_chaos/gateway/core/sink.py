"""The gateway's three interfaces: a `Sink` takes a reply, a `Backend` gives one, `Middleware` is between."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import trio

from hardknock_chaos.history import Source
from hardknock_chaos.protocols import aws_events, sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Headers, Request, Response, header, inflater, without

# OpenAI's, Azure's and AWS's.
_WAIT_IN_MS = ("retry-after-ms", "x-ms-retry-after-ms", "x-amz-retry-after")


@dataclass(slots=True)
class Head:
    """A reply's status and headers, and who made the reply."""

    status: int
    headers: Headers
    length: int | None = None
    """The body's length, if it is known up front."""
    source: Source = "service"
    permanent: bool = False
    switched: tuple[trio.abc.Stream, bytes] | None = None
    """After a 101, the service's connection and what was read from it too soon. The last sink closes it."""
    reason: str | None = None
    """The service's own words after the status."""
    is_ahead: bool = False
    """None of the body has come yet, so the head must not wait for it."""
    trailers: list[tuple[str, str]] = field(default_factory=list)
    """The headers that follow a chunked body. They are there by the time that the reply finishes."""
    is_sliced: bool = False
    """On stdio, the pieces are parts of one line."""
    stderr: bytes = b""
    """What a stdio server writes to stderr before this reply."""
    is_stream: bool = field(init=False)
    """The body is server-sent events or AWS's messages. Its pieces may be cut anywhere."""

    def __post_init__(self) -> None:
        kind = (header(self.headers, "content-type") or "").lower()
        self.is_stream = kind.startswith("text/event-stream") or (
            kind.startswith(aws_events.CONTENT_TYPE) and aws_events.has_botocore()
        )

    def unpacked(self) -> "Head":
        """The head for this body once it is decompressed, and perhaps changed."""
        headers = without(self.headers, "content-encoding") if inflater(self.headers) else self.headers
        return replace(self, headers=headers, length=None, trailers=[])

    @property
    def is_genuine(self) -> bool:
        """The service gave this reply, now or in a recording."""
        return self.source in ("service", "recording")

    def retry_after_ms(self, now: float) -> float | None:
        """`now` is the trial's date, in seconds since 1970."""
        finer = next(filter(None, (header(self.headers, name) for name in _WAIT_IN_MS)), "")
        if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", finer.strip()):  # the SDKs prefer it
            return float(finer)
        value = (header(self.headers, "retry-after") or "").strip()
        if value.isascii() and value.isdigit():
            return int(value) * 1000.0 if len(value) < 10 else None
        try:
            until = parsedate_to_datetime(value)
        except (ValueError, OverflowError):
            return None
        left = until.replace(tzinfo=until.tzinfo or UTC) - datetime.fromtimestamp(now, UTC)
        return max(0.0, round(left.total_seconds() * 1000, 1))


class Severed(Exception):
    """A break in a reply, which also breaks the agent's connection."""

    def __init__(self, source: Source, *, resets: bool = False) -> None:
        self.source: Source = source
        self.resets = resets


class Sink:
    """The receiver of one reply: `start`, any number of `send`, then `finish`."""

    asked_at: float | None = None
    """When the agent's request was all there, if the transport knows."""

    def reached(self) -> None:
        """The request has reached the service."""

    def accepted(self) -> None:
        """The service has taken the request. Over HTTP+SSE the agent is told so at once."""

    def blame_service(self, text: str, *, silent_since: float | None = None, is_ours: bool = False) -> None:
        """The service itself misbehaved."""

    def blame_fault(self, error: str) -> None:
        """A fault is about to ruin this reply, whatever its status says."""

    async def start(self, head: Head) -> None:
        pass

    async def send(self, piece: bytes) -> None:
        pass

    async def finish(self) -> None:
        pass


class Relay(Sink):
    """A sink that passes a reply on to another. Subclasses read or change the reply on the way."""

    def __init__(self, onward: Sink) -> None:
        self.onward = onward

    def reached(self) -> None:
        self.onward.reached()

    def accepted(self) -> None:
        self.onward.accepted()

    def blame_service(self, text: str, *, silent_since: float | None = None, is_ours: bool = False) -> None:
        self.onward.blame_service(text, silent_since=silent_since, is_ours=is_ours)

    def blame_fault(self, error: str) -> None:
        self.onward.blame_fault(error)

    async def start(self, head: Head) -> None:
        await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        await self.onward.send(piece)

    async def finish(self) -> None:
        await self.onward.finish()


Handler = Callable[[Request, Sink], Awaitable[None]]
"""What a transport hands each request to."""
Backend = Callable[[Call, Sink], Awaitable[None]]
"""What pushes the reply to a call into a sink."""
Middleware = Callable[[Backend, Call, Sink], Awaitable[None]]
"""One stage of a pipeline. It may change the call, wrap the sink, and call the rest of the pipeline, its
first argument, any number of times."""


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
