"""What each kind of call to a model costs, at $3 and $15 a million tokens."""

import json
from contextlib import suppress

import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

from hardknock_chaos.campaign.model.prices import Price, price_of, priced
from hardknock_chaos.gateway.backends.meter import Meter
from hardknock_chaos.gateway.backends.unheard import UnheardReplies
from hardknock_chaos.gateway.core.sink import Head, Severed, Sink
from hardknock_chaos.protocols import aws_events, sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request, encode_json
from hardknock_chaos.protocols.recognise import recognise

M = 1_000_000
PRICES = {
    "m": Price(input=3, cached_input=1, output=15),
    "advisor": Price(input=10, output=10),
    "searcher": Price(input=3, output=15, per_hosted_call=0.5),
    "free": Price(input=0, output=0),
    "/v1/images/*": Price(per_call=0.04),
}
SSE = (("content-type", "text/event-stream"),)
BINARY = (("content-type", aws_events.CONTENT_TYPE),)
USED = {"input_tokens": M, "output_tokens": M}
CHAT, MESSAGES, RESPONSES = "/v1/chat/completions", "/v1/messages", "/v1/responses"
VERTEX = "/v1/projects/p/locations/l/publishers/anthropic/models/m:rawPredict"


class Bench(Sink):
    """A meter, and the agent's side of it."""

    def __init__(self, protocol, *, has_a_limit=False):
        self.bills, self.sent, self.pieces, self.statuses, self._protocol = [], [], [], [], protocol
        self.meter = Meter(
            "llm",
            lambda bill: self.bills.append(priced(bill, PRICES)),
            lambda model: bool(price_of(PRICES, model)),
        )
        self._has_a_limit = has_a_limit

    async def start(self, head):
        self.statuses.append(head.status)

    async def send(self, piece):
        self.pieces.append(piece)

    async def call(self, path, body, *replies, method="POST"):
        """Each reply is a document, or its status, headers and pieces. None for a piece breaks it off."""
        request, left = Request(method, path, (), encode_json(body)), list(replies)

        async def service(call, sink):
            self.sent.append(call.request.json)
            reply = left.pop(0)
            status, headers, pieces = (200, (), [encode_json(reply)]) if isinstance(reply, dict) else reply
            sink.reached()
            await sink.start(Head(status, headers))
            for piece in pieces:
                if piece is None:
                    raise Severed("service")
                await sink.send(piece)
            await sink.finish()

        dialect = recognise(request, self._protocol)
        async with trio.open_nursery() as nursery:
            self.meter.unheard = UnheardReplies(nursery) if self._has_a_limit else None
            with suppress(Severed):
                await self.meter(service, Call(1, request, dialect, dialect.describe(request), 1, 1), self)

    @property
    def cost(self):
        assert not any(bill.estimated or bill.unseen for bill in self.bills)
        return pytest.approx(sum(bill.cost for bill in self.bills))


def claude(**usage):
    return {"type": "message", "usage": {**USED, **usage}}


def chat(**usage):
    return {"choices": [], "usage": {"prompt_tokens": M, "completion_tokens": M, **usage}}


CONVERSE_USAGE = {"inputTokens": M, "outputTokens": M, "cacheReadInputTokens": M, "cacheWriteInputTokens": M}
CONVERSE_STREAM = [
    aws_events.frame("messageStop", {"stopReason": "end_turn"}),
    aws_events.frame(
        "metadata", {"usage": {**CONVERSE_USAGE, "cacheDetails": [{"ttl": "1h", "inputTokens": M}]}}
    ),
]
METRICS = {"amazon-bedrock-invocationMetrics": {"inputTokenCount": M, "outputTokenCount": M}}
COUNTED = (("X-Amzn-Bedrock-Input-Token-Count", str(M)), ("X-Amzn-Bedrock-Output-Token-Count", str(M)))
OLLAMA = b'{"done":false}\n{"done":true,"prompt_eval_count":%d,"eval_count":%d}\n' % (M, M)
FOR_AN_HOUR = {"cache_creation_input_tokens": M, "cache_creation": {"ephemeral_1h_input_tokens": M}}
ADVICE = [{"type": "message", **USED}, {"type": "advisor_message", "model": "advisor", **USED}]


@pytest.mark.parametrize(
    ("protocol", "path", "reply", "cost"),
    [
        ("anthropic", VERTEX, claude(), 18),
        ("gemini", VERTEX, claude(), 18),
        ("openai", f"{RESPONSES}/compact", {"object": "response.compaction", "usage": USED}, 18),
        ("openai", CHAT, chat(total_tokens=3 * M), 33),
        ("openai", CHAT, chat(prompt_tokens_details={"cache_write_tokens": M}), 18.75),
        ("openai", "/v1/embeddings", {"usage": {"total_tokens": M}}, 3),
        ("openai", "/v1/images/generations", {"data": []}, 0.04),
        ("openai", "/v1/files", {"id": "f"}, 0),
        ("openai", f"{RESPONSES}/input_tokens", {"input_tokens": M}, 0),
        ("anthropic", MESSAGES, claude(iterations=[{"type": "compaction", **USED}]), 36),
        ("anthropic", MESSAGES, claude(iterations=ADVICE), 38),
        ("anthropic", MESSAGES, claude(cache_creation_input_tokens=M), 21.75),
        ("anthropic", MESSAGES, claude(**FOR_AN_HOUR), 24),
        (
            "anthropic",
            MESSAGES,
            claude(server_tool_use={"web_search_requests": 2}) | {"model": "searcher"},
            19,
        ),
        ("bedrock", "/model/m/converse-stream", (200, BINARY, CONVERSE_STREAM), 25),
        ("bedrock", "/model/m/invoke", (200, COUNTED, [b'{"generation": "Hi"}']), 18),
        (
            "bedrock",
            "/model/m/invoke-with-response-stream",
            (200, BINARY, [aws_events.chunk(encode_json(METRICS))]),
            18,
        ),
        (None, "/api/chat", (200, (), [OLLAMA]), 18),
    ],
)
async def test_all_that_a_reply_used_is_billed(protocol, path, reply, cost):
    bench = Bench(protocol)
    await bench.call(path, {"model": "m", "messages": [{}]}, reply)
    assert bench.cost == cost


@pytest.mark.parametrize(
    ("protocol", "path", "model", "reply", "is_unseen"),
    [
        ("openai", "/v1/batches", None, {"id": "b", "status": "validating"}, True),
        ("openai", "/v1/audio/speech", "m", (200, (), [b"\xff\xfb"]), True),
        ("openai", CHAT, "m", {"choices": []}, True),
        ("openai", CHAT, "m", (200, SSE, [sse.frame({"model": "m"}), b"data: [DONE]\n\n"]), True),
        ("openai", RESPONSES, "m", {"usage": USED, "output": [{"type": "web_search_call"}]}, True),
        (None, "/generate", "m", {"text": "Hi"}, True),
        ("openai", CHAT, "free", {"choices": []}, False),
        ("openai", CHAT, "m", (200, SSE, [sse.frame({"model": "m"}), None]), True),
        ("gemini", "/v1beta/models/m:embedContent", "m", {"embedding": {}}, False),
        (None, "/cars", "Civic", {"id": 7}, False),
    ],
)
async def test_spending_that_nothing_bounds_is_marked(protocol, path, model, reply, is_unseen):
    bench = Bench(protocol)
    await bench.call(path, {"model": model, "input": "Go."}, reply)
    assert any(bill.unseen for bill in bench.bills) is is_unseen


QUEUED = {"object": "response", "id": "resp_1", "status": "queued", "usage": None}


async def test_a_background_response_is_billed_once_when_it_is_fetched():
    bench = Bench("openai")
    await bench.call(RESPONSES, {"model": "m", "background": True}, QUEUED)
    for reply in (QUEUED, *[QUEUED | {"status": "completed", "usage": USED}] * 2):
        await bench.call(f"{RESPONSES}/resp_1", {}, reply, method="GET")
    bench.meter.close()
    assert bench.cost == 18


@pytest.mark.parametrize("cap", [M, None])
async def test_one_that_is_never_fetched_costs_its_cap_or_is_marked(cap):
    bench = Bench("openai")
    await bench.call(RESPONSES, {"model": "m", "background": True, "max_output_tokens": cap}, QUEUED)
    bench.meter.close()
    [bill] = bench.bills
    assert (bill.cost >= 15, bool(bill.unseen)) == (bool(cap), not cap)


def delta(text, finish=None):
    choice = {"delta": {"content": text}, "finish_reason": finish}
    return b"data: %b\n\n" % json.dumps({"model": "m", "choices": [choice]}, ensure_ascii=False).encode()


WORDS, LAST, DONE = delta("é") * 2, delta("", "stop"), b"data: [DONE]\n\n"
WITH_USAGE = WORDS + LAST + sse.frame(chat()) + DONE
STREAMING = {"model": "m", "stream": True}


@given(st.sets(st.integers(1, len(WITH_USAGE) - 1), max_size=6))
def test_under_a_limit_a_streams_usage_is_asked_for_and_kept_from_the_agent(cuts):
    ends = [*sorted(cuts), len(WITH_USAGE)]
    pieces = [WITH_USAGE[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    bench = Bench("openai", has_a_limit=True)
    trio.run(bench.call, CHAT, STREAMING, (200, SSE, pieces))
    assert (bench.sent[0]["stream_options"], bench.cost) == ({"include_usage": True}, 18)
    assert b"".join(bench.pieces) == WORDS + LAST + DONE
    early = sum(end <= len(WORDS) for end in ends)
    assert bench.pieces[:early] == pieces[:early]


async def test_with_no_limit_the_request_is_left_alone():
    bench = Bench("openai")
    await bench.call(CHAT, STREAMING, (200, SSE, [WORDS, LAST, DONE]))
    assert bench.sent == [STREAMING]


@pytest.mark.parametrize(
    ("error", "statuses"), [(b"Extra input: stream_options", [200]), (b"Too long", [400])]
)
async def test_a_server_that_refuses_the_option_is_asked_without_it(error, statuses):
    bench = Bench("openai", has_a_limit=True)
    await bench.call(CHAT, STREAMING, (400, (), [error]), (200, SSE, [WITH_USAGE]))
    assert bench.statuses == statuses
    assert bench.pieces == [WITH_USAGE if statuses == [200] else error]


async def test_a_stream_that_breaks_before_its_usage_still_gives_the_agent_its_end():
    bench = Bench("openai", has_a_limit=True)
    await bench.call(CHAT, STREAMING, (200, SSE, [WORDS, LAST, None]))
    assert b"".join(bench.pieces) == WORDS + LAST


@pytest.mark.parametrize(
    ("asked", "output", "why_unseen"),
    [
        ({"max_tokens": 90_000}, 90_000, ""),
        ({"max_completion_tokens": 900, "n": 3}, 2700, ""),
        ({"generationConfig": {"maxOutputTokens": 900, "candidateCount": 2}}, 1800, ""),
        ({"inferenceConfig": {"maxTokens": 900}}, 900, ""),
        ({}, 0, "sets no maximum of output tokens"),
        ({"options": {"num_predict": -1}}, 0, "sets no maximum of output tokens"),
        ({"max_output_tokens": 900, "previous_response_id": "r"}, 900, "stored with the provider"),
    ],
)
async def test_a_stream_that_breaks_counts_as_all_that_was_allowed_or_is_marked(asked, output, why_unseen):
    bench = Bench("openai", has_a_limit=True)
    await bench.call(CHAT, STREAMING | asked, (200, SSE, [WORDS, None]))
    [bill] = bench.bills
    assert (bill.output_tokens, bill.estimated, bool(bill.unseen)) == (output, True, bool(why_unseen))
    assert why_unseen in (bill.unseen or "")
    assert why_unseen or bill.input_tokens >= len(encode_json(STREAMING | asked))
