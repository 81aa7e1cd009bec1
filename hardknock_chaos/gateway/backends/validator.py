"""Notices when a provider's successful reply to a generation is no such thing."""

from collections import deque
from collections.abc import Callable

from hardknock_chaos.gateway.backends.accounts import says_run_dry
from hardknock_chaos.gateway.core.body_buffer import BodyBuffer
from hardknock_chaos.gateway.core.sink import Head, Relay, Sink
from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ReplyInfo
from hardknock_chaos.protocols.messages import header, inflater, json_object

_LAST_EVENTS_KEPT = 64  # usage, annotations and heartbeats may follow the terminal event
_EVENT_OPENINGS = (b"data:", b"event:", b":")


class GenerationValidator(Relay):
    """Stands before the faults, and speaks before it passes a piece on, since the agent may hang up at it.

    Only a stream's last events, and those that mention an error, are parsed.
    """

    def __init__(self, onward: Sink, call: Call, about: Callable[[str], str]) -> None:
        super().__init__(onward)
        self._call = call
        self._about = about
        self._head = Head(200, ())
        self._is_stream = self._is_settled = False
        self._last_events: deque[bytes] = deque(maxlen=_LAST_EVENTS_KEPT)
        self._body = BodyBuffer()

    async def start(self, head: Head) -> None:
        self._head, self._is_stream = head, head.is_stream
        self._body = BodyBuffer(head.length)
        if head.length == 0:
            self._vet_body()
        await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        if self._is_settled:
            pass
        elif self._is_stream:
            self._last_events.append(piece)
            if b'"error"' in piece:
                self._vet_error(self._read(piece), piece)
        else:
            self._body.add(piece)
            self._is_settled = self._body.is_too_large
            if self._body.size == self._head.length:
                self._vet_body()
        await self.onward.send(piece)

    async def finish(self) -> None:
        if not self._is_stream:
            self._vet_body()
        elif not self._is_settled and not any(map(self._is_terminal, reversed(self._last_events))):
            self._complain("ended its stream before the model's reply was finished")
        await self.onward.finish()

    def _read(self, event: bytes) -> ReplyInfo:
        reading = ReplyInfo()
        self._call.dialect.read(self._call.request, json_object((), sse.data_of(event) or b""), reading)
        return reading

    def _is_terminal(self, event: bytes) -> bool:
        return sse.data_of(event) == b"[DONE]" or self._read(event).finished

    def _vet_body(self) -> None:
        if self._is_settled:
            return
        self._is_settled = True
        headers, body = self._head.headers, self._body.value()
        is_opaque = header(headers, "content-encoding") not in (None, "identity") and not inflater(headers)
        if is_opaque or body[:256].lstrip().startswith(_EVENT_OPENINGS):  # a stream under another type
            return
        if (reading := self._call.read_reply(headers, body)) is None:
            kind = (header(headers, "content-type") or "no content type")[:60]
            self._complain(f"answered {self._head.status} with a body that is not JSON ({kind})")
            return
        self._vet_error(reading, body)

    def _vet_error(self, reading: ReplyInfo, text: bytes) -> None:
        if reading.error is None:
            return
        self._is_settled = True
        # Too long a prompt, or a malformed request, is the agent's own doing, as it is with a 400.
        is_the_agents = reading.permanent or reading.error.lower().startswith("invalid_")
        if not is_the_agents or "quota" in reading.error or says_run_dry(text):
            self._complain(f"answered {self._head.status} and then reported {reading.error[:80]}")

    def _complain(self, problem: str) -> None:
        self.onward.blame_service(self._about(problem))
