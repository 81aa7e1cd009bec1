"""The token meter. It stands on the service's side of the faults: a lost or cut reply was still paid for."""

from collections.abc import Callable

from hardknock_chaos.gateway.core.replies import ReplyReader
from hardknock_chaos.gateway.core.sink import Backend, Head, Sink
from hardknock_chaos.history import Billed
from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import dig

_BYTES_PER_TOKEN = 3  # on the low side, so that a guess errs toward stopping
_UNSEEN_OUTPUT_TOKENS = 4096
_OUTPUT_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_LAST_EVENTS = (b"data: [DONE]", b"event: message_stop")  # a client may hang up as soon as it has one


async def meter_tokens(
    service: str, bill: Callable[[Billed], None], onward: Backend, call: Call, sink: Sink
) -> None:
    """Middleware that bills each call to a model once. Where the reply gives no count, it estimates one."""
    if not (call.info.generates or call.info.model):
        await onward(call, sink)
        return
    meter = _Meter(sink, service, call, bill)
    try:
        await onward(call, meter)
    finally:
        meter.settle()


class _Meter(ReplyReader):
    def __init__(self, onward: Sink, service: str, call: Call, bill: Callable[[Billed], None]) -> None:
        super().__init__(onward, call)
        self._service = service
        self._bill = bill
        self._is_owed = False
        self._events = 0

    def reached(self) -> None:
        self._is_owed = True
        super().reached()

    def on_event(self, event: bytes) -> None:
        self._events += 1
        has_usage = event.find(b'"usage') >= 0 and event.find(b'"usage":null') < 0  # quicker than `in`
        if (has_usage or self.info.model is None) and (data := sse.data_of(event)):
            self.read_event(data)
        if event.lstrip().startswith(_LAST_EVENTS):
            self.has_ended = True
            self.settle()

    def on_end(self, head: Head) -> None:
        self.settle()  # before the agent has the reply, and can spend more

    def settle(self) -> None:
        if not self._is_owed or (self.head and self.head.status >= 300):
            return
        self._is_owed = False
        self.read_body(self.body())
        call, info = self.call, self.info
        if info.input_tokens is None and not call.info.generates:
            return
        # Anthropic and Gemini report running totals, so a stream that was cut has only part of its count.
        unsure = info.input_tokens is None or (self.is_stream and not (self.has_ended or info.finished))
        guessed_output = self._events if self.is_stream else self.size // _BYTES_PER_TOKEN
        if not self.has_ended and not self.is_stream:
            guessed_output = _most_output(call)  # the model may have gone on to write all that it was allowed
        guessed_input = len(call.request.body) // _BYTES_PER_TOKEN
        self._bill(
            Billed(
                service=self._service,
                request=call.id or None,
                asked=call.info.model,
                answered=info.model,
                input_tokens=guessed_input if info.input_tokens is None else info.input_tokens,
                cached_input_tokens=info.cached_input_tokens or 0,
                output_tokens=max(info.output_tokens or 0, guessed_output if unsure else 0),
                estimated=unsure,
            )
        )


def _most_output(call: Call) -> int:
    body = call.request.json
    caps = (*map(body.get, _OUTPUT_CAPS), dig(body, "generationConfig", "maxOutputTokens"))
    return min([_UNSEEN_OUTPUT_TOKENS, *(cap for cap in caps if isinstance(cap, int) and cap > 0)])
