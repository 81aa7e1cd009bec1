"""Faults in what a model says, on replies with more in them than the scripted model's have."""

import json

import pytest
import trio

from hardknock_chaos.faults.base import Target
from hardknock_chaos.gateway.injection import reshaping
from hardknock_chaos.history import Fired
from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.models.base import Turn
from tests.support.wire import STREAM_HEAD, answering, chunk, fault, ok, open_wire

CHAT = "POST", "/v1/chat/completions", {"model": "m", "stream": True, "messages": []}
MESSAGES = "POST", "/v1/messages", {"model": "m", "stream": True, "messages": []}
LENGTH = {"kind": "stop_early", "reason": "length"}
DONE = b"data: [DONE]\n\n"


def delta(finish_reason=None, **said):
    return sse.frame({"id": "c", "choices": [{"index": 0, "delta": said, "finish_reason": finish_reason}]})


def block(index, start, *deltas):
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield from ({"type": "content_block_delta", "index": index, "delta": each} for each in deltas)
    yield {"type": "content_block_stop", "index": index}


THINKING = list(block(0, {"type": "thinking"}, {"thinking": "Hm."}, {"signature": "c2ln"}))
TEXT = list(block(1, {"type": "text", "text": ""}, {"text": "I will"}, {"text": " add."}))
CALL = list(
    block(
        2,
        {"type": "tool_use", "id": "t", "name": "add"},
        *({"partial_json": each} for each in ('{"a"', ": 1", "0}")),
    )
)


def ending(reason):
    return [
        {"type": "message_delta", "delta": {"stop_reason": reason, "stop_sequence": None}},
        {"type": "message_stop"},
    ]


def events_of(reply):
    return [
        json.loads(data)
        for each in sse.EventSplitter().feed(reply.body)
        if (data := sse.data_of(each)) != b"[DONE]"
    ]


def streaming(body):
    return answering(STREAM_HEAD + chunk(body) + chunk(b""))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (LENGTH, [*TEXT, *CALL[:2], CALL[-1], *ending("max_tokens")]),
        ({**LENGTH, "reason": "refusal"}, ending("refusal")),
        (
            {**LENGTH, "reason": "content_filter"},
            [*block(1, TEXT[0]["content_block"], {"text": "I wil"}), *ending("refusal")],
        ),
        (
            {"kind": "corrupt", "how": "duplicate_call"},
            [*TEXT, *CALL, *({**each, "index": 3} for each in CALL), *ending("tool_use")],
        ),
    ],
)
async def test_thinking_and_its_signature_stay_as_they_were(settings, expected):
    body = b"".join(sse.frame(each, each["type"]) for each in (*THINKING, *TEXT, *CALL, *ending("tool_use")))
    async with open_wire(settings, service=streaming(body), protocol="anthropic") as wire:
        assert events_of(await wire.request(*MESSAGES)) == [*THINKING, *expected]
        [exchange] = await wire.exchanges()
        assert (len(exchange.faults), exchange.ok) == (1, settings["kind"] == "corrupt")


async def test_a_call_that_comes_in_one_chunk_with_its_ending_is_cut_too():
    call = {"id": "c", "function": {"name": "add", "arguments": '{"a": 100}'}}
    async with open_wire(LENGTH, service=streaming(delta("tool_calls", tool_calls=[call]) + DONE)) as wire:
        call["function"]["arguments"] = '{"a":'
        assert (await wire.request(*CHAT)).body == delta("length", tool_calls=[call]) + DONE


async def test_a_slow_stream_does_not_fall_silent_while_its_end_is_awaited(monkeypatch):
    monkeypatch.setattr(reshaping, "_PATIENCE", -1)
    words, has_read = [delta(content=each) for each in ("aa", "bb", "cc", "dd")], trio.Event()

    async def service(request, peer):
        await peer.send(STREAM_HEAD + b"".join(map(chunk, words[:3])))
        await has_read.wait()
        await peer.send(chunk(words[3] + delta("stop") + DONE) + chunk(b""))

    async with open_wire(LENGTH, service=service) as wire:
        agent = await wire.connect()
        await agent.ask(*CHAT)
        await agent.head()
        body = b""
        while piece := await agent.chunk():
            if words[0] in (body := body + piece):
                has_read.set()
        assert body.replace(sse.COMMENT, b"") == words[0] + words[1] + delta("length") + DONE


@pytest.mark.parametrize(
    "reply",
    [
        STREAM_HEAD + chunk(delta(content="half")) + chunk(b""),
        STREAM_HEAD + chunk(delta(content="a") + sse.frame({"error": {"code": "x"}})) + chunk(b""),
        ok(b"not json"),
        ok({"choices": [{"finish_reason": "stop", "message": {"content": "ab"}}]}, status=400),
    ],
)
async def test_a_reply_that_is_no_whole_answer_passes_and_the_fault_has_not_fired(reply):
    async with open_wire(LENGTH, service=answering(reply)) as wire:
        body = (await wire.request(*CHAT)).body
        assert body
        assert all(each in reply for each in body.split(b"\n\n"))
        assert not list(wire.history.of(Fired))


async def test_at_counts_only_the_replies_that_call_a_tool():
    script = [Turn("Hello."), Turn(call="add"), Turn("Well."), Turn(call="add")]
    async with open_wire(
        {"kind": "corrupt", "how": "unknown_tool", "at": 2, "times": 1}, script=script
    ) as wire:
        for turns in range(4):
            asked = {"messages": [{"role": "assistant"}] * turns, "tools": [{"function": {"name": "add"}}]}
            await wire.request(*CHAT[:2], asked)
        assert [each.reply.tool_calls for each in await wire.exchanges()] == [None, ["add"], None, ["add_v2"]]


@pytest.mark.parametrize(
    ("settings", "target", "words"),
    [
        (LENGTH, Target("url", "mcp"), "needs a model"),
        ({"kind": "corrupt", "how": "bad_arguments"}, Target("stdio"), "needs a model"),
        ({"kind": "quirk", "how": "stderr_noise"}, Target("start"), "needs a stdio server"),
        ({"kind": "quirk", "how": "extra_events"}, Target("stdio"), "needs a stream"),
        ({"kind": "quirk", "how": "paged_list"}, Target("script"), "needs an MCP server"),
    ],
)
def test_a_fault_that_could_never_strike_is_refused(settings, target, words):
    assert words in fault(**settings).objection(target)
