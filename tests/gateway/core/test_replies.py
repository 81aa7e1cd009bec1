"""What the history, the meter, a reflex and a fault make of one reply, whole or streamed."""

import gzip
import json
from contextlib import suppress

import pytest
import trio

from hardknock_chaos.clock.clock import Clock
from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.gateway.backends.meter import Meter
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.sink import Head, Severed, Sink
from hardknock_chaos.gateway.pipeline.pipeline import PipelineSettings, ServicePipeline
from hardknock_chaos.gateway.recovery.attempt import Attempt
from hardknock_chaos.history import Billed, Replied
from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.recognise import HTTP
from hardknock_chaos.redaction.redactor import Redactor
from tests.support.dialects import ANTHROPIC
from tests.support.wire import fault

ASK = Request("POST", "/v1/messages", (), b'{"model": "m", "messages": [], "max_tokens": 77}')
AT_MOST = (len(ASK.body), 77, True)
STREAM = Head(200, (("content-type", "text/event-stream"),))
MESSAGE = {"type": "message", "model": "m-1", "usage": {"input_tokens": 11, "output_tokens": 1}}
BODY = json.dumps(MESSAGE).encode()
PACKED = gzip.compress(BODY)
WHOLE = Head(200, (), len(BODY))
START = sse.frame({"type": "message_start", "message": MESSAGE}, "message_start")
TEXT = sse.frame({"type": "content_block_delta", "delta": {"text": "hi"}}, "content_block_delta")
USAGE = sse.frame({"type": "message_delta", "usage": {"output_tokens": 9}}, "message_delta")
STOP = sse.frame({"type": "message_stop"}, "message_stop")
ERROR = sse.frame({"type": "error", "error": {"type": "overloaded_error"}}, "error")
HEARTBEAT, BREAK = b": ping\n\n", None


def replying(head, pieces):
    async def backend(call, sink):
        sink.reached()
        await sink.start(head)
        for piece in pieces:
            if piece is BREAK:
                raise Severed("service")
            await sink.send(piece)
        await sink.finish()
        await trio.lowlevel.checkpoint()

    return backend


class Agent(Sink):
    def __init__(self, look=lambda: None):
        self.head, self.pieces, self.seen, self._look = None, [], [], look

    async def start(self, head):
        self.head = head

    async def send(self, piece):
        self.pieces.append(piece)
        self.seen.append(self._look())


async def through_a_pipeline(head, pieces, *faults):
    recorder = Recorder(Redactor())
    schedules = [Schedule(index, fault(**each), 1) for index, each in enumerate(faults)]
    settings = PipelineSettings("api", schedules, meter=Meter("api", recorder.add))
    pipeline = ServicePipeline(settings, recorder)
    pipeline.injecting = True
    agent = Agent(lambda: any(recorder.history.of(Billed)))
    with suppress(Severed):
        await pipeline.handle(ASK, ANTHROPIC, replying(head, pieces), agent)
    [reply] = recorder.history.of(Replied)
    return agent, reply, list(recorder.history.of(Billed))


@pytest.mark.parametrize(
    ("head", "pieces", "recorded", "billed"),
    [
        (WHOLE, [BODY[:9], BODY[9:]], ("whole", True, None, "m-1"), (11, 1, False)),
        (Head(200, ()), [BODY[:9], BODY[9:]], ("whole", True, None, "m-1"), (11, 1, False)),
        (Head(200, (("content-encoding", "gzip"),)), [PACKED], ("whole", True, None, "m-1"), (11, 1, False)),
        (WHOLE, [BODY[:9], BREAK], ("cut", False, None, None), AT_MOST),
        (Head(200, (), 0), [], ("whole", True, None, None), AT_MOST),
        (Head(200, (), 30), [b"x" * 30], ("whole", True, None, None), AT_MOST),
        (Head(500, (), 2), [b"{}"], ("whole", False, None, None), None),
        (STREAM, [START, HEARTBEAT, TEXT, USAGE, STOP], ("whole", True, 4, "m-1"), (11, 9, False)),
        (STREAM, [START, TEXT, TEXT, BREAK], ("cut", False, 3, "m-1"), (11, 77, True)),
        (STREAM, [START, TEXT], ("cut", False, 2, "m-1"), (11, 77, True)),
    ],
)
async def test_a_reply_is_recorded_and_billed_and_passes_unchanged(head, pieces, recorded, billed):
    agent, reply, bills = await through_a_pipeline(head, pieces)
    assert agent.pieces == list(filter(None, pieces))
    assert (reply.ending, reply.ok, reply.events, reply.model) == recorded
    tokens = [(each.input_tokens, each.output_tokens, each.estimated) for each in bills]
    assert tokens == ([billed] if billed else [])


@pytest.mark.parametrize(("head", "pieces"), [(WHOLE, [BODY[:9], BODY[9:]]), (STREAM, [START, STOP])])
async def test_the_bill_is_made_just_before_the_agent_has_the_last_piece(head, pieces):
    agent, _, _ = await through_a_pipeline(head, pieces)
    assert agent.seen == [False, True]


@pytest.mark.parametrize(("after_events", "passed", "ok"), [(1, 2, False), (2, 3, False), (3, 5, True)])
async def test_a_cut_counts_no_heartbeat_and_spares_a_finished_stream(after_events, passed, ok):
    pieces, cut = [START, HEARTBEAT, TEXT, STOP, TEXT], {"kind": "cut_stream", "after_events": after_events}
    agent, reply, _ = await through_a_pipeline(STREAM, pieces, cut)
    assert (agent.pieces, reply.ok) == (pieces[:passed], ok)


async def test_an_edited_body_gets_its_own_length_and_loses_its_encoding():
    head = Head(200, (("content-encoding", "gzip"), ("etag", "1"), ("x-kept", "1")), len(PACKED))
    drop = {"kind": "corrupt", "how": "drop_field", "field": "usage"}
    agent, _, _ = await through_a_pipeline(head, [PACKED[:9], PACKED[9:]], drop)
    assert agent.pieces == [b'{"type":"message","model":"m-1"}']
    assert (agent.head.headers, agent.head.length) == ((("x-kept", "1"),), len(agent.pieces[0]))


@pytest.mark.parametrize(
    ("dialect", "head", "pieces", "holds_streams", "expected"),
    [
        (ANTHROPIC, WHOLE, [BODY[:9], BODY[9:]], False, ("whole", None)),
        (ANTHROPIC, WHOLE, [BODY[:9], BREAK], False, ("cut", None)),
        (ANTHROPIC, STREAM, [HEARTBEAT, ERROR, TEXT], False, ("whole", "overloaded_error")),
        (ANTHROPIC, STREAM, [START, ERROR], False, None),
        (ANTHROPIC, STREAM, [START, ERROR], True, ("whole", "overloaded_error")),
        (ANTHROPIC, STREAM, [START, TEXT], True, ("cut", None)),
        (ANTHROPIC, STREAM, [START, STOP], True, None),
        (HTTP, STREAM, [TEXT], True, None),
        (HTTP, Head(200, ()), [b"a", b"b"], True, None),
    ],
)
async def test_an_attempt_holds_a_reply_only_while_a_reflex_might_replace_it(
    dialect, head, pieces, holds_streams, expected
):
    call, agent = Call(1, ASK, dialect, dialect.describe(ASK), 1, 1), Agent()
    attempt = Attempt(
        agent, call, Clock(), lambda streaming: 60, may_give_up=True, holds_streams=holds_streams
    )
    outcome = await attempt.make(replying(head, pieces))
    assert (outcome and (outcome.ending, outcome.error)) == expected
    if outcome:
        assert (agent.head, agent.pieces) == (None, [])
        with suppress(Severed):
            await attempt.conclude()
    assert agent.pieces == list(filter(None, pieces))
