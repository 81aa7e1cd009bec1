import json

import pytest

from hardknock_chaos.gateway.core import recorder, replies
from hardknock_chaos.gateway.core.sink import Head, Sink
from hardknock_chaos.history import Billed, Exited, Fired, Noted
from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.dialect import ReplyInfo
from hardknock_chaos.protocols.messages import Request, parse_json
from hardknock_chaos.protocols.models.base import Turn
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.judge import judge
from tests.support.dialects import ANTHROPIC, CHAT
from tests.support.wire import answering, chunk, ok, open_wire

DOCUMENT = json.dumps({"text": "x" * 100}).encode()
CHUNKED = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n" + b"".join(
    map(chunk, [DOCUMENT[:40], DOCUMENT[40:80], DOCUMENT[80:], b""])
)


@pytest.mark.parametrize(("limit", "verdict"), [(7, "inconclusive"), (100, "pass")])
async def test_a_history_past_its_limit_stops_growing_and_is_not_judged(monkeypatch, limit, verdict):
    monkeypatch.setattr(recorder, "MAX_EVENTS", limit)
    async with open_wire(service=answering(ok())) as wire:
        peer = await wire.connect()
        assert [(await peer.request()).status for _ in range(10)] == [200] * 10
        await wire.gateway.stop_injecting()
        for _ in range(5):
            wire.gateway.recorder.add(Billed(service="api", output_tokens=3, cost=0.5))
        wire.gateway.recorder.add(Exited(exit_code=0))
        history = wire.history
    assert len(history.events) <= limit + 3
    assert judge(Case(history))[0] == verdict
    assert len(history.exchanges()) == (3 if verdict == "inconclusive" else 10)
    assert all("limit of 7 events" in note.text for note in history.of(Noted))
    assert sum(bill.output_tokens for bill in history.of(Billed)) == 15
    assert sum(bill.cost for bill in history.of(Billed)) == 2.5


@pytest.mark.parametrize("reply", [ok(DOCUMENT), CHUNKED])
async def test_a_body_too_large_to_edit_passes_whole_and_the_fault_has_not_fired(monkeypatch, reply):
    monkeypatch.setattr(replies, "MAX_DOCUMENT_BYTES", 50)
    async with open_wire({"kind": "corrupt"}, service=answering(reply)) as wire:
        assert (await wire.request()).body == DOCUMENT
        assert [each.ok for each in await wire.exchanges()] == [True]
        assert not list(wire.history.of(Fired))


async def test_a_body_of_any_size_can_be_replaced(monkeypatch):
    monkeypatch.setattr(replies, "MAX_DOCUMENT_BYTES", 50)
    async with open_wire({"kind": "corrupt", "how": "empty"}, service=answering(CHUNKED)) as wire:
        assert (await wire.request()).body == b""


async def test_bodies_larger_than_a_socket_takes_at_once_arrive_whole():
    body = bytes(range(256)) * 40_000
    async with open_wire(service=answering(ok(body))) as wire:
        assert (await wire.request("POST", "/", body)).body == body
        assert wire.received[0].body == body


@pytest.mark.parametrize(("length", "pieces", "kept"), [(None, 2, b"abab"), (None, 3, b""), (6, 1, b"")])
async def test_no_part_of_a_body_over_the_limit_is_kept(length, pieces, kept):
    reader = replies.ReplyReader(Sink(), None)
    reader.limit = 4
    await reader.start(Head(200, (), length))
    for _ in range(pieces):
        await reader.send(b"ab")
    assert (reader.body(), reader.size) == (kept, 2 * pieces)


@pytest.mark.parametrize("dialect", [CHAT, ANTHROPIC])
@pytest.mark.parametrize("turn", [Turn(say='an "error" of usage'), Turn(call="save")])
def test_events_that_go_unparsed_have_nothing_to_say(dialect, turn):
    tools = [{"name": "save", "function": {"name": "save"}}]
    asked = {"model": "m", "stream": True, "stream_options": {"include_usage": True}, "tools": tools}
    request = Request("POST", "/", (), json.dumps(asked).encode())
    stream = dialect.play(request, [turn]).body + dialect.error_event(request, 0)
    events = map(sse.data_of, sse.EventSplitter().feed(stream))
    unparsed = list(filter(dialect.is_mere_text, events))
    reading = ReplyInfo(model="m")
    for data in unparsed:
        dialect.read(request, parse_json(data) or {}, reading)
    assert unparsed
    assert reading == ReplyInfo(model="m")


@pytest.mark.parametrize(
    "data", [b'\xef\xbb\xbf{"a":1}', b'["\\ud83d"]', b"[1e999,%b]" % (b"9" * 30), b"[" * 300 + b"]" * 300]
)
def test_unusual_json_is_read_as_the_standard_library_reads_it(data):
    assert parse_json(data) == json.loads(data)
