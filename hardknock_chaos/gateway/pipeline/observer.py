"""Watches one reply on its way to the agent, and says what the agent got."""

from collections.abc import Callable

from hardknock_chaos.gateway.core.body_buffer import BodyBuffer
from hardknock_chaos.gateway.core.generated_values import Generated
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.sink import Head, Relay, Sink
from hardknock_chaos.history import Ending, Forwarded, Noted, Replied, Source
from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.credentials import disclosed_in
from hardknock_chaos.protocols.dialect import ReplyInfo
from hardknock_chaos.protocols.messages import MAX_DOCUMENT_BYTES, json_object
from hardknock_chaos.protocols.oauth import MAX_OAUTH_BYTES, tokens_in

_MAX_REMEMBERED = 2**15


class ReplyObserver(Relay):
    """`on_success` runs before the last piece is written, since the agent may act on it at once."""

    def __init__(self, onward: Sink, call: Call, recorder: Recorder, on_success: Callable[[], None]) -> None:
        super().__init__(onward)
        self.reading = ReplyInfo()
        self._call = call
        self._recorder = recorder
        self._on_success = on_success
        self._head: Head | None = None
        self._is_stream = False
        self._body = BodyBuffer()
        self._events = 0
        self._whole = False
        self._troubled = self._is_ours = False
        self._retry_after_ms: float | None = None
        self._spoiled: str | None = None

    def reached(self) -> None:
        self._recorder.add(Forwarded(request=self._call.id))
        super().reached()

    def blame_service(self, text: str, *, silent_since: float | None = None, is_ours: bool = False) -> None:
        # A request that was merely in flight when a fault stopped the agent says nothing of its service.
        if silent_since is not None and (self._whole or self._recorder.last_fault_time > silent_since):
            return
        self._troubled, self._is_ours = True, is_ours
        self._recorder.add(Noted(text=text, request=self._call.id))

    def blame_fault(self, error: str) -> None:
        self._spoiled = error

    async def start(self, head: Head) -> None:
        self._head, self._is_stream = head, head.is_stream
        limit = MAX_DOCUMENT_BYTES if self._call.dialect.marks_its_ending else MAX_OAUTH_BYTES
        self._body = BodyBuffer(head.length, limit)
        self._retry_after_ms = head.retry_after_ms() if head.status >= 400 else None
        if head.length == 0:
            self._complete()
        await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        if self._is_stream:
            self._take_event(piece)
        else:
            self._take_body(piece)
        await self.onward.send(piece)

    async def finish(self) -> None:
        facts = self._call.facts
        needs_last_event = self._is_stream and (facts.generates or facts.tool is not None)
        if not needs_last_event:
            self._complete()
        await self.onward.finish()

    def _take_event(self, event: bytes) -> None:
        if (data := sse.data_of(event)) is None:
            return
        self._events += 1
        dialect = self._call.dialect
        if dialect.marks_its_ending and not (self.reading.model and dialect.is_mere_text(data)):
            dialect.read(self._call.request, json_object((), data), self.reading)
            if self.reading.finished:
                self._complete()

    def _take_body(self, piece: bytes) -> None:
        self._body.add(piece)
        if self._head and self._body.size == self._head.length:
            self._complete()

    def _complete(self) -> None:
        if self._whole or self._head is None:
            return
        self._whole = True
        body = self._body.value()
        if not self._call.facts.generates:
            self._recorder.redactor.add_found(disclosed_in(self._head.headers, body))
        if body:
            self._recorder.redactor.add(tokens_in(body))
            if self._call.dialect.marks_its_ending:
                self.reading = self._call.read_reply(self._head.headers, body) or self.reading
        if self._is_success:
            if body:
                kind = Generated if self._call.facts.generates else bytes
                self._recorder.heard.append(kind(body[:_MAX_REMEMBERED]))
            self._on_success()

    @property
    def _is_success(self) -> bool:
        has_error = self.reading.error or self._spoiled
        return self._whole and self._head is not None and self._head.status < 400 and not has_error

    def to_event(self, severed_by: Source | None, *, abandoned: bool) -> Replied:
        head, reading = self._head, self.reading
        ending: Ending = "whole"
        if abandoned and not self._whole:
            ending = "abandoned"
        elif severed_by or not self._whole:
            ending = "cut" if head else "lost"
        source = severed_by or ("fault" if self._spoiled else head.source if head else "service")
        return Replied(
            request=self._call.id,
            source=source,
            ending=ending,
            ok=self._is_success and not severed_by,
            status=head.status if head else None,
            error=self._spoiled or reading.error,
            retry_after_ms=self._retry_after_ms,
            permanent=bool(head and head.permanent) or reading.permanent,
            turned_away=reading.turned_away,
            upstream_trouble=self._troubled,
            own_service=self._is_ours,
            events=self._events if self._is_stream else None,
            model=reading.model,
            tool_calls=reading.tool_calls or None,
            input_tokens=reading.input_tokens,
            cached_input_tokens=reading.cached_input_tokens,
            output_tokens=reading.output_tokens,
        )
