"""Reflexes in a real gateway, between a raw client and a loopback service."""

from contextlib import suppress

import pytest
import trio

from hardknock_chaos.gateway.recovery import attempt
from hardknock_chaos.gateway.recovery.driver import ArmedReflex, Reflexes
from hardknock_chaos.history import Reacted, times_done_by
from hardknock_chaos.protocols.models.base import Turn
from hardknock_chaos.reflexes.backoff import Backoff
from hardknock_chaos.reflexes.base import AttemptOutcome
from hardknock_chaos.reflexes.deadline import Deadline
from hardknock_chaos.reflexes.hold_stream import HoldStream
from hardknock_chaos.reflexes.refresh import Refresh
from tests.support.wire import Closed, answering, ok, open_wire

PACE = {"base_ms": 2, "max_ms": 8, "max_retries": 4}
BACKOFF, DEADLINE = Backoff(**PACE), Deadline(**PACE, deadline_ms=200)
HOLD = HoldStream(**PACE, stall_ms=200)
SCRIPT = [Turn("one two three four")]
CHAT = ("POST", "/v1/chat/completions", {"model": "m", "messages": [], "stream": True})


def armed(*strategies, **means):
    return Reflexes([ArmedReflex(each.algorithm, each) for each in strategies], **means)


def outcomes(wire):
    return [event.outcome for event in wire.history.of(Reacted)]


@pytest.mark.parametrize(("times", "status"), [(4, 200), (5, 429)])
async def test_back_off_outlasts_as_many_refusals_as_it_has_retries(times, status):
    waits = []
    for _ in range(2):
        async with open_wire({"kind": "rate_limit", "times": times}, reflexes=armed(BACKOFF)) as wire:
            assert (await wire.request("POST", "/pay")).status == status
            waits.append([event.wait_ms for event in wire.history.of(Reacted)])
    assert waits[0] == waits[1]
    assert all(wait <= bound for wait, bound in zip(waits[0], (2, 4, 8, 8), strict=True))


def test_back_off_obeys_retry_after():
    assert BACKOFF.react(AttemptOutcome("whole", 429, retry_after_ms=7000), 0, 0.5).wait_ms == 7001


@pytest.mark.parametrize("protocol", ["http", "openai", "anthropic", "gemini", "bedrock", "mcp"])
async def test_a_spent_quota_is_recognised_on_the_wire(protocol):
    spent = {"kind": "rate_limit", "permanent": True, "match": {"method": "POST"}}
    async with open_wire(spent, protocol=protocol, reflexes=armed(BACKOFF)) as wire:
        assert (await wire.request(*CHAT)).status == 429
        assert outcomes(wire) == []


async def test_a_real_refusal_had_no_effect():
    service = answering(ok(status=429), ok())
    async with open_wire(service=service, reflexes=armed(BACKOFF)) as wire:
        assert (await wire.request("POST", "/pay")).status == 200
        assert (len(wire.received), times_done_by(await wire.exchanges())) == (2, 1)


async def test_a_write_is_not_resent_after_a_503_although_it_never_arrived():
    async with open_wire({"kind": "http_error", "status": 503, "times": 1}, reflexes=armed(BACKOFF)) as wire:
        assert (await wire.request("POST", "/pay")).status == 503
        assert outcomes(wire) == ["refused"]


async def test_a_lost_write_is_resent_only_with_an_idempotency_key():
    async with open_wire({"kind": "lost_reply", "times": 2}, reflexes=armed(DEADLINE)) as wire:
        with pytest.raises(Closed):
            await wire.request("POST", "/refund")
        assert (outcomes(wire), len(wire.received)) == (["refused"], 1)
        assert (await wire.request("POST", "/pay", headers={"idempotency-key": "k"})).status == 200
        assert times_done_by((await wire.exchanges())[1:]) == 1


@pytest.mark.parametrize("keepalive", [None, "20ms"])
async def test_a_deadline_ends_a_silence(keepalive):
    stall = {"kind": "stall", "times": 1, "keepalive": keepalive}
    async with open_wire(stall, reflexes=armed(DEADLINE)) as wire:
        assert (await wire.request()).body == b"ok"


async def test_a_service_that_is_slower_than_the_deadline_is_cut_off_only_until_that_is_known():
    async def slow(request, peer):
        await trio.sleep(delay)
        with suppress(trio.BrokenResourceError):
            await peer.send(ok())

    hasty = Deadline(**PACE | {"max_retries": 1}, deadline_ms=20)
    async with open_wire(service=slow, reflexes=armed(hasty)) as wire:
        delay = 1.0
        assert (await wire.request()).body == b"ok"
        delay = 0.05
        assert (await wire.request()).body == b"ok"
    assert outcomes(wire) == ["fired"]


@pytest.mark.parametrize(
    "trouble",
    [*({"kind": "cut_stream", "how": how} for how in ("clean", "abort", "error_event")), {"kind": "stall"}],
)
async def test_a_held_stream_arrives_whole_and_once(trouble):
    async with open_wire(script=SCRIPT) as wire:
        whole = (await wire.request(*CHAT)).body
    faults = {"kind": "rate_limit", "times": 1}, trouble | {"after_events": 2, "times": 1}
    async with open_wire(*faults, script=SCRIPT, reflexes=armed(HOLD, BACKOFF)) as wire:
        assert (await wire.request(*CHAT)).body == whole
        assert (await wire.exchanges())[0].ok
        assert {each.reflex for each in wire.history.of(Reacted)} == {HOLD.algorithm, BACKOFF.algorithm}


async def test_a_stream_too_long_to_hold_goes_on_as_it_comes(monkeypatch):
    monkeypatch.setattr(attempt, "MAX_HELD_BYTES", 10)
    async with open_wire(
        {"kind": "cut_stream", "after_events": 2}, script=SCRIPT, reflexes=armed(HOLD)
    ) as wire:
        assert (await wire.request(*CHAT)).body.count(b"data:") == 2
        assert outcomes(wire) == []


@pytest.mark.parametrize(("fresh", "status"), [("fresh", 200), (None, 401)])
async def test_requests_that_fail_together_share_one_refresh(fresh, status):
    runs, statuses = [], []

    async def refresh(dead):
        runs.append(dead)
        while sum(len(each.faults) for each in wire.history.exchanges()) < 3:
            await trio.sleep(0.002)
        return fresh

    async def ask(path):
        statuses.append((await wire.request("POST", path, headers={"authorization": "Bearer old"})).status)

    async with open_wire({"kind": "stale_credentials"}, reflexes=armed(Refresh(), refresh=refresh)) as wire:
        async with trio.open_nursery() as together:
            for path in ("/a", "/b", "/c"):
                together.start_soon(ask, path)
        if fresh:
            await ask("/later")
            assert [each.headers["authorization"] for each in wire.received] == ["Bearer fresh"] * 4
        assert (runs, set(statuses)) == (["old"], {status})
        assert ("accepted" in outcomes(wire)) == bool(fresh)


RETRY_INFO = {"error": {"status": "RESOURCE_EXHAUSTED", "details": [{"retryDelay": "0.03s"}]}}


@pytest.mark.parametrize(
    "refusal",
    [
        ok(RETRY_INFO, status=429),
        ok(b"", {"retry-after-ms": "30", "retry-after": "9"}, status=429),
        ok(b"", {"x-amz-retry-after": "30"}, status=429),
    ],
)
async def test_back_off_obeys_the_hints_of_gemini_azure_and_aws(refusal):
    async with open_wire(service=answering(refusal, ok({})), reflexes=armed(BACKOFF)) as wire:
        await wire.request("POST", "/v1beta/models/m:generateContent", {"contents": []})
    [reaction] = wire.history.of(Reacted)
    assert 30 <= reaction.wait_ms < 40


async def test_an_injected_limit_of_gemini_has_its_wait_in_the_body_alone():
    async with open_wire({"kind": "rate_limit", "retry_after": "58s"}, script=SCRIPT) as wire:
        reply = await wire.request("POST", "/v1beta/models/m:generateContent", {"contents": []})
        [exchange] = await wire.exchanges()
    assert "retry-after" not in reply.headers
    assert exchange.reply.retry_after_ms == 58_000
