"""An origin that passes requests on, and keeps what was said."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from hardknock_chaos.gateway.recorder import Recorder
from hardknock_chaos.gateway.sink import Head, Origin, Relay, Sink
from hardknock_chaos.history import Replied
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.recordings.matching import Normaliser
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.recordings.replies import Scrubber
from hardknock_chaos.recordings.tape import Entry, Recording
from hardknock_chaos.recordings.times import Span


@dataclass(frozen=True)
class Setting:
    """What recording and replaying need to know of their trial."""

    recorder: Recorder
    normaliser: Normaliser
    places: Callable[[], Places]
    started: float

    def span(self) -> Span:
        return Span(self.started, time.time())


class _Copy(Relay):
    def __init__(self, onward: Sink, call: Call, span: Span) -> None:
        super().__init__(onward)
        self.call = call
        self.span = span
        self.head: Head | None = None
        self.pieces: list[bytes] = []

    async def start(self, head: Head) -> None:
        self.head = head
        await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        self.pieces.append(piece)
        await self.onward.send(piece)


class Taping:
    def __init__(self, origin: Origin, setting: Setting) -> None:
        self._origin = origin
        self._setting = setting
        self._copies: list[_Copy] = []

    async def __call__(self, call: Call, sink: Sink) -> None:
        if call.id:  # the others come from checks and housekeeping
            self._copies.append(sink := _Copy(sink, call, self._setting.span()))
        await self._origin(call, sink)

    def recording(self) -> Recording:
        """Call it once, at the end, when every secret is known. The service's own outages are left out."""
        recorder, normaliser = self._setting.recorder, self._setting.normaliser
        endings = {
            each.request: each.ending for each in recorder.history.of(Replied) if not each.upstream_trouble
        }
        entries = []
        for copy in self._copies:
            call, head, ending = copy.call, copy.head, endings.get(copy.call.id)
            if head is None or ending not in ("whole", "abandoned"):
                continue
            # A client may hang up at a stream's last event, and may listen to another for good.
            stays_open = ending == "abandoned"
            if stays_open and not head.is_stream:
                continue
            question, places = normaliser.question(call, self._setting.places(), copy.span)
            scrubber = Scrubber(call, places, recorder.redactor)
            if head.is_stream:
                reply = scrubber.stream(head.status, head.headers, copy.pieces, stays_open=stays_open)
            else:
                reply = scrubber.whole(head.status, head.headers, b"".join(copy.pieces))
            normaliser.learn(reply)
            entries.append(Entry(request=question, reply=reply))
        return Recording(exchanges=entries)
