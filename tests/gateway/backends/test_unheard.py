"""Under a cost limit, the meter bills what the provider does, whatever became of the agent's side."""

from contextlib import asynccontextmanager, suppress

import pytest
import trio

from hardknock_chaos.gateway.backends import unheard, upstream
from hardknock_chaos.gateway.backends.meter import Meter
from hardknock_chaos.history import Billed, Fired
from hardknock_chaos.protocols import aws_events, sse
from hardknock_chaos.protocols.messages import encode_json
from tests.support.wire import STREAM_HEAD, Closed, chunk, ok, open_wire

PROMPT, OUTPUT = 7, 50_000  # nearly all of it hidden reasoning
USED = {"input_tokens": PROMPT, "output_tokens": OUTPUT}
CHAT_USAGE = {"choices": [], "usage": {"prompt_tokens": PROMPT, "completion_tokens": OUTPUT}}
CLAUDE = [
    {"type": "message_start", "message": {"model": "m", "usage": {**USED, "output_tokens": 1}}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hi"}},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": OUTPUT}},
    {"type": "message_stop"},
]


def gemini(thoughts, **ending):
    usage = {"promptTokenCount": PROMPT, "thoughtsTokenCount": thoughts}
    return {"candidates": [{"content": {"parts": [{"text": "Hi"}]}, **ending}], "usageMetadata": usage}


def chat(finish=None):
    return {"model": "m", "choices": [{"index": 0, "delta": {"content": "Hi"}, "finish_reason": finish}]}


def named(*events):
    return [b"event: %b\n%b" % (each["type"].encode(), sse.frame(each)) for each in events]


CHAT = "/v1/chat/completions"
STREAMS = {
    CHAT: [*map(sse.frame, (chat(), chat(), chat("stop"), CHAT_USAGE)), b"data: [DONE]\n\n"],
    "/v1/responses": named(
        {"type": "response.created", "response": {"model": "m", "usage": None}},
        {"type": "response.output_text.delta", "delta": "Hi"},
        {"type": "response.completed", "response": {"id": "r", "status": "completed", "usage": USED}},
    ),
    "/v1/messages": named(*CLAUDE),
    "/v1beta/models/m:streamGenerateContent?alt=sse": [
        *map(sse.frame, (gemini(1), gemini(2), gemini(OUTPUT, finishReason="STOP")))
    ],
    "/model/m/converse-stream": [
        aws_events.frame("messageStart", {"role": "assistant"}),
        aws_events.frame("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": "Hi"}}),
        aws_events.frame("messageStop", {"stopReason": "end_turn"}),
        aws_events.frame("metadata", {"usage": {"inputTokens": PROMPT, "outputTokens": OUTPUT}}),
    ],
    "/model/m/invoke-with-response-stream": [aws_events.chunk(encode_json(each)) for each in CLAUDE],
}
ASKED = {"model": "m", "stream": True, "messages": [], "input": "Go.", "anthropic_version": "1"}
CUT = {"kind": "cut_stream", "after_events": 1}


class Provider:
    """A model that sends two events, and the rest only once it `may_finish`."""

    def __init__(self):
        self.may_finish, self.billed = trio.Event(), []

    async def __call__(self, request, peer):
        path, head = request.first_line.split()[1], STREAM_HEAD
        if path.startswith("/model/"):
            head = head.replace(b"text/event-stream", aws_events.CONTENT_TYPE.encode())
        self.billed.append((PROMPT, OUTPUT))
        await peer.send(head + b"".join(map(chunk, STREAMS[path][:2])))
        await self.may_finish.wait()
        await peer.send(b"".join(map(chunk, [*STREAMS[path][2:], b""])))


@asynccontextmanager
async def metered(service, *faults, path=CHAT):
    meter = Meter("api", lambda bill: wire.gateway.recorder.add(bill))
    protocol = "anthropic" if path == "/v1/messages" else None
    async with open_wire(
        *faults, service=service, protocol=protocol, stages=lambda _: {"meter": meter}
    ) as wire:
        meter.unheard = wire.gateway.unheard
        yield wire


async def ask_and_hang_up(wire, path=CHAT, asked=ASKED, *, once):
    async with trio.open_nursery() as agent:
        peer = await wire.connect()
        agent.start_soon(peer.request, "POST", path, asked)
        await once()
        agent.cancel_scope.cancel()
    await peer.close()


async def ask_until_cut(wire, path=CHAT, asked=ASKED):
    with suppress(Closed):
        await wire.request("POST", path, asked)


async def until(condition):
    while not condition():
        await trio.sleep(0.002)


async def bills(wire):
    await wire.gateway.unheard.wait()
    return list(wire.history.of(Billed))


@pytest.mark.parametrize("path", STREAMS)
@pytest.mark.parametrize("how", ["abort", "cut", "stall", "hang up"])
async def test_a_stream_that_the_agent_lost_is_billed_as_the_provider_bills_it(path, how):
    faults = {"abort": [CUT | {"how": "abort"}], "cut": [CUT], "stall": [CUT | {"kind": "stall"}]}
    async with metered(provider := Provider(), *faults.get(how, []), path=path) as wire:
        if how == "stall":
            await ask_and_hang_up(wire, path, once=lambda: wire.until(Fired))
        elif how == "hang up":
            await ask_and_hang_up(wire, path, once=lambda: until(lambda: provider.billed))
        else:
            await ask_until_cut(wire, path)
        [exchange] = await wire.exchanges()  # The agent's side has ended, and has not waited for the model.
        assert not exchange.ok
        provider.may_finish.set()
        seen = await bills(wire)
        assert [(each.input_tokens, each.output_tokens) for each in seen] == provider.billed
        assert not (seen[0].estimated or seen[0].unseen)


async def test_a_late_reply_is_billed_and_its_silence_is_still_the_services_fault(monkeypatch):
    monkeypatch.setattr(upstream, "_MIN_SILENCE", 0)
    may_answer = trio.Event()

    async def service(request, peer):
        await may_answer.wait()
        await peer.send(ok(CHAT_USAGE))

    async with metered(service) as wire:
        await ask_and_hang_up(wire, asked={"model": "m"}, once=lambda: until(lambda: wire.received))
        [exchange] = await wire.exchanges()
        assert exchange.reply.upstream_trouble
        may_answer.set()
        assert [each.output_tokens for each in await bills(wire)] == [OUTPUT]


async def test_a_reply_that_never_ends_is_given_up_and_counts_its_cap(monkeypatch):
    monkeypatch.setattr(unheard, "MAX_SECONDS", 0.01)
    async with metered(Provider(), CUT) as wire:
        await ask_until_cut(wire, asked=ASKED | {"max_tokens": 60_000})
        assert [(each.output_tokens, each.estimated) for each in await bills(wire)] == [(60_000, True)]


async def test_only_so_many_replies_are_read_on_at_once():
    async with metered(provider := Provider(), CUT) as wire:
        for _ in range(unheard.MAX_AT_ONCE + 1):
            await ask_until_cut(wire)
        [dropped] = await wire.until(Billed)
        assert "sets no maximum" in dropped.unseen
        provider.may_finish.set()
        assert [each.output_tokens for each in (await bills(wire))[1:]] == [OUTPUT] * unheard.MAX_AT_ONCE
