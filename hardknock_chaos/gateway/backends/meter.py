"""The token meter. It stands on the service's side of the faults: a lost or cut reply was still paid for."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from hardknock_chaos.gateway.backends.unheard import UnheardReplies
from hardknock_chaos.gateway.backends.usage_request import UsageHider
from hardknock_chaos.gateway.core.replies import Decompressor, ReplyReader
from hardknock_chaos.gateway.core.sink import Backend, Head, Relay, Severed, Sink
from hardknock_chaos.history import Billed
from hardknock_chaos.protocols import aws_events, sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ReplyInfo
from hardknock_chaos.protocols.messages import JsonObject, json_object, json_value, objects, text_or_none
from hardknock_chaos.protocols.models import usage

_LAST_EVENTS = (b"data: [DONE]", b"event: message_stop")  # a client may hang up as soon as it has one
_UNDER_WAY = ("queued", "in_progress")
_MAX_IN_THE_BACKGROUND = 1000


@dataclass
class Meter:
    """The middleware that bills each of a service's calls to a model once.

    Under a cost limit it is given `unheard`. It then asks for the usage of a stream that would not state it,
    and reads on to the usage of a reply that the agent no longer gets. With no limit, it saves that cost."""

    service: str
    bill: Callable[[Billed], object]
    is_priced: Callable[[str], bool] = lambda model: False
    unheard: UnheardReplies | None = None
    _in_the_background: dict[str, Billed] = field(default_factory=dict)
    """By their ids, the responses whose usage is yet to come, each with the bill for if it never does."""
    _refuses_to_be_asked: bool = False

    async def __call__(self, onward: Backend, call: Call, sink: Sink) -> None:
        request = call.request
        if awaited := self._in_the_background and self._awaited_in(request.path):
            await _UsageReader(sink, call, partial(self._collect, awaited)).read_from(onward)
        elif usage.is_charged_for(request, call.dialect, call.info) or usage.looks_like_a_prompt(request):
            may_ask = self.unheard and not self._refuses_to_be_asked
            if may_ask and (asking := call.dialect.asking_for_usage(request)):
                await self._ask_for_usage(onward, call, replace(call, request=asking), sink)
            else:
                await self._meter(onward, call, sink)
        else:
            await onward(call, sink)

    def close(self) -> None:
        """Bill the background responses that nobody has fetched."""
        while self._in_the_background:
            self.bill(self._in_the_background.popitem()[1])

    async def _ask_for_usage(self, onward: Backend, call: Call, asking: Call, sink: Sink) -> None:
        hider = UsageHider(sink, call)
        try:
            await self._meter(onward, asking, Decompressor(hider))
        except Severed:
            await hider.flush()
            raise
        if hider.was_refused:
            self._refuses_to_be_asked = True
            await self._meter(onward, call, _AlreadyReached(sink))

    async def _meter(self, onward: Backend, call: Call, sink: Sink) -> None:
        reader = _UsageReader(sink, call, self._settle)

        async def fetch(call: Call, handover: Sink) -> None:
            reader.call, reader.onward = call, handover
            await reader.read_from(onward)

        if self.unheard and self._costs_money(call):
            await self.unheard.fetch(fetch, call, sink, lambda: reader.awaits_usage)
        else:
            await reader.read_from(onward)

    def _costs_money(self, call: Call) -> bool:
        asked = _model_asked_for(call)
        is_priced = bool(asked and self.is_priced(asked))
        return is_priced or usage.is_charged_for(call.request, call.dialect, call.info)

    def _awaited_in(self, path: str) -> str | None:
        return next((part for part in path.split("/") if part in self._in_the_background), None)

    def _collect(self, id: str, reader: "_UsageReader") -> None:
        if reader.is_final and (owed := self._in_the_background.pop(id, None)):
            self._bill_exactly(owed, reader.info)

    def _settle(self, reader: "_UsageReader") -> None:
        call, info = reader.call, reader.info
        asked = _model_asked_for(call)
        bill = Billed(service=self.service, request=call.id or None, asked=asked, answered=info.model)
        bill.path = None if call.info.generates else call.request.path
        if reader.is_final:
            self._bill_exactly(bill, info)
        elif call.request.json.get("background") is True:
            self._await(bill, reader)
        elif self._costs_money(call):
            self.bill(_without_usage(bill, reader))

    def _bill_exactly(self, owed: Billed, info: ReplyInfo) -> None:
        bill = Billed(service=self.service, request=owed.request, asked=owed.asked, path=owed.path)
        self.bill(_with_counts(replace(bill, answered=info.model or owed.answered), info))
        for further in info.further_usage:
            asked, answered = further.model or bill.asked, further.model or info.model
            self.bill(_with_counts(replace(bill, asked=asked, answered=answered), further))

    def _await(self, bill: Billed, reader: "_UsageReader") -> None:
        """The model works on whatever became of the reply, and at most up to the request's cap."""
        owed = _at_most(bill, reader, "a background response was never fetched when done")
        if reader.id and len(self._in_the_background) < _MAX_IN_THE_BACKGROUND:
            self._in_the_background[reader.id] = owed
        else:
            self.bill(owed)


class _AlreadyReached(Relay):
    def reached(self) -> None:
        """The agent sent it once."""


class _UsageReader(ReplyReader):
    """A reader that calls `on_settled` once if the service took the call, before the agent has its end."""

    def __init__(self, onward: Sink, call: Call, on_settled: Callable[["_UsageReader"], None]) -> None:
        super().__init__(onward, call)
        self.id: str | None = None
        self.is_whole = False
        """The reply ended as a good one does."""
        self._on_settled = on_settled
        self._is_owed = self._is_under_way = False
        self._unread: bytes | None = None

    @property
    def is_final(self) -> bool:
        """Anthropic and Gemini report running totals, so a stream that was cut has only part of its count."""
        return self.is_whole and self.info.input_tokens is not None and not self._is_under_way

    @property
    def awaits_usage(self) -> bool:
        """The service took the call, and has yet to say all that it used."""
        has_said = self.info.finished and self.info.input_tokens is not None
        return self._is_owed and not has_said and not (self.head and self.head.status >= 300)

    async def read_from(self, backend: Backend) -> None:
        try:
            await backend(self.call, self)
        finally:
            self.settle()

    def reached(self) -> None:
        self._is_owed = True
        super().reached()

    def on_event(self, event: bytes) -> None:
        has_usage = event.find(b'"usage') >= 0 and event.find(b'"usage":null') < 0  # quicker than `in`
        if event.lstrip().startswith(_LAST_EVENTS):
            self.is_whole = self.has_ended = True
            self.settle()
        elif has_usage or self._must_read(event):
            self._take(json_object((), sse.data_of(event) or b""))
        else:
            self._unread = event

    def _must_read(self, event: bytes) -> bool:
        is_in_base64 = aws_events.may_open_a_message(event)
        return self.info.model is None or not self.call.info.generates or is_in_base64

    def on_end(self, head: Head) -> None:
        self.settle()

    def _take(self, document: JsonObject) -> None:
        self.call.dialect.read(self.call.request, document, self.info)
        usage.read_any_usage(document, self.info)
        holders = objects([document.get("response"), document.get("interaction"), document])
        if holder := next((each for each in holders if "status" in each and "id" in each), None):
            self.id, self._is_under_way = text_or_none(holder["id"]), holder["status"] in _UNDER_WAY

    def settle(self) -> None:
        if not self._is_owed or (self.head and self.head.status >= 300):
            return
        self._is_owed = False
        if self.is_stream:
            self._take(json_object((), sse.data_of(self._unread or b"") or b""))
            self.is_whole |= self.info.finished or (self.has_ended and not self.call.info.generates)
        elif self.head and self.has_ended:
            self._read_whole(self.head, self.body())
        if self.head and self.info.input_tokens is None:
            usage.read_usage_headers(self.head.headers, self.info)
        self._on_settled(self)

    def _read_whole(self, head: Head, body: bytes) -> None:
        value = json_value(head.headers, body, b"{", b"[")
        if value is None:  # Ollama streams lines of JSON, and the last has the counts
            value = json_value((), body.rstrip().rpartition(b"\n")[2], b"{")
        for document in objects(value if isinstance(value, list) else [value]):
            self._take(document)
        self.is_whole = value is not None or not self.call.info.generates


def _with_counts(bill: Billed, info: ReplyInfo) -> Billed:
    return replace(
        bill,
        input_tokens=info.input_tokens or 0,
        cached_input_tokens=info.cached_input_tokens or 0,
        cache_write_tokens=info.cache_write_tokens,
        cache_write_1h_tokens=info.cache_write_1h_tokens,
        output_tokens=info.output_tokens or 0,
        hosted_calls=info.hosted_calls,
    )


def _without_usage(bill: Billed, reader: _UsageReader) -> Billed:
    """The bill for a reply that gave no final count. A whole one may stand for any amount of work."""
    call, info = reader.call, reader.info
    bill, reply = _with_counts(bill, info), f"the reply to {call.request.method} {call.request.path}"
    is_whole = reader.is_whole and reader.has_ended
    is_a_refusal = is_whole and info.error and not reader.is_stream
    if is_a_refusal or "embed" in f"{call.request.path} {bill.asked}".lower():  # nothing was written
        return replace(bill, input_tokens=len(call.request.body), estimated=True)
    if is_whole and not info.error:
        return replace(bill, unseen=f"{reply} does not say what it used")
    return _at_most(bill, reader, f"{reply} ended before its usage")


def _at_most(bill: Billed, reader: _UsageReader, cause: str) -> Billed:
    """The bill for all that the request allowed. The reply is no guide, since reasoning is hidden."""
    request, stated = reader.call.request, reader.info.input_tokens
    prompt, output = stated or usage.most_input(request), usage.most_output(request)
    bill = replace(bill, estimated=True, input_tokens=prompt or 0)
    bill.output_tokens = max(bill.output_tokens, output or 0)
    if output is None:
        bill.unseen = f"{cause}, and its request sets no maximum of output tokens"
    elif prompt is None:
        bill.unseen = f"{cause}, and part of its prompt is stored with the provider"
    return bill


def _model_asked_for(call: Call) -> str | None:
    return call.info.model or text_or_none(call.request.json.get("model"))
