"""The check that a provider's 200 really holds a model's reply."""

from collections import deque
from collections.abc import Callable

from hardknock_chaos.gateway.backends.accounts import says_out_of_credit
from hardknock_chaos.gateway.core.replies import ReplyReader
from hardknock_chaos.gateway.core.sink import Head, Sink
from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ReplyInfo
from hardknock_chaos.protocols.messages import Headers, header, inflater

_LAST_EVENTS_KEPT = 64  # usage, annotations and heartbeats may follow the terminal event
_EVENT_OPENINGS = (b"data:", b"event:", b":")


class GenerationValidator(ReplyReader):
    """A reader that blames the provider for a malformed reply, before any fault can change that reply.

    Of a stream, only the last events and those that mention an error are parsed."""

    def __init__(self, onward: Sink, call: Call, about: Callable[[str], str]) -> None:
        super().__init__(onward, call)
        self._about = about
        self._has_met_error = False
        self._last_events: deque[bytes] = deque(maxlen=_LAST_EVENTS_KEPT)

    def on_event(self, event: bytes) -> None:
        self._last_events.append(event)
        if event.find(b'"error"') >= 0 and not self._has_met_error:  # quicker than `in`
            self._check_error(self._read_alone(event), event)

    def on_end(self, head: Head) -> None:
        if not self.is_stream:
            self._check_body(head.headers, self.body())
        elif not self._has_met_error and not any(map(self._is_terminal, reversed(self._last_events))):
            self._blame("ended its stream before the model's reply was finished")

    def _read_alone(self, event: bytes) -> ReplyInfo:
        self.info = ReplyInfo()
        self.read_event(sse.data_of(event) or b"")
        return self.info

    def _is_terminal(self, event: bytes) -> bool:
        return sse.data_of(event) == b"[DONE]" or self._read_alone(event).finished

    def _check_body(self, headers: Headers, body: bytes) -> None:
        is_opaque = header(headers, "content-encoding") not in (None, "identity") and not inflater(headers)
        is_mislabelled_stream = body[:256].lstrip().startswith(_EVENT_OPENINGS)
        if is_opaque or is_mislabelled_stream or self.is_too_large():
            return
        if self.read_body(body):
            self._check_error(self.info, body)
        else:
            kind = (header(headers, "content-type") or "no content type")[:60]
            self._blame(f"answered 200 with a body that is not JSON ({kind})")

    def _check_error(self, info: ReplyInfo, text: bytes) -> None:
        if info.error is None:
            return
        self._has_met_error = True
        # Too long a prompt, or a malformed request, is the agent's own doing, as it is with a 400.
        is_the_agents = info.permanent or info.error.lower().startswith("invalid_")
        if not is_the_agents or "quota" in info.error or says_out_of_credit(text):
            self._blame(f"answered 200 and then reported {info.error[:80]}")

    def _blame(self, problem: str) -> None:
        self.onward.blame_service(self._about(problem))
