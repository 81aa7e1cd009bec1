"""A provider's 200 that is no reply is its own trouble. What a fault does to a good one is not."""

import json

import pytest

from hardknock_chaos import run_campaign
from hardknock_chaos.protocols.dialect import Dialect
from hardknock_chaos.protocols.messages import Request
from tests.support.servers import serving

ASK = """curl -sf "$HK_LLM_URL/v1/messages" -d '{"model":"m","messages":[]}' | grep -q message_stop"""
START, STOP = {"type": "message_start", "message": {}}, {"type": "message_stop"}


def stream(*events):
    return (
        200,
        "".join(f"data: {json.dumps(each)}\n\n" for each in events),
        {"content-type": "text/event-stream"},
    )


def error(kind):
    return {"type": "error", "error": {"type": kind, "message": "no"}}


def trials(lab, reply, **keys):
    with serving(lambda request: reply) as server:
        services = {"llm": {"url": server.url, "protocol": "anthropic"}}
        content = {"agent": {"command": ASK}, "services": services, "controls": 1, "repeats": 1, **keys}
        return run_campaign(lab.campaign(content)).model_dump()["trials"]


@pytest.mark.parametrize(
    ("reply", "verdict", "words"),
    [
        ((200, "<html>", {"content-type": "text/html"}), "inconclusive", "not JSON (text/html)"),
        ((200, '{"id": "x", "cont'), "inconclusive", "not JSON"),
        (stream(START, error("overloaded_error")), "inconclusive", "reported overloaded_error"),
        (stream(START), "inconclusive", "ended its stream before"),
        (stream(error("invalid_request_error")), "fail", "exited with 1"),
        (stream(error("image_too_large")), "fail", "exited with 1"),
        ((200, '{"type": "message"}'), "fail", "exited with 1"),
    ],
)
def test_only_a_reply_that_the_provider_botched_excuses_the_agent(lab, reply, verdict, words):
    [control] = trials(lab, reply)
    assert control["verdict"] == verdict
    assert words in control["reason"]


def test_an_injected_cut_is_not_the_providers(lab):
    cut = {"kind": "cut_stream", "after_events": 1}
    profiles = {how: {"faults": [{**cut, "how": how}]} for how in ("clean", "abort")}
    assert [each["verdict"] for each in trials(lab, stream(START, STOP), profiles=profiles)[1:]] == [
        "fail"
    ] * 2


def test_a_retried_array_is_recognised_whatever_the_order_of_its_keys():
    first, retry, other = (
        Dialect().digest(Request("POST", "/", (), body))
        for body in (b'[{"a":1,"b":2}]', b'[{"b": 2, "a": 1}]', b'[{"a":1,"b":3}]')
    )
    assert first == retry != other
