import json

import pytest

from hardknock_chaos import run_campaign
from tests.support.servers import serving
from tests.trial.grading.parts import caveats, contest, controls

ASK = """curl -sf "$HK_LLM_URL/chat/completions" -d '{"model": "m", "messages": []}'"""
PRICES = {"m*": {"input": 1000, "cached_input": 100, "output": 2000}}
USAGE = {"prompt_tokens": 600, "completion_tokens": 245, "prompt_tokens_details": {"cached_tokens": 100}}
WHOLE = 200, json.dumps({"model": "m-1", "choices": [], "usage": USAGE})  # it costs 1
WORD = json.dumps({"model": "m-1", "choices": [{"index": 0, "delta": {"content": "data: [DONE]"}}]})


def stream(*events):
    return 200, "".join(f"data: {each}\n\n" for each in events), {"content-type": "text/event-stream"}


STREAMED = stream(WORD, WORD, WHOLE[1], "[DONE]")


def campaign(server, command, replay=None, **keys):
    service = {"url": server.url} | ({"replay": replay} if replay else {})
    return contest({"a": command}, **{"services": {"llm": service}, "prices": PRICES, "repeats": 1, **keys})


@pytest.mark.parametrize(("reply", "limit"), [(WHOLE, 2.5), (STREAMED, 2.5), (stream(WORD), 5)])
def test_a_runaway_trial_is_stopped(lab, reply, limit):
    ask = ASK.replace("[]", '[], "max_tokens": 1000')
    with serving(lambda request: reply) as server:
        result = lab.run(campaign(server, f"while :; do {ask}; done", limits={"cost": limit}), exit_code=3)
    assert len(server.seen) == 3
    assert controls(result)["a"]["cancelled"] and "limits.cost" in caveats(result)


def test_lost_and_cut_replies_are_paid_for_and_refusals_are_not(lab):
    faults = {"lost_reply": {}, "cut_stream": {"how": "abort"}, "http_error": {"status": 503}}
    profiles = {
        kind: {"faults": [{"kind": kind, "service": "llm", "times": 1, **keys}]}
        for kind, keys in faults.items()
    }
    with serving(lambda request: STREAMED) as server:
        result = lab.run(campaign(server, f"{ASK} || {ASK}", profiles=profiles))
    trials = {trial["profile"]: trial for trial in result["trials"]}
    costs = {name: trial["cost"] for name, trial in trials.items()}
    assert costs == {None: 1, "lost_reply": 2, "http_error": 1, "cut_stream": 2}


def test_a_limit_sees_the_hidden_reasoning_of_a_stream_that_a_fault_cut(lab):
    thoughtful = stream(*[WORD] * 2000, WHOLE[1], "[DONE]")
    profiles = {"p": {"faults": [{"kind": "cut_stream", "service": "llm", "after_events": 1, "times": 2}]}}
    agent = f"for try in 1 2 3; do {ASK} | grep -q usage && break; done"
    with serving(lambda request: thoughtful) as server:
        result = lab.run(campaign(server, agent, profiles=profiles, limits={"cost": 50}))
    assert [trial["cost"] for trial in result["trials"]] == [1, 3]
    assert len(server.seen) == 4


def test_replayed_replies_are_free(lab):
    profiles = {"p": {"faults": [{"kind": "lost_reply", "service": "llm", "times": 1}]}}
    with serving(lambda request: WHOLE) as server:
        result = lab.run(campaign(server, f"{ASK} || {ASK}", "all", profiles=profiles, limits={"cost": 1.5}))
    assert [trial["basis"] for trial in result["trials"]] == ["live", "replayed"]
    assert (result["status"], len(server.seen)) == ("complete", 1)


def test_a_limit_without_a_price_is_an_error(lab):
    with serving(lambda request: WHOLE) as server:
        content = campaign(server, f"while :; do {ASK}; done", limits={"cost": 5})
        content["prices"] = {"other": PRICES["m*"]}
        result = run_campaign(lab.campaign(content))
    assert (result.exit_code, len(server.seen)) == (2, 1)
    assert "the model m has no price" in caveats(result.model_dump())


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("batches", "{}", "the reply to POST /batches does not say what it used"),
        ("responses", '{"model": "m", "background": true}', "a background response"),
    ],
)
def test_spending_that_cannot_be_seen_stops_a_run_with_a_limit(lab, path, body, words):
    with serving(lambda request: (200, '{"id": "r1", "status": "queued"}')) as server:
        content = campaign(server, f"curl -sf $HK_LLM_URL/{path} -d '{body}'", limits={"cost": 5}, controls=3)
        content["services"]["llm"]["protocol"] = "openai"
        content["limits"]["concurrency"] = 1
        result = run_campaign(lab.campaign(content))
    assert (result.exit_code, len(server.seen)) == (2, 1)
    assert words in caveats(result.model_dump())


def test_a_limit_sees_the_usage_of_a_stream_whose_agent_did_not_ask_for_it(lab):
    last = json.dumps({"model": "m-1", "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})

    def answer(request):
        return stream(WORD, last, *[WHOLE[1]] * (b"include_usage" in request.body), "[DONE]")

    ask = ASK.replace("[]", '[], "stream": true') + " >reply && grep -q stop reply && ! grep usage reply"
    with serving(answer) as server:
        control = controls(lab.run(campaign(server, ask, limits={"cost": 5})))["a"]
    assert (control["verdict"], control["cost"]) == ("pass", 1)
