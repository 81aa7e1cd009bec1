import json
import sys
import time
from email.utils import formatdate

import pytest
from pydantic import ValidationError

from hardknock_chaos.faults.base import Target
from hardknock_chaos.history import Fired
from tests.support.wire import STREAM_HEAD, Closed, answering, chunk, fault, ok, open_stdio_wire, open_wire

EVENTS = [b'data: {"n":%d,"k":1}\n\n' % n for n in range(3)]
STREAM = STREAM_HEAD + b"".join(map(chunk, [*EVENTS, b""]))
DOCUMENT = {"items": [{"a": 1, "b": 2}, {"a": 3}]}
CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "save"}}
ANSWER = '{"jsonrpc":"2.0","id":1,"result":{"content":[]}}'
LINE_SERVER = [sys.executable, "-S", "-c", f"import sys\nfor _ in sys.stdin: print({ANSWER!r}, flush=True)"]


@pytest.mark.parametrize(
    ("settings", "reply", "body"),
    [
        ({"kind": "cut_stream", "after_events": 2}, STREAM, b"".join(EVENTS[:2])),
        ({"kind": "cut_stream", "after_events": 0}, STREAM, b""),
        ({"kind": "corrupt", "how": "empty"}, STREAM, b""),
        ({"kind": "corrupt", "how": "empty"}, ok(DOCUMENT), b""),
        ({"kind": "corrupt"}, ok({"a": 1234}), b'{"a":'),
        ({"kind": "corrupt"}, STREAM, b'data: {"n":0\n\n' + b"".join(EVENTS[1:])),
        (
            {"kind": "corrupt", "how": "drop_field", "field": "items.a"},
            ok(DOCUMENT),
            b'{"items":[{"b":2},{}]}',
        ),
        ({"kind": "corrupt", "how": "drop_field", "field": "items.0"}, ok(DOCUMENT), b'{"items":[{"a":3}]}'),
        ({"kind": "corrupt", "how": "drop_field", "field": "n"}, STREAM, b'data: {"k":1}\n\n' * 3),
    ],
)
async def test_a_spoiled_reply_is_well_framed_and_sending_again_is_a_retry(settings, reply, body):
    async with open_wire({**settings, "times": 1}, service=answering(reply)) as wire:
        peer = await wire.connect()
        first, second = await peer.request(), await peer.request()
        assert (first.status, first.body) == (200, body)
        assert second.body in (b"".join(EVENTS), reply.partition(b"\r\n\r\n")[2])
        assert [(each.request.attempt, each.ok) for each in await wire.exchanges()] == [(1, False), (2, True)]


@pytest.mark.parametrize(
    ("settings", "reply"),
    [
        ({"kind": "cut_stream", "after_events": 3}, STREAM),
        ({"kind": "cut_stream", "after_events": 0}, ok(DOCUMENT)),
        ({"kind": "stall", "after_events": 3}, STREAM),
        ({"kind": "stall", "after_events": 1}, ok(DOCUMENT)),
        ({"kind": "corrupt"}, ok(b"plain text")),
        ({"kind": "corrupt", "how": "empty"}, ok(b"")),
        ({"kind": "corrupt", "how": "drop_field", "field": "items.9"}, ok(DOCUMENT)),
        ({"kind": "expire_session"}, ok(DOCUMENT)),
        ({"kind": "tool_error"}, ok(DOCUMENT)),
    ],
)
async def test_a_strike_that_changes_nothing_has_not_fired(settings, reply):
    async with open_wire(settings, service=answering(reply)) as wire:
        await wire.request()
        [exchange] = await wire.exchanges()
        assert (exchange.ok, exchange.faults) == (True, [])


async def test_a_model_stream_that_has_had_its_last_word_is_not_cut():
    last = b'data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}\n\n'
    reply = STREAM_HEAD + chunk(last) + chunk(b"data: [DONE]\n\n") + chunk(b"")
    async with open_wire({"kind": "cut_stream"}, service=answering(reply), protocol="openai") as wire:
        answer = await wire.request("POST", "/v1/chat/completions", {"model": "m", "messages": []})
        assert answer.body.endswith(b"[DONE]\n\n")
        assert not list(wire.history.of(Fired))


async def test_an_aborted_stream_never_gets_its_last_chunk():
    async with open_wire({"kind": "cut_stream", "how": "abort"}, service=answering(STREAM)) as wire:
        peer = await wire.connect()
        await peer.ask()
        await peer.head()
        assert await peer.until_closed() == chunk(EVENTS[0])


@pytest.mark.parametrize(
    ("reply", "after_events", "pieces"),
    [(STREAM, 1, [EVENTS[0], b": keep-alive\n\n", b": keep-alive\n\n"]), (ok(DOCUMENT), 0, [b"\n", b"\n"])],
)
async def test_a_stalled_reply_sends_only_heartbeats(reply, after_events, pieces):
    stall = {"kind": "stall", "after_events": after_events, "keepalive": "5ms"}
    async with open_wire(stall, service=answering(reply)) as wire:
        peer = await wire.connect()
        await peer.ask()
        await peer.head()
        assert [await peer.chunk() for _ in pieces] == pieces
        await peer.close()
        [exchange] = await wire.exchanges()
        assert (exchange.reply.ending, exchange.reply.upstream_trouble) == ("abandoned", False)


@pytest.mark.parametrize(
    ("settings", "reached"), [({"kind": "lost_reply"}, 1), ({"kind": "tool_error", "how": "crash"}, 0)]
)
async def test_the_connection_closes_with_nothing_sent(settings, reached, tmp_path):
    async with open_wire(settings) as wire:
        with pytest.raises(Closed):
            await wire.request("POST", "/mcp", CALL)
        assert len(wire.received) == reached
    async with open_stdio_wire(tmp_path, LINE_SERVER, settings) as wire:
        await wire.peer.send(json.dumps(CALL).encode() + b"\n")
        assert await wire.peer.until_closed() == b""
        [exchange] = await wire.exchanges()
        assert (len(exchange.forwards), exchange.reply.source) == (reached, "fault")


async def test_on_stdio_one_call_stalls_while_the_next_is_corrupted(tmp_path):
    faults = {"kind": "stall", "times": 1}, {"kind": "corrupt", "how": "drop_field", "field": "result"}
    async with open_stdio_wire(tmp_path, LINE_SERVER, *faults) as wire:
        await wire.peer.send(json.dumps(CALL).encode() + b"\n")
        await wire.until(Fired, 2)
        await wire.peer.send(json.dumps(CALL).encode() + b"\n")
        assert json.loads(await wire.peer.until(b"\n")) == {"jsonrpc": "2.0", "id": 1}
        assert wire.history.exchanges()[0].reply is None


async def test_an_expired_session_is_refused_whatever_it_asks_for():
    async with open_wire({"kind": "expire_session"}) as wire:
        asked = [("tools/list", "old"), ("tools/call", "old"), ("tools/list", "old"), ("tools/call", "new")]
        replies = [
            await wire.request("POST", "/mcp", {**CALL, "method": method}, {"mcp-session-id": session})
            for method, session in asked
        ]
        assert [reply.status for reply in replies] == [200, 404, 404, 200]


async def test_a_real_spent_quota_is_permanent_and_a_date_is_a_wait():
    body = {"error": {"message": "", "type": "insufficient_quota", "code": "insufficient_quota"}}
    reply = ok(body, {"retry-after": formatdate(time.time() + 3600, usegmt=True)}, status=429)
    async with open_wire(service=answering(reply), protocol="openai") as wire:
        await wire.request("POST", "/v1/chat/completions", {"model": "m", "messages": []})
        [exchange] = await wire.exchanges()
        assert exchange.reply.permanent
        assert 3_500_000 < exchange.reply.retry_after_ms <= 3_600_000


@pytest.mark.parametrize(
    ("settings", "target"),
    [
        ({"kind": "cut_stream"}, Target("stdio")),
        ({"kind": "stall", "keepalive": "1s"}, Target("stdio")),
        ({"kind": "corrupt", "how": "empty"}, Target("stdio")),
        ({"kind": "expire_session"}, Target("stdio")),
        ({"kind": "expire_session"}, Target("url", "openai")),
        ({"kind": "tool_error"}, Target("script")),
        ({"kind": "tool_error"}, Target("start", "http")),
        ({"kind": "tool_error", "how": "rpc_error"}, Target("program")),
        ({"kind": "drop_tool", "notify": True}, Target("program")),
        ({"kind": "drop_tool"}, Target("stdio")),
        ({"kind": "lost_reply"}, Target("tcp")),
    ],
)
def test_a_fault_objects_to_a_service_that_it_cannot_strike(settings, target):
    assert fault(**settings).objection(target)


def test_drop_field_needs_its_field():
    with pytest.raises(ValidationError, match="which field"):
        fault(kind="corrupt", how="drop_field")
