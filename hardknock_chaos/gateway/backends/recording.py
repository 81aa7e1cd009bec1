"""The middleware that records a service's exchanges, for later replay."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.replies import ReplyReader
from hardknock_chaos.gateway.core.sink import Backend, Head, Sink
from hardknock_chaos.history import Noted, Replied
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import inflater
from hardknock_chaos.recordings.matching import Normaliser
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.recordings.recording import RecordedExchange, Recording
from hardknock_chaos.recordings.replies import Scrubber, notice_in_reply
from hardknock_chaos.recordings.times import Span

MAX_RECORDED_BYTES = 256 * 2**20
"""The limit on one service's unpacked requests and replies in one trial."""


@dataclass(frozen=True)
class RecordingContext:
    """What recording and replaying need to know of their trial."""

    recorder: Recorder
    normaliser: Normaliser
    places: Callable[[], Places]
    started: float
    data_ids: set[str]
    """The ids of the UUIDs that the agent can have read. The trial's services share the set."""

    def span(self) -> Span:
        return Span(self.started, self.recorder.clock.date())


class _Copy(ReplyReader):
    """A reader that keeps even a stream, as long as `has_room` accepts the unpacked size of each piece."""

    def __init__(self, onward: Sink, call: Call, span: Span, has_room: Callable[[int], bool]) -> None:
        super().__init__(onward, call)
        self.span = span
        self._has_room = has_room
        self._inflater: zlib._Decompress | None = None

    async def start(self, head: Head) -> None:
        self.begin(head)
        if head.is_stream:  # it is kept as events
            self.head = head.unpacked()
        self._inflater = inflater(head.headers)
        await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        size = len(piece)
        if self._inflater:
            with suppress(zlib.error):
                size = len(self._inflater.decompress(piece, MAX_RECORDED_BYTES + 1))
        if self._has_room(size):
            self.kept += self.events_in(piece) if self.is_stream else [piece]
        else:
            self.kept, self._inflater = [], None
        await self.onward.send(piece)

    def on_event(self, event: bytes) -> None:
        self.kept.append(event)  # the last, which never ended


class RecordingMiddleware:
    """The middleware that keeps a copy of each of the agent's calls to one service, and of its reply."""

    def __init__(self, service: str, context: RecordingContext) -> None:
        self._service = service
        self._context = context
        self._copies: list[_Copy] = []
        self._size = 0

    async def __call__(self, onward: Backend, call: Call, sink: Sink) -> None:
        # Calls with no id come from checks and housekeeping.
        if call.id and self._has_room(len(call.request.body)):
            self._copies.append(sink := _Copy(sink, call, self._context.span(), self._has_room))
        await onward(call, sink)

    def _has_room(self, size: int) -> bool:
        had_room = self._size <= MAX_RECORDED_BYTES
        self._size += size
        if had_room and self._size > MAX_RECORDED_BYTES:
            self._copies.clear()
            text = (
                f"The requests and replies of {self._service} are over {MAX_RECORDED_BYTES // 2**20} MB, "
                "which is too much to record. Take `replay` off it, or give the agent a shorter task."
            )
            self._context.recorder.add(Noted(text=text, spoils="inconclusive", code="recording_too_large"))
        return self._size <= MAX_RECORDED_BYTES

    def recording(self) -> Recording:
        """The recording, without outages. Call this once, at the end, when every secret is known."""
        recorder, normaliser = self._context.recorder, self._context.normaliser
        redactor = recorder.redactor
        endings = {
            each.request: each.ending for each in recorder.history.of(Replied) if not each.upstream_trouble
        }
        for copy in self._copies:
            normaliser.notice(copy.call)
            if head := copy.head:
                notice_in_reply(redactor, copy.call, head.headers, copy.kept, is_stream=head.is_stream)
        entries = []
        for copy in self._copies:
            call, head, ending = copy.call, copy.head, endings.get(copy.call.id)
            if head is None or ending not in ("whole", "abandoned"):
                continue
            # A client may hang up at a stream's last event, and may listen to another for good.
            stays_open = ending == "abandoned"
            if stays_open and not head.is_stream:
                continue
            question, places = normaliser.normalise(call, self._context.places(), copy.span)
            scrubber = Scrubber(call, places, redactor)
            if head.is_stream:
                reply = scrubber.stream(head.status, head.headers, copy.kept, stays_open=stays_open)
            else:
                reply = scrubber.whole(head.status, head.headers, copy.body())
            normaliser.learn(reply)
            entries.append(RecordedExchange(request=question, reply=reply))
        return Recording(exchanges=entries)
