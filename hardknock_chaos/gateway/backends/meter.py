"""Counts tokens on the service's side of the faults: a reply that is lost or cut was still paid for."""

from collections.abc import Callable

from hardknock_chaos.gateway.core.body_buffer import BodyBuffer
from hardknock_chaos.gateway.core.sink import Backend, Head, Relay, Sink
from hardknock_chaos.history import Billed
from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ReplyInfo
from hardknock_chaos.protocols.messages import dig, json_object

_BYTES_PER_TOKEN = 3  # on the low side, so that a guess errs toward stopping
_UNSEEN_OUTPUT_TOKENS = 4096
_OUTPUT_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_LAST_EVENTS = (b"data: [DONE]", b"event: message_stop")  # a client may hang up as soon as it has one


async def meter_tokens(
    service: str, bill: Callable[[Billed], None], onward: Backend, call: Call, sink: Sink
) -> None:
    if not (call.facts.generates or call.facts.model):
        await onward(call, sink)
        return
    meter = _Meter(sink, service, call, bill)
    try:
        await onward(call, meter)
    finally:
        meter.settle()


class _Meter(Relay):
    def __init__(self, onward: Sink, service: str, call: Call, bill: Callable[[Billed], None]) -> None:
        super().__init__(onward)
        self._service = service
        self._call = call
        self._bill = bill
        self._reading = ReplyInfo()
        self._head: Head | None = None
        self._is_stream = self._is_owed = self._ended = False
        self._body = BodyBuffer()
        self._size = self._events = 0

    def reached(self) -> None:
        self._is_owed = True
        super().reached()

    async def start(self, head: Head) -> None:
        self._head, self._is_stream = head, head.is_stream
        self._body = BodyBuffer(head.length)
        self._is_owed &= head.status < 300
        await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        self._size += len(piece)
        if self._is_stream:
            self._events += 1
            has_usage = b'"usage' in piece and b'"usage":null' not in piece
            if (has_usage or self._reading.model is None) and (data := sse.data_of(piece)):
                self._call.dialect.read(self._call.request, json_object((), data), self._reading)
            is_last = piece.lstrip().startswith(_LAST_EVENTS)
            self._ended |= self._reading.finished or is_last
            if is_last:
                self.settle()
        else:
            self._body.add(piece)
            if self._head and self._size == self._head.length:
                self.settle()  # before the agent has the reply, and can spend more
        await self.onward.send(piece)

    async def finish(self) -> None:
        self._ended = True
        self.settle()
        await self.onward.finish()

    def settle(self) -> None:
        if not self._is_owed:
            return
        self._is_owed = False
        call, reading = self._call, self._reading
        if self._head and (body := self._body.value()):
            reading = call.read_reply(self._head.headers, body) or reading
        if reading.input_tokens is None and not call.facts.generates:
            return
        # Anthropic and Gemini report running totals, so a stream that was cut has only part of its count.
        unsure = reading.input_tokens is None or (self._is_stream and not self._ended)
        guessed_output = self._events if self._is_stream else self._size // _BYTES_PER_TOKEN
        if not self._ended and not self._is_stream and self._size != (self._head and self._head.length):
            guessed_output = _most_output(call)  # it may have gone on to write all that it was allowed
        guessed_input = len(call.request.body) // _BYTES_PER_TOKEN
        self._bill(
            Billed(
                service=self._service,
                request=call.id or None,
                asked=call.facts.model,
                answered=reading.model,
                input_tokens=guessed_input if reading.input_tokens is None else reading.input_tokens,
                cached_input_tokens=reading.cached_input_tokens or 0,
                output_tokens=max(reading.output_tokens or 0, guessed_output if unsure else 0),
                estimated=unsure,
            )
        )


def _most_output(call: Call) -> int:
    body = call.request.json
    caps = (*map(body.get, _OUTPUT_CAPS), dig(body, "generationConfig", "maxOutputTokens"))
    return min([_UNSEEN_OUTPUT_TOKENS, *(cap for cap in caps if isinstance(cap, int) and cap > 0)])
