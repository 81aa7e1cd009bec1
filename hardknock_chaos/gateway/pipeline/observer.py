"""The record of what the agent got in reply to one request."""

import re
from collections.abc import Callable

from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.replies import ReplyReader
from hardknock_chaos.gateway.core.sink import Head, Sink
from hardknock_chaos.gateway.pipeline.similarity import Generated
from hardknock_chaos.history import Ending, Forwarded, Noted, Replied, Source
from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.credentials import disclosed_in
from hardknock_chaos.protocols.messages import header, inflater
from hardknock_chaos.protocols.oauth import MAX_OAUTH_BYTES, tokens_in

_PART_OF_A_CHARACTER = re.compile(rb"(?:[\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})\Z")
_MAX_REMEMBERED = 2**15


class ReplyObserver(ReplyReader):
    """The reader nearest to the agent, which makes the history's `Replied` event.

    `on_success` runs before the last piece is written, since the agent may act on that piece at once.
    So do `on_refusal`, for an error in a reply that is whole, and `on_id`, for the id of an event."""

    def __init__(self, onward: Sink, call: Call, recorder: Recorder, on_success: Callable[[], None]) -> None:
        super().__init__(onward, call)
        if not call.dialect.marks_its_ending:  # then a body is read only for secrets and ids
            self.limit = MAX_OAUTH_BYTES
        self._recorder = recorder
        self._on_success = on_success
        self.on_refusal: Callable[[], object] | None = None
        self.on_id: Callable[[str], object] | None = None
        self._has_an_id = False
        self._events = 0
        self._has_split_a_character = False
        self._is_whole = self._blames_service = self._is_ours = False
        self._retry_after_ms: float | None = None
        self._fault_error: str | None = None
        self._event: Replied | None = None

    def reached(self) -> None:
        self._recorder.add(Forwarded(request=self.call.id))
        super().reached()

    def blame_service(self, text: str, *, silent_since: float | None = None, is_ours: bool = False) -> None:
        # A request that was merely in flight when a fault stopped the agent says nothing of its service.
        if silent_since is not None and (self._is_whole or self._recorder.last_fault_time > silent_since):
            return
        self._blames_service, self._is_ours = True, is_ours
        if self._event:  # an error's body was read after the agent had left
            self._event.upstream_trouble = True
        self._recorder.add(Noted(text=text, request=self.call.id))

    def blame_fault(self, error: str) -> None:
        self._fault_error = error

    async def start(self, head: Head) -> None:
        self._retry_after_ms = (
            head.retry_after_ms(self._recorder.clock.date()) if head.status >= 400 else None
        )
        await super().start(head)

    async def send(self, piece: bytes) -> None:
        if self.is_stream and piece[-1:] >= b"\x80" and not self._has_split_a_character:
            self._note_a_split_character(piece)
        await super().send(piece)

    def _note_a_split_character(self, piece: bytes) -> None:
        """Some clients garble such a character, and nothing else in the history would say why."""
        headers = self.head.headers if self.head else ()
        is_text = (header(headers, "content-type") or "").startswith("text/") and not inflater(headers)
        if is_text and _PART_OF_A_CHARACTER.search(piece[-3:]):
            self._has_split_a_character = True
            text = "A stream split a character between two pieces, which a client must decode together."
            self._recorder.add(Noted(text=text, code="split_character"))

    def on_event(self, event: bytes) -> None:
        if self.on_id and (event_id := sse.field_of(event, b"id")):
            self._has_an_id = True
            self.on_id(event_id)
        if (data := sse.data_of(event)) is None:
            return
        self._events += 1
        dialect = self.call.dialect
        if dialect.marks_its_ending and not (self.info.model and dialect.is_mere_text(data)):
            self.read_event(data)
            if self.info.finished and self.head:
                self._complete(self.head)

    def on_end(self, head: Head) -> None:
        info = self.call.info
        needs_last_event = (
            self.is_stream and head.length != 0 and (info.generates or info.tool or info.result_of)
        )
        if self._has_an_id and not (self.info.finished or self._fault_error):
            self.info.interim = "paused"
        if not needs_last_event or self.info.interim:
            self._complete(head)

    def _complete(self, head: Head) -> None:
        if self._is_whole:
            return
        self._is_whole = True
        body = self.body()
        if not self.call.info.generates:
            self._recorder.redactor.add_found(disclosed_in(head.headers, body))
        if body:
            self._recorder.redactor.add(tokens_in(body))
            if self.call.dialect.marks_its_ending:
                self.read_body(body)
        if self._is_success:
            if body:
                kind = Generated if self.call.info.generates else bytes
                self._recorder.hear(kind(body[:_MAX_REMEMBERED]))
            self._on_success()
        elif (
            self.on_refusal
            and self.info.error
            and head.status < 300
            and head.is_genuine
            and not self._fault_error
        ):
            self.on_refusal()

    @property
    def _is_success(self) -> bool:
        """A reply that a fault made up is never one, even with the status 200."""
        if not self._is_whole or self.head is None or self.info.error or self._fault_error:
            return False
        return self.head.status < 400 and self.head.source != "fault"

    def to_event(self, severed_by: Source | None, *, abandoned: bool) -> Replied:
        head, info = self.head, self.info
        ending: Ending = "whole"
        if abandoned and not self._is_whole:
            ending = "abandoned"
        elif severed_by or not self._is_whole:
            ending = "cut" if head else "lost"
        source = severed_by or ("fault" if self._fault_error else head.source if head else "service")
        self._event = Replied(
            request=self.call.id,
            source=source,
            ending=ending,
            ok=self._is_success and not severed_by,
            status=head.status if head else None,
            error=self._fault_error or info.error,
            retry_after_ms=info.retry_after_ms if self._retry_after_ms is None else self._retry_after_ms,
            permanent=bool(head and head.permanent) or info.permanent,
            turned_away=info.turned_away,
            interim=info.interim,
            upstream_trouble=self._blames_service,
            own_service=self._is_ours,
            events=self._events if self.is_stream else None,
            model=info.model,
            tool_calls=info.tool_calls or None,
            input_tokens=info.input_tokens,
            cached_input_tokens=info.cached_input_tokens,
            output_tokens=info.output_tokens,
        )
        return self._event
