"""MCP over HTTP+SSE, with the real mcp package at both ends, and then with servers that differ from it."""

from contextlib import asynccontextmanager

import pytest
import trio
from mcp import Client, MCPError
from mcp.client.sse import sse_client

from hardknock_chaos.common.settings import Match
from hardknock_chaos.gateway.gateway import handler
from hardknock_chaos.gateway.pipeline.pipeline import PipelineSettings
from hardknock_chaos.gateway.recovery.driver import ArmedReflex, Reflexes
from hardknock_chaos.gateway.recovery.fallback import FallbackRoute
from hardknock_chaos.history import Fired, Noted, Reacted
from hardknock_chaos.protocols.mcp_sse import session_for
from hardknock_chaos.recordings.headers import RECORDED_SESSION
from hardknock_chaos.reflexes.registry import strategy_of
from tests.support.wire import STREAM_HEAD, answering, chunk, ok, open_wire

PAY = "pay", {"to": "ada"}
LISTEN = {"accept": "text/event-stream"}
CALL = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "pay"}}
RESPONSE = b'event: message\ndata: {"jsonrpc":"2.0","id":7,"result":{}}\n\n'
BACK_OFF = "exponential_backoff_with_full_jitter"
QUICKLY = {"max_retries": 2, "base_ms": 1, "max_ms": 1}


@asynccontextmanager
async def connected(url, *faults, mode="legacy", **options):
    async with (
        open_wire(*faults, url=url, **options) as wire,
        Client(sse_client(f"http://127.0.0.1:{wire.port}/sse"), mode=mode) as client,
    ):
        yield wire, client


def calls(wire):
    return [each for each in wire.history.exchanges() if not each.request.housekeeping]


def armed(algorithm, fallback=None, **settings):
    strategy = strategy_of({"algorithm": algorithm, **settings})
    return Reflexes([ArmedReflex("reflex", strategy)], fallback=fallback)


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_with_no_fault_each_response_is_the_reply_to_its_post(bank, mode):
    seen = []

    async def meet(name):
        seen.append((name, (await client.call_tool("meet", {"place": mode, "name": name})).content[0].text))

    async def on_progress(done, total, message):
        seen.append(done)

    async with connected(bank, mode=mode) as (wire, client):
        await client.call_tool("count", progress_callback=on_progress)
        async with trio.open_nursery() as both:
            both.start_soon(meet, "a")
            both.start_soon(meet, "b")
        assert (await client.call_tool("pay", {})).is_error
    assert (seen[:3], sorted(seen[3:])) == ([1, 2, 3], [("a", "a"), ("b", "b")])
    assert [(each.request.path, each.reply.error, each.reply.events) for each in calls(wire)] == [
        ("/messages/", None, 4),
        *[("/messages/", None, 1)] * 2,
        ("/messages/", "tool error", 1),
    ]


async def test_faults_that_answer_do_so_on_the_stream(bank):
    async with connected(
        bank, {"kind": "tool_error", "times": 1}, {"kind": "drop_tool", "tool": "count"}
    ) as (wire, client):
        assert [(await client.call_tool(*PAY)).is_error for _ in range(2)] == [True, False]
        assert "count" not in [tool.name for tool in (await client.list_tools()).tools]
        with pytest.raises(MCPError, match="Unknown tool"):
            await client.call_tool("count")
    assert [each.times_done for each in calls(wire)] == [0, 1, 0]


@pytest.mark.parametrize("how", ["slice", "extra_events"])
async def test_odd_replies_share_the_stream_without_mixing(bank, how):
    met = {}

    async def meet(name):
        met[name] = (await client.call_tool("meet", {"place": how, "name": name})).content[0].text

    async with connected(bank, {"kind": "quirk", "how": how}) as (wire, client), trio.open_nursery() as both:
        both.start_soon(meet, "é")
        both.start_soon(meet, "ü")
    assert met == {"é": "é", "ü": "ü"}
    assert len(list(wire.history.of(Fired))) == 2


@pytest.mark.parametrize("fault", [{"kind": "stall"}, {"kind": "latency", "delay": "1h"}])
async def test_a_held_response_holds_neither_its_202_nor_the_next_call(bank, fault):
    async with connected(bank, fault | {"times": 1}) as (wire, client), trio.open_nursery() as waiting:
        waiting.start_soon(client.call_tool, *PAY)
        await wire.until(Fired)
        await client.call_tool("get_rate", {"city": "Oslo"})
        assert len(waiting.child_tasks) == 1
        waiting.cancel_scope.cancel()
    assert [each.reply.ending for each in calls(wire)] == ["abandoned", "whole"]


@pytest.mark.parametrize(
    ("fault", "times_done"),
    [
        ({"kind": "lost_reply"}, 1),
        ({"kind": "cut_stream", "after_events": 0}, 1),
        ({"kind": "corrupt", "how": "empty"}, 1),
        ({"kind": "tool_error", "how": "crash"}, 0),
    ],
)
async def test_a_reply_that_never_comes_ends_the_stream_and_a_new_session_retries_the_step(
    bank, fault, times_done
):
    async with connected(bank, fault | {"times": 1}) as (wire, client):
        with pytest.raises(MCPError, match="Connection closed"):
            await client.call_tool(*PAY)
        async with Client(sse_client(f"http://127.0.0.1:{wire.port}/sse"), mode="legacy") as again:
            await again.call_tool(*PAY)
    first, second = calls(wire)
    assert (first.ok, first.times_done, first.reply.upstream_trouble) == (False, times_done, False)
    assert (second.ok, second.request.step, second.request.attempt) == (True, first.request.step, 2)


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.parametrize(
    ("fault", "algorithm"),
    [
        ({"kind": "lost_reply", "times": 1}, "deadline_and_retry"),
        ({"kind": "http_error", "status": 503, "times": 1}, BACK_OFF),
        ({"kind": "expire_session"}, "reconnect_and_resend"),
    ],
)
async def test_a_reflex_hides_the_fault_from_the_agent(bank, fault, algorithm, mode):
    settings = QUICKLY | ({"deadline_ms": 60_000} if "deadline" in algorithm else {})
    options = {"reflexes": armed(algorithm, **settings), "safe_to_repeat": [Match(tool="pay")]}
    async with connected(bank, fault, mode=mode, **options) as (wire, client):
        assert [(await client.call_tool(*PAY)).content[0].text for _ in range(2)] == ["paid"] * 2
    assert [each.outcome for each in wire.history.of(Reacted)] == ["fired"]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.parametrize(("own", "spare"), [("/sse", "/mcp"), ("/mcp", "/sse"), ("/mcp", "/mcp")])
async def test_a_fallback_on_either_transport_gets_the_headers_of_its_revision(bank, own, spare, mode):
    sent = []

    async def to_spare(request, sink):
        sent.append(request)
        await spare_handler(request, sink)

    route = FallbackRoute(to_spare, (own, spare), None, on_stdio=False)
    reflexes = armed("fallback", route, tools=["get_rate"])
    async with open_wire({"kind": "drop_tool", "tool": "get_rate"}, url=bank, reflexes=reflexes) as wire:
        upstream = wire.gateway.upstream("spare", bank, is_ours=False, is_live=True)
        pipeline = wire.gateway.add_pipeline(PipelineSettings("spare"))
        spare_handler = handler(pipeline, upstream, "mcp", by_reflex=True)
        url = f"http://127.0.0.1:{wire.port}{own}"
        async with Client(sse_client(url) if own == "/sse" else url, mode=mode) as client:
            assert (await client.call_tool("get_rate", {"city": "Łódź"})).content[0].text == "5% in Łódź"
    later = [each for each in sent if each.json["method"] != "initialize"]
    assert all("mcp-protocol-version" in dict(each.headers) for each in later)


class Server:
    """A server that names `endpoint`, and meets each POST with `on_post(stream, peer)`."""

    def __init__(self, on_post, endpoint="/messages?sessionId=1"):
        self.on_post, self.endpoint = on_post, endpoint

    async def __call__(self, request, peer):
        if request.first_line.startswith("GET"):
            self.stream, endpoint = peer, self.endpoint.format(host=request.headers["host"])
            await peer.send(STREAM_HEAD + chunk(f"event: endpoint\r\ndata: {endpoint}\r\n\r\n".encode()))
        else:
            await self.on_post(self.stream, peer)


async def listening(wire, path="/sse"):
    await (stream := await wire.connect()).ask("GET", path, headers=LISTEN)
    await stream.head()
    return stream, (await stream.chunk()).partition(b"data: ")[2].strip().decode()


async def test_an_absolute_endpoint_and_a_response_with_no_202_before_it():
    async def on_post(stream, peer):
        await stream.send(chunk(RESPONSE))

    path = "/messages/0123456789abcdef0123"
    async with open_wire(service=Server(on_post, "http://{host}" + path)) as wire:
        stream, endpoint = await listening(wire)
        assert endpoint == f"http://127.0.0.1:{wire.port}{path}"
        assert (await wire.request("POST", path, CALL)).status == 202
        assert await stream.chunk() == RESPONSE
    assert wire.received[1].first_line == f"POST {path} HTTP/1.1"
    assert "mcp-session-id" not in wire.received[1].headers
    assert [(each.request.path, each.ok) for each in calls(wire)] == [("/messages/*", True)]


async def test_a_refusal_answers_the_post_and_leaves_the_stream_open():
    async def on_post(stream, peer):
        await peer.send(ok(b"Accepted", status=202))
        await stream.send(chunk(RESPONSE))

    async with open_wire({"kind": "rate_limit", "times": 1}, service=Server(on_post)) as wire:
        stream, endpoint = await listening(wire)
        assert [(await wire.request("POST", endpoint, CALL)).status for _ in range(2)] == [429, 202]
        assert await stream.chunk() == RESPONSE


async def test_a_server_that_ends_its_stream_before_it_answers_is_blamed():
    async def on_post(stream, peer):
        await peer.send(ok(b"Accepted", status=202))
        await stream.send(chunk(b""))

    async with open_wire(service=Server(on_post)) as wire:
        stream, endpoint = await listening(wire)
        await (await wire.connect()).ask("POST", endpoint, CALL)
        assert b"jsonrpc" not in await stream.until_closed()
    assert [(each.ok, each.reply.upstream_trouble) for each in calls(wire)] == [(False, True)]


@pytest.mark.parametrize("session", [RECORDED_SESSION, session_for("/messages?sessionId=1", 1)])
async def test_a_replayed_session_that_the_live_server_lacks_is_not_the_agents_fault(session):
    async with open_wire(service=answering(ok(status=404)), is_ours=True) as wire:
        assert (await wire.request("POST", "/mcp", CALL, {"mcp-session-id": session})).status == 404
        [exchange] = await wire.exchanges()
    assert exchange.reply.upstream_trouble
    assert "was only replayed" in next(iter(wire.history.of(Noted))).text


@pytest.mark.parametrize(
    ("path", "first", "protocol", "advice"),
    [
        ("/events", b"event: endpoint\ndata: /m\n\n", None, "`protocol: mcp`"),
        ("/sse", b"data: a price\n\n", None, "`protocol: http`"),
        ("/events", b"event: endpoint\ndata: /m\n\n", "mcp", None),
        ("/sse", b"data: a price\n\n", "http", None),
    ],
)
async def test_a_stream_that_was_mistaken_spoils_the_trial(path, first, protocol, advice):
    service = answering(STREAM_HEAD + chunk(first))
    async with open_wire({"kind": "stall", "at": 9}, service=service, protocol=protocol) as wire:
        await listening(wire, path)
    assert [advice in note.text for note in wire.history.of(Noted) if note.spoils] == [True] * bool(advice)
