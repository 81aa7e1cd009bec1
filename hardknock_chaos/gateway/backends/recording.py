"""The middleware that records a service's exchanges, for later replay."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.replies import ReplyReader
from hardknock_chaos.gateway.core.sink import Backend, Head, Sink
from hardknock_chaos.history import Noted, Replied
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.mcp import STDIO
from hardknock_chaos.protocols.messages import JsonObject, encode_json, inflater, json_object
from hardknock_chaos.recordings.depth import MAX_JSON_DEPTH, nests_deeper
from hardknock_chaos.recordings.matching import Normaliser
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.recordings.recording import RecordedExchange, Reply
from hardknock_chaos.recordings.replies import Scrubber, notice_in_reply
from hardknock_chaos.recordings.stored import stored
from hardknock_chaos.recordings.times import TimeSpan
from hardknock_chaos.recordings.transcript import HeldCall, Transcript

MAX_RECORDED_BYTES = 256 * 2**20
"""The limit on one service's unpacked requests and replies in one trial, less what they repeat."""


@dataclass(frozen=True)
class RecordingContext:
    """What recording and replaying need to know of their trial."""

    recorder: Recorder
    normaliser: Normaliser
    places: Callable[[], Places]
    started: float
    data_ids: set[str]
    """The ids of the UUIDs that the agent can have read. The trial's services share the set."""
    strayed: set[str] = field(default_factory=set)
    """The services from whose recordings the agent has strayed. They share this set too."""

    def span(self) -> TimeSpan:
        return TimeSpan(self.started, self.recorder.clock.date())


class _Copy(ReplyReader):
    """A reader that keeps even a stream, as long as `has_room` accepts the unpacked size of each piece."""

    def __init__(
        self,
        onward: Sink,
        call: Call,
        entry: HeldCall,
        date: Callable[[], float],
        has_room: Callable[[int], bool],
    ) -> None:
        super().__init__(onward, call)
        self._entry = entry
        self._date = date
        self._has_room = has_room
        self._inflater: zlib._Decompress | None = None

    async def start(self, head: Head) -> None:
        self.begin(head)
        entry = self._entry
        entry.status, entry.is_stream, entry.answered_at = head.status, head.is_stream, self._date()
        entry.headers = (head.unpacked() if head.is_stream else head).headers  # a stream is kept as events
        self._inflater = inflater(head.headers)
        await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        size = len(piece)
        if self._inflater:
            with suppress(zlib.error):
                size = len(self._inflater.decompress(piece, MAX_RECORDED_BYTES + 1))
        if self._has_room(size):
            self._entry.pieces += self.events_in(piece) if self.is_stream else [piece]
        else:
            self._entry.pieces, self._inflater = [], None
        await self.onward.send(piece)

    def on_event(self, event: bytes) -> None:
        self._entry.pieces.append(event)  # the last, which never ended


class RecordingMiddleware:
    """The middleware that keeps a copy of each of the agent's calls to one service, and of its reply."""

    def __init__(self, service: str, context: RecordingContext) -> None:
        self._service = service
        self._context = context
        self._transcript = Transcript()
        self._size = 0

    async def __call__(self, onward: Backend, call: Call, sink: Sink) -> None:
        # Calls with no id come from checks and housekeeping.
        if not (call.id and self._has_room(0)):
            await onward(call, sink)
            return
        entry, size = self._transcript.add(call, self._context.span())
        self._has_room(size)
        call.on_notice = partial(self._keep_notice, entry)
        try:
            await onward(call, _Copy(sink, call, entry, self._context.recorder.clock.date, self._has_room))
        finally:
            if self._has_room(0):
                self._size -= self._transcript.shorten(entry)

    def _keep_notice(self, entry: HeldCall, notice: JsonObject) -> None:
        if not nests_deeper(notice, MAX_JSON_DEPTH) and self._has_room(len(encode_json(notice))):
            (entry.after if entry.status else entry.before).append(notice)

    def _has_room(self, size: int) -> bool:
        had_room = self._size <= MAX_RECORDED_BYTES
        self._size += size
        if had_room and self._size > MAX_RECORDED_BYTES:
            self._transcript = Transcript()
            text = (
                f"The requests and replies of {self._service} are over {MAX_RECORDED_BYTES // 2**20} MB, "
                "which is too much to record. Take `replay` off it, or give the agent a shorter task."
            )
            self._context.recorder.add(Noted(text=text, spoils="inconclusive", code="recording_too_large"))
        return self._size <= MAX_RECORDED_BYTES

    def recording(self) -> JsonObject:
        """The recording's data, without outages. Call this once, at the end, when every secret is known."""
        self._notice_secrets()
        return stored(self._exchanges())

    def _notice_secrets(self) -> None:
        redactor = self._context.recorder.redactor
        for call, entry in self._transcript:
            self._context.normaliser.notice(call)
            if notices := [*entry.before, *entry.after]:
                redactor.notice_within(notices)
            if entry.status:
                pieces = self._transcript.pieces(entry)
                entry.said = notice_in_reply(redactor, call, entry.headers, pieces, is_stream=entry.is_stream)

    def _exchanges(self) -> Iterator[RecordedExchange]:
        recorder, normaliser = self._context.recorder, self._context.normaliser
        endings = {
            each.request: each.ending for each in recorder.history.of(Replied) if not each.upstream_trouble
        }
        for call, entry in self._transcript:
            ending = endings.get(call.id)
            # A client may hang up at a stream's last event, and may listen to another for good.
            stays_open = ending == "abandoned" and entry.is_stream
            listens = call.request.method == STDIO and call.dialect.is_subscription(call.request)
            if not (listens or stays_open or (entry.status and ending == "whole")):
                continue
            question, places = normaliser.normalise(call, self._context.places(), entry.span)
            scrubber = Scrubber(call, places, recorder.redactor, now=entry.answered_at, said=entry.said)
            pieces = self._transcript.pieces(entry)
            if entry.status is None or (listens and "error" not in json_object((), b"".join(pieces))):
                reply = Reply(status=200, stays_open=True)
            elif entry.is_stream:
                reply = scrubber.stream(entry.status, entry.headers, pieces, stays_open=stays_open)
            else:
                reply = scrubber.whole(entry.status, entry.headers, b"".join(pieces))
            if entry.before or entry.after:
                reply = scrubber.with_notices(reply, entry.before, entry.after)
            normaliser.learn(reply, entry.said)
            yield RecordedExchange(request=question, reply=reply)
