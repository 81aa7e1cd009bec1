import json
import sys

import pytest

from hardknock_chaos.history import Fired, Forwarded, Noted, times_done_by
from hardknock_chaos.protocols import lines
from tests.support.wire import open_stdio_wire

# It answers `slow` only after the next call, and `exit` by exiting.
SERVER = """
import json, sys
held = []
for line in sys.stdin:
    message = json.loads(line)
    if "id" not in message:
        continue
    name = message["params"].get("name")
    if name == "exit":
        print("last words", file=sys.stderr)
        sys.exit(message["params"]["code"])
    result = {"called": name} if name else {"tools": [{"name": "search"}, {"name": "read"}]}
    held.append(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}))
    while held and name != "slow":
        print(held.pop(), flush=True)
"""


def serve(folder, *faults):
    return open_stdio_wire(folder, [sys.executable, "-IS", "-c", SERVER], *faults)


async def send(wire, number, method="tools/call", **params):
    message = {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": number} if number else {})
    await wire.peer.send(json.dumps(message).encode() + b"\n")


async def receive(wire):
    return json.loads(await wire.peer.until(b"\n"))


async def test_lines_pass_byte_for_byte(tmp_path):
    sent = b'not json \xff\r\n\n{"method":  "notifications/x"}\n' + b"x" * 300_000 + b"\n"
    async with open_stdio_wire(tmp_path, ["cat"]) as wire:
        await wire.peer.send(sent)
        await wire.shim.stdin.aclose()
        assert await wire.peer.until_closed() == sent
        assert await wire.shim.wait() == 0
        assert not wire.history.events


@pytest.mark.parametrize("ids", [(1, "1"), (7, 7)], ids=["distinct", "repeated"])
async def test_concurrent_calls_all_get_their_answers(tmp_path, ids):
    async with serve(tmp_path) as wire:
        await send(wire, ids[0], name="slow")
        await send(wire, ids[1], name="fast")
        answers = [await receive(wire) for _ in ids]
        assert {each["result"]["called"]: each["id"] for each in answers} == {"slow": ids[0], "fast": ids[1]}
        await wire.shim.stdin.aclose()
        assert await wire.shim.wait() == 0
        assert [each.ok for each in await wire.exchanges()] == [True, True]


async def test_a_held_call_holds_up_no_other_and_can_be_cancelled(tmp_path):
    async with serve(tmp_path, {"kind": "latency", "delay": "1h", "times": 1}) as wire:
        await send(wire, 1, name="a")
        await wire.until(Fired)
        await send(wire, 2, name="b")
        assert (await receive(wire))["id"] == 2
        await send(wire, None, "notifications/cancelled", requestId=1)
        assert [each.reply.ending for each in await wire.exchanges()] == ["abandoned", "whole"]


@pytest.mark.parametrize("code", [0, 3])
async def test_a_server_that_dies_mid_call_is_not_the_agents_fault(tmp_path, code):
    async with serve(tmp_path) as wire:
        await send(wire, 1, name="slow")
        await wire.until(Forwarded)
        await send(wire, 2, name="exit", code=code)
        assert await wire.shim.wait() == code
        assert b"last words" in b"".join([data async for data in wire.shim.stderr])
        assert [each.reply.ending for each in await wire.exchanges()] == ["lost", "lost"]
        [note] = wire.history.of(Noted)
        assert (note.spoils, note.text) == ("error", f"The stdio server api exited with {code}: last words")


async def test_a_rate_limit_spares_the_listing_and_refuses_the_call(tmp_path):
    async with serve(tmp_path, {"kind": "rate_limit", "times": 1}) as wire:
        await send(wire, 1, "tools/list")
        assert "result" in await receive(wire)
        await send(wire, 2, name="read")
        assert (await receive(wire))["error"]["message"] == "429 Too Many Requests"
        await send(wire, 3, name="read")
        assert (await receive(wire))["result"] == {"called": "read"}


async def test_a_tool_vanishes_at_its_call_and_the_client_is_told(tmp_path):
    async with serve(tmp_path, {"kind": "drop_tool", "tool": "sea*", "at": 2, "notify": True}) as wire:
        await send(wire, 1, "initialize")
        await receive(wire)
        await send(wire, 2, "tools/list")
        assert len((await receive(wire))["result"]["tools"]) == 2
        await send(wire, 3, name="search")
        assert (await receive(wire))["method"] == "notifications/tools/list_changed"
        assert (await receive(wire))["result"] == {"called": "search"}
        await send(wire, 4, name="search")
        assert (await receive(wire))["error"] == {"code": -32602, "message": "Unknown tool: search"}
        await send(wire, 5, "tools/list")
        assert (await receive(wire))["result"]["tools"] == [{"name": "read"}]


async def test_an_agent_is_told_that_its_line_is_too_long(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 100)
    async with open_stdio_wire(tmp_path, ["cat"]) as wire:
        await wire.peer.send(b"x" * 200)
        said = json.loads(await wire.peer.until_closed())["error"]["message"]
    [note] = wire.history.of(Noted)
    assert (note.text, note.spoils) == (said, "inconclusive") and "a line is over" in said


@pytest.mark.parametrize(("error", "done"), [("429 Slow down", 0), ("Unknown tool: pay", 0), ("Broken", 1)])
async def test_a_call_that_the_server_turned_away_had_no_effect(tmp_path, error, done):
    reply = json.dumps({"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": error}})
    async with open_stdio_wire(tmp_path, ["sh", "-c", 'read line; echo "$0"; cat', reply]) as wire:
        await send(wire, 1, name="pay")
        await receive(wire)
        assert times_done_by(await wire.exchanges()) == done


# It reads eight calls, and then answers them in one write, with a notice after each.
IN_ONE_WRITE = """
import json, sys
ids = [json.loads(sys.stdin.readline())["id"] for _ in range(8)]
said = ([{"id": n, "result": {}}, {"method": "notifications/x", "params": [n]}] for n in ids)
sys.stdout.write("".join(json.dumps({"jsonrpc": "2.0", **each}) + "\\n" for pair in said for each in pair))
sys.stdout.flush()
sys.stdin.read()
"""


@pytest.mark.parametrize("faults", [[], [{"kind": "latency", "delay": "1h", "at": 99}]], ids=["none", "idle"])
async def test_lines_that_no_fault_strikes_keep_their_order(tmp_path, faults):
    async with open_stdio_wire(tmp_path, [sys.executable, "-IS", "-c", IN_ONE_WRITE], *faults) as wire:
        calls = (
            {"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": {"name": f"t{n}"}} for n in range(8)
        )
        await wire.peer.send("".join(json.dumps(each) + "\n" for each in calls).encode())
        got = [await receive(wire) for _ in range(16)]
    assert [each.get("id", each.get("params")) for each in got] == [
        each for n in range(8) for each in (n, [n])
    ]
