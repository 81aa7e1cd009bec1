import time
from email.utils import parsedate_to_datetime

import trio

from hardknock_chaos.faults.limits import estimated_tokens
from hardknock_chaos.history import Forwarded, Spared
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.models.base import Turn
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.findings.retries import futile_retry
from tests.support.wire import STREAM_HEAD, answering, chunk, ok, open_wire

CHAT = ("POST", "/v1/chat/completions")
SCRIPT = [Turn("fine")]


def asking(text, **more):
    return {"model": "m", "messages": [{"role": "user", "content": text}], **more}


async def test_only_requests_over_the_cap_are_refused_and_no_latency_delays_that():
    cap, slow = {"kind": "rate_limit", "concurrent": 2}, {"kind": "latency", "delay": "1h"}
    async with open_wire(slow, cap) as wire:
        first, second = await wire.connect(), await wire.connect()
        await first.ask("GET", "/1")
        await second.ask("GET", "/2")
        await wire.until(Forwarded, 2)
        assert (await wire.request("GET", "/3")).status == 429

        await first.close()  # which frees its place
        while not wire.history.exchanges()[0].reply:
            await trio.sleep(0.002)
        await (await wire.connect()).ask("GET", "/4")
        await wire.until(Forwarded, 3)
        assert [event.request for event in wire.history.of(Spared)] == [1, 2, 4]


async def test_a_place_is_free_once_the_agent_has_the_last_event_though_the_stream_is_still_open():
    last = b'data: {"choices":[{"delta":{},"finish_reason":"stop"}]}\n\n'
    cap = {"kind": "rate_limit", "concurrent": 1, "min_in_flight": 0}
    async with open_wire(cap, service=answering(STREAM_HEAD + chunk(last))) as wire:
        for step in range(3):
            peer = await wire.connect()
            await peer.ask(*CHAT, asking(str(step), stream=True))
            assert (await peer.head()).status == 200
            await peer.chunk()


async def test_instant_replies_are_held_so_that_requests_sent_together_overlap():
    async with open_wire(
        {"kind": "rate_limit", "concurrent": 1, "min_in_flight": "1h"}, script=SCRIPT
    ) as wire:
        await (await wire.connect()).ask(*CHAT, asking("one"))
        await wire.until(Spared)
        assert (await wire.request(*CHAT, asking("two"))).status == 429


async def test_tokens_are_counted_as_the_replies_report_them_and_refill_by_the_trials_clock():
    usage = {"prompt_tokens": 100, "completion_tokens": 395}
    reply = ok({"choices": [{"finish_reason": "stop"}], "usage": usage})
    async with open_wire({"kind": "rate_limit", "tokens": "1000/1h"}, service=answering(reply)) as wire:
        replies = [await wire.request(*CHAT, asking(str(step))) for step in range(3)]
        assert [each.status for each in replies] == [200, 200, 429]
        assert replies[2].json["error"]["type"] == "tokens"
        assert (await wire.request("GET", "/v1/models")).status == 200

        wire.gateway.recorder.clock.jump(600)
        assert (await wire.request(*CHAT, asking("2"))).status == 200
        wire.gateway.recorder.clock.jump(36_000)
        assert "Request too large" in (await wire.request(*CHAT, asking("x" * 5000))).json["error"]["message"]
        assert [each.reply.permanent for each in await wire.exchanges()][2::3] == [False, True]


def test_an_image_is_not_counted_by_the_length_of_its_encoding():
    image = b'{"url":"data:image/png;base64,' + b"A" * 2**20 + b'"}'
    assert estimated_tokens(Request("POST", "/", (), image)) < 2000
    assert estimated_tokens(Request("POST", "/", (), b'{"text":"' + b"A" * 2**20 + b'"}')) > 2**18


async def test_a_retry_after_date_goes_by_the_trials_clock():
    limit = {"kind": "rate_limit", "retry_after": "30s", "retry_after_as": "date"}
    async with open_wire(limit, script=SCRIPT) as wire:
        wire.gateway.recorder.clock.jump(86_400)
        before = time.time() + 86_400
        reply = await wire.request(*CHAT, asking("hi"))
        until = parsedate_to_datetime(reply.headers["retry-after"]).timestamp()
        assert before + 30 <= until <= time.time() + 86_400 + 31
        assert "30" not in reply.json["error"]["message"]


async def test_an_agent_that_shrinks_its_request_gets_through_and_has_not_retried_in_vain():
    too_long = {"kind": "http_error", "body": "context_length", "match": {"larger_than": "1KB"}}
    async with open_wire(too_long) as wire:
        for size in (5000, 4000, 3000, 1025):
            assert (await wire.request("POST", "/", b"x" * size)).status == 400
        await wire.exchanges()
        assert futile_retry(Case(wire.history))
        assert (await wire.request("POST", "/", b"x" * 1024)).status == 200
        await wire.exchanges()
        assert not futile_retry(Case(wire.history))


async def test_a_message_stays_text_in_a_page():
    async with open_wire({"kind": "http_error", "body": "html", "message": "<b>down</b>"}) as wire:
        assert b"&lt;b&gt;down" in (await wire.request()).body
