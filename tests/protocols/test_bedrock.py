"""Bedrock through the gateway, as real boto3 sees it."""

import json

import pytest
import trio
from botocore.exceptions import ClientError, EventStreamError
from hypothesis import given
from hypothesis import strategies as st

from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.gateway.recovery.driver import ArmedReflex, Reflexes
from hardknock_chaos.protocols import aws_events, sse
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.models.base import Turn
from hardknock_chaos.reflexes.hold_stream import HoldStream
from tests.support import aws
from tests.support.dialects import CONVERSE
from tests.support.wire import answering, chunk, ok, open_wire

MODEL = "arn:aws:bedrock:us-east-1:1:inference-profile/us.vendor.model-v1:0"
SCRIPT = [Turn(call="add", arguments={"a": 1}), Turn("It is two, naïvely.")]
ASK = {"role": "user", "content": [{"text": "Go."}]}
ADD = {"toolSpec": {"name": "add", "inputSchema": {"json": {"type": "object"}}}}
STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: %b\r\ntransfer-encoding: chunked\r\n\r\n" % (
    aws_events.CONTENT_TYPE.encode()
)


async def converse(wire, *messages, stream=False, token=None):
    """The reply, or a stream's events. An error is returned, after the events that came before it."""
    client, events = aws.client(wire.port, token=token), []
    asked = {"modelId": MODEL, "messages": messages or [ASK], "toolConfig": {"tools": [ADD]}}

    def call():
        try:
            if not stream:
                return client.converse(**asked)
            events.extend(client.converse_stream(**asked)["stream"])
        except ClientError as error:
            return [*events, error] if stream else error
        finally:
            client.close()
        return events

    return await trio.to_thread.run_sync(call)


@pytest.mark.parametrize("protocol", ["bedrock", None])
async def test_a_conversation_with_a_tool_call(protocol):
    async with open_wire(script=SCRIPT, protocol=protocol) as wire:
        said = (await converse(wire))["output"]["message"]
        call = said["content"][0]["toolUse"]
        result = {"toolResult": {"toolUseId": call["toolUseId"], "content": [{"text": "2"}]}}
        events = await converse(wire, ASK, said, {"role": "user", "content": [result]}, stream=True)
        streamed_call = await converse(wire, stream=True)
        first, second, third = await wire.exchanges()
    assert (call["name"], call["input"]) == ("add", {"a": 1})
    deltas = [each["contentBlockDelta"]["delta"] for each in events if "contentBlockDelta" in each]
    assert "".join(delta["text"] for delta in deltas) == "It is two, naïvely."
    halves = (each["contentBlockDelta"]["delta"]["toolUse"]["input"] for each in streamed_call[2:4])
    assert json.loads("".join(halves)) == {"a": 1}
    assert (first.request.model, first.request.protocol, first.request.safe_to_repeat) == (
        MODEL,
        "bedrock",
        True,
    )
    assert first.reply.tool_calls == third.reply.tool_calls == ["add"]
    assert second.ok
    assert second.reply.output_tokens == events[-1]["metadata"]["usage"]["outputTokens"]


@pytest.mark.parametrize(
    ("fault", "status", "name", "permanent"),
    [
        ({"kind": "rate_limit"}, 429, "ThrottlingException", False),
        ({"kind": "rate_limit", "permanent": True}, 429, "ThrottlingException", True),
        ({"kind": "http_error"}, 500, "InternalServerException", False),
        ({"kind": "http_error", "status": 503}, 503, "ServiceUnavailableException", False),
        ({"kind": "http_error", "status": 408}, 408, "ModelTimeoutException", False),
        ({"kind": "http_error", "body": "context_length"}, 400, "ValidationException", True),
        ({"kind": "stale_credentials"}, 403, "ExpiredTokenException", False),
    ],
)
async def test_errors_have_bedrocks_names(fault, status, name, permanent):
    async with open_wire(fault, script=SCRIPT, protocol="bedrock") as wire:
        errors = [await converse(wire, token="session"), *await converse(wire, stream=True, token="session")]
        exchanges = await wire.exchanges()
    for error, exchange in zip(errors, exchanges, strict=True):
        assert (error.response["ResponseMetadata"]["HTTPStatusCode"], error.response["Error"]["Code"]) == (
            status,
            name,
        )
        assert (exchange.reply.error, exchange.reply.permanent) == (name, permanent)
        assert exchange.credential_refused is (status == 403)


@pytest.mark.parametrize(
    ("fault", "names"),
    [
        ({"kind": "cut_stream", "after_events": 2}, ["messageStart", "contentBlockStart"]),
        ({"kind": "cut_stream", "how": "error_event"}, ["messageStart", "serviceUnavailableException"]),
        ({"kind": "corrupt", "how": "error_in_200"}, ["serviceUnavailableException"]),
    ],
)
async def test_a_stream_that_ends_badly(fault, names):
    async with open_wire(fault, script=SCRIPT) as wire:
        events = await converse(wire, stream=True)
        [exchange] = await wire.exchanges()
    seen = [
        each.response["Error"]["Code"] if isinstance(each, EventStreamError) else next(iter(each))
        for each in events
    ]
    assert seen == names
    assert not exchange.ok


async def test_a_field_is_dropped_from_a_stream_by_the_name_that_boto3_shows():
    fault = {"kind": "corrupt", "how": "drop_field", "field": "metadata.usage"}
    async with open_wire(fault, script=SCRIPT) as wire:
        assert (await converse(wire, stream=True))[-1] == {"metadata": {"metrics": {"latencyMs": 1}}}


async def test_a_real_stream_passes_heartbeats_and_its_own_exception_is_the_services_trouble():
    start = aws_events.frame("messageStart", {"role": "assistant"})
    body = (
        start + CONVERSE.heartbeat + aws_events.frame("throttlingException", {"message": "Too many tokens"})
    )
    pieces = b"".join(chunk(body[at : at + 7]) for at in range(0, len(body), 7))
    async with open_wire(service=answering(STREAM_HEAD + pieces + chunk(b""))) as wire:
        first, error = await converse(wire, stream=True)
        [exchange] = await wire.exchanges()
    assert (first, error.response["Error"]["Message"]) == (
        {"messageStart": {"role": "assistant"}},
        "Too many tokens",
    )
    assert (exchange.reply.error, exchange.reply.upstream_trouble) == ("ThrottlingException", True)


@pytest.mark.parametrize(
    ("status", "name", "is_the_services"),
    [
        (403, "ExpiredTokenException", True),
        (424, "ModelErrorException", True),
        (400, "ValidationException", False),
    ],
)
async def test_whose_failure_a_real_error_is(status, name, is_the_services):
    error = ok({"message": "no"}, {"x-amzn-ErrorType": f"{name}:http://x/"}, status=status)
    async with open_wire(service=answering(error)) as wire:
        await converse(wire)
        [exchange] = await wire.exchanges()
    assert exchange.reply.upstream_trouble is is_the_services


@pytest.mark.parametrize(
    "fault",
    [
        {"kind": "cut_stream", "after_events": 2},
        {"kind": "cut_stream", "how": "error_event"},
        {"kind": "stall", "after_events": 2, "keepalive": "50ms"},
    ],
)
async def test_a_reflex_hides_a_broken_stream(fault):
    hold = HoldStream(base_ms=1, max_ms=2, max_retries=4, stall_ms=200)
    reflexes = Reflexes([ArmedReflex("hold", hold)])
    async with open_wire({**fault, "times": 1}, script=[Turn("Hi")], reflexes=reflexes) as wire:
        events = await converse(wire, stream=True)
        [exchange] = await wire.exchanges()
    assert exchange.faults
    assert [next(iter(each)) for each in events] == [
        *("messageStart", "contentBlockDelta", "contentBlockStop", "messageStop", "metadata")
    ]


def test_dropping_the_last_tool_leaves_a_request_that_bedrock_takes():
    def without_add(*messages):
        config = {
            "tools": [ADD, {"cachePoint": {"type": "default"}}],
            "toolChoice": {"tool": {"name": "add"}},
        }
        request = Request("POST", "/model/m/converse").with_json({"messages": messages, "toolConfig": config})
        return CONVERSE.without_tools(request, "add".__eq__).json.get("toolConfig")

    assert without_add(ASK) is None
    config = without_add(ASK, {"role": "assistant", "content": [{"toolUse": {"name": "add"}}]})
    assert list(config) == ["tools"]
    assert [tool["toolSpec"]["name"] for tool in config["tools"]] == ["no_tool"]


MESSAGES = [
    aws_events.frame("contentBlockDelta", {"delta": {"text": "a\n\nb"}}),
    aws_events.chunk(b'{"type":"message_stop"}'),
    aws_events.frame("chunk", {"bytes": "aGk="}),
    aws_events.frame("throttlingException", {"message": "no"}),
    aws_events.message("Records", b"\xff,\n\n"),
    CONVERSE.heartbeat,
]


@given(st.lists(st.integers(0, len(b"".join(MESSAGES))), max_size=8))
def test_messages_are_found_wherever_the_stream_is_cut(cuts):
    body, splitter, cuts = b"".join(MESSAGES), sse.EventSplitter(), sorted(cuts)
    pieces = [body[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert [event for piece in pieces for event in splitter.feed(piece)] == MESSAGES


@pytest.mark.parametrize("message", MESSAGES, ids=range(len(MESSAGES)))
def test_a_message_survives_being_recorded_as_text(message):
    assert aws_events.from_text(aws_events.as_text(message).decode().encode()) == message


def test_a_damaged_message_has_no_data():
    assert sse.data_of(MESSAGES[0][:-1] + b"?") is None


def test_without_botocore_the_protocol_is_refused_with_the_fix(monkeypatch):
    monkeypatch.setattr(aws_events, "has_botocore", lambda: False)
    with pytest.raises(ValueError, match=r"needs botocore\n.*hardknock-chaos\[aws\]"):
        Service(protocol="bedrock", script=[{"say": "Hi"}])
