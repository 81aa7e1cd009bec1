import json

import pytest
import trio

from hardknock_chaos.history import Fired
from hardknock_chaos.protocols.models.base import Turn
from tests.support.wire import STREAM_HEAD, answering, chunk, ok, open_wire

CHAT = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
LISTING = b'{"jsonrpc": "2.0", "id": 1, "result": {"tools": [{"name": "search"}, {"name": "read"}]}}'


def chat(wire, **more):
    return wire.request("POST", "/v1/chat/completions", CHAT | more, {"authorization": "Bearer key"})


@pytest.mark.parametrize(("where", "holds"), [("response", 1), ("each_event", 3)])
async def test_latency_holds_the_reply_and_changes_nothing(where, holds):
    events = b"data: 1\n\ndata: 2\n\ndata: 3\n\n"
    service = answering(STREAM_HEAD + chunk(events) + chunk(b""))
    async with open_wire({"kind": "latency", "delay": "30ms", "where": where}, service=service) as wire:
        started = trio.current_time()
        assert (await wire.request()).body == events
        assert trio.current_time() - started >= holds * 0.03
        assert [each.delay_ms for each in wire.history.of(Fired)] == [30]


@pytest.mark.parametrize(
    ("kind", "status"), [("rate_limit", 429), ("stale_credentials", 401), ("http_error", 500)]
)
async def test_an_injected_reply_has_no_label_and_no_hint(kind, status):
    async with open_wire({"kind": kind}) as wire:
        replies = [await chat(wire), await wire.request(headers={"x-api-key": "key"})]
        assert not wire.received
        assert replies[0].json["error"]["message"]
        for reply in replies:
            assert reply.status == status
            whole = (reply.raw_head + reply.body).decode().lower()
            giveaways = ("hardknock", "chaos", "inject", "fault", "retry-after", "ratelimit-reset")
            assert [word for word in giveaways if word in whole] == []
        assert not any(each.reply.upstream_trouble for each in await wire.exchanges())


async def test_retry_after_is_rounded_up():
    async with open_wire({"kind": "rate_limit", "retry_after": "1.2s"}) as wire:
        assert (await wire.request()).headers["retry-after"] == "2"
        assert (await wire.exchanges())[0].reply.retry_after_ms == 2000


@pytest.mark.parametrize(
    ("settings", "status", "text", "permanent"),
    [
        ({"kind": "rate_limit", "permanent": True}, 429, b"insufficient_quota", True),
        ({"kind": "http_error", "body": "context_length"}, 400, b"context_length_exceeded", True),
        ({"kind": "http_error", "status": 502, "body": "html"}, 502, b"<h1>502 Bad Gateway", False),
        ({"kind": "http_error", "status": 403, "body": "empty"}, 403, b"content-length: 0", True),
        ({"kind": "http_error", "status": 408, "headers": {"x-a": "b"}}, 408, b"x-a: b", False),
    ],
)
async def test_errors_take_the_form_asked_for(settings, status, text, permanent):
    async with open_wire(settings) as wire:
        reply = await chat(wire)
        assert reply.status == status
        assert text in reply.raw_head + reply.body
        assert (await wire.exchanges())[0].reply.permanent == permanent


async def test_only_the_credential_presented_at_that_step_goes_stale():
    async with open_wire({"kind": "stale_credentials", "at": 2}) as wire:
        tokens = ["old-secret", "old-secret", "new-secret", "old-secret"]
        replies = [await wire.request(headers={"authorization": f"Bearer {each}"}) for each in tokens]
        assert [each.status for each in replies] == [200, 401, 200, 401]
        assert (await wire.request()).status == 200
        assert "secret" not in wire.history.to_jsonl()


async def test_a_dropped_tool_is_not_offered_to_the_model():
    tools = [{"type": "function", "function": {"name": name}} for name in ("search", "read")]
    async with open_wire(
        {"kind": "drop_tool", "tool": "search", "times": 1}, script=[Turn(call="search")]
    ) as wire:
        messages = [(await chat(wire, tools=tools)).json["choices"][0]["message"] for _ in range(2)]
        assert "search is not available" in messages[0]["content"]
        assert messages[1]["tool_calls"][0]["function"]["name"] == "search"


@pytest.mark.parametrize(
    "reply",
    [ok(LISTING), STREAM_HEAD + chunk(b"data: %b\n\n" % LISTING) + chunk(b"")],
    ids=["json", "events"],
)
@pytest.mark.parametrize(("tool", "left"), [("search", ["read"]), ("serach", ["search", "read"])])
async def test_a_drop_fires_only_if_the_list_held_the_tool(reply, tool, left):
    async with open_wire({"kind": "drop_tool", "tool": tool}, service=answering(reply)) as wire:
        body = (await wire.request("POST", "/mcp", LIST)).body
        assert [each["name"] for each in json.loads(body.removeprefix(b"data: "))["result"]["tools"]] == left
        assert bool(list(wire.history.of(Fired))) == (LISTING not in body) == (tool == "search")


async def test_faults_combine_and_one_that_is_shadowed_keeps_its_hits():
    faults = (
        {"kind": "rate_limit", "times": 2},
        {"kind": "http_error", "times": 1},
        {"kind": "latency", "delay": "1ms", "times": 1},
    )
    async with open_wire(*faults) as wire:
        assert [(await wire.request()).status for _ in range(4)] == [429, 429, 500, 200]
        assert [[hit.fault for hit in each.faults] for each in await wire.exchanges()] == [
            [0, 2],
            [0],
            [1],
            [],
        ]
