"""With `resume_after`, a stalled reply goes on, whole."""

import gzip
import sys

import pytest
import trio.testing

from hardknock_chaos.history import Fired
from tests.support.wire import STREAM_HEAD, answering, chunk, ok, open_stdio_wire, open_wire

STALL = {"kind": "stall", "resume_after": "10m"}
JSON = {"content-type": "application/json"}


async def reply_after_the_stall(wire):
    await (peer := await wire.connect()).ask()
    await pass_ten_minutes(wire)
    reply = await peer.message()
    [exchange] = await wire.exchanges()
    assert exchange.ok
    assert exchange.reply.at_ms >= 600_000
    return reply


async def pass_ten_minutes(wire):
    await wire.until(Fired)
    for _ in range(10):
        await trio.testing.wait_all_tasks_blocked()
        wire.gateway.recorder.clock.jump(60)


@pytest.mark.parametrize(
    ("keepalive", "sent", "received"),
    [
        (None, ok(b"{}", JSON), b"{}"),
        ("4m", ok(b"{}", JSON), b"\n\n{}"),
        ("4m", ok(gzip.compress(b"{}"), {**JSON, "content-encoding": "gzip"}), b"\n\n{}"),
        ("4m", ok(b"a,b", {"content-type": "text/csv"}), b"a,b"),
    ],
)
async def test_a_body_arrives_late_and_is_padded_only_if_it_is_json(keepalive, sent, received):
    async with open_wire(STALL | {"keepalive": keepalive}, service=answering(sent)) as wire:
        reply = await reply_after_the_stall(wire)
    assert reply.body == received
    assert "content-encoding" not in reply.headers


@pytest.mark.parametrize("keepalive", [None, "4m"])
async def test_a_stream_stalls_once_and_loses_no_event(keepalive):
    events = [b"data: %d\n\n" % n for n in range(3)]
    service = answering(STREAM_HEAD + b"".join(map(chunk, [*events, b""])))
    async with open_wire(STALL | {"after_events": 1, "keepalive": keepalive}, service=service) as wire:
        body = (await reply_after_the_stall(wire)).body
    assert body.startswith(events[0]) and body.endswith(events[1] + events[2])
    assert (body == b"".join(events)) == (keepalive is None)


async def test_a_reply_on_stdio_goes_on(tmp_path):
    server = """import sys\nfor _ in sys.stdin: print('{"jsonrpc":"2.0","id":1,"result":{}}', flush=True)"""
    async with open_stdio_wire(tmp_path, [sys.executable, "-Sc", server], STALL) as wire:
        await wire.peer.send(b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a"}}\n')
        await pass_ten_minutes(wire)
        assert b'"result"' in await wire.peer.until(b"\n")
        assert (await wire.exchanges())[0].reply.at_ms >= 600_000
