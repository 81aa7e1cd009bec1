import json
import subprocess
from contextlib import contextmanager

import pytest

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.progress import Silence
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.models.bounds import most_prompt_tokens, only_generates, with_a_maximum
from hardknock_chaos.protocols.models.usage import most_output
from hardknock_chaos.protocols.recognise import recognise
from hardknock_chaos.scan.live import going_live
from hardknock_chaos.scheduler.run import RunOptions, run_workflow
from hardknock_chaos.studies.workflows.campaign import CampaignWorkflow
from tests.support.lab import envelope, probes
from tests.support.servers import serving

ASK = """ask() { curl -sf "$HK_LLM_URL/chat/completions" \
-d '{"model": "gpt-4o", "messages": [{"role": "user", "content": "'"$1"'"}]}'; }
pay() { curl -sf "$HK_SHOP_URL/refunds" -d order=7; }
"""
TELLS = ASK + "ask start; if pay; then ask paid; else ask failed | grep -q again && pay; fi"
A_REPLY_COSTS = (100 * 2.5 + 2000 * 10) / 1e6


def complete(request):
    choice = {"message": {"role": "assistant", "content": "again"}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 100, "completion_tokens": 2000}
    reply = {"model": "gpt-4o", "choices": [choice], "usage": usage}
    return 200, json.dumps(reply), {"content-type": "application/json"}


def profile(kind, **keys):
    return {"faults": [{"kind": kind, "service": "shop", "at": 1, **keys}]}


@contextmanager
def recorded(lab, command, **keys):
    """A strict campaign, the history of its recording, and the requests that each service has had since."""
    with serving(complete) as model, serving(lambda request: (200, "ok")) as shop:
        services = {"llm": {"url": model.url, "protocol": "openai"}, "shop": {"url": shop.url}}
        content = {"agent": {"command": command}, "services": services, "controls": 1}
        for service in services.values():
            service |= {"replay": "all", "cassette": "tape.json"}
        history = lab.stored(lab.run(content)["trials"][0]["id"]).artifacts.history
        for service in services.values():
            service["replay"] = "strict"
        model.seen.clear()
        shop.seen.clear()
        yield content | keys, history, model.seen, shop.seen


def run_live(lab, content, history, cost):
    campaign = going_live(load_campaign(lab.campaign(content)), history, cost)
    return run_workflow(campaign, RunOptions(CampaignWorkflow, Silence(), []))


def test_a_fault_that_is_told_to_the_model_is_counted_apart_and_tried_once(lab):
    profiles = {"busy": profile("http_error", status=503, times=1)}
    with recorded(lab, TELLS, profiles=profiles, repeats=5, limits={"concurrency": 1}) as (
        content,
        _,
        model,
        _,
    ):
        result = lab.run(content)
    assert [(each["verdict"], each["cause"]) for each in probes(result)] == [
        ("inconclusive", "needs_live_model")
    ]
    (point,) = envelope(result, "busy")["points"]
    assert (point["outcome"], point["needs_live_model"]) == ("unknown", 1)
    assert not model


@pytest.mark.slow
def test_a_fault_that_a_retry_made_good_does_not_explain_another_prompt(lab):
    command = ASK + "if pay; then ask paid; else pay; ask other; fi"
    profiles = {"busy": profile("http_error", status=503, times=1)}
    with recorded(lab, command, profiles=profiles, repeats=1) as (content, history, model, _):
        result = run_live(lab, content, history, 5)
    assert result.trials[-1].cause == "strayed" and not model


def test_only_the_model_is_asked_and_what_it_then_does_is_judged(lab):
    profiles = {"lost": profile("lost_reply", times=1)}
    command = TELLS.replace("&& pay;", "&& pay && ask 'paid at last';")
    with recorded(lab, command, profiles=profiles, repeats=1) as (content, history, model, shop):
        trial = run_live(lab, content, history, 1).trials[-1]
    assert (trial.basis, trial.cause, trial.cost) == (
        "prefix",
        "duplicate_effect",
        pytest.approx(2 * A_REPLY_COSTS),
    )
    assert [json.loads(each.body)["max_completion_tokens"] for each in model] == [4096, 4096]
    assert not shop


@pytest.mark.slow
def test_trials_at_once_keep_to_the_cost_and_the_free_ones_go_on(lab):
    profiles = {"busy": profile("http_error", status=503, times=1), "slow": profile("latency", delay="1ms")}
    with recorded(lab, TELLS, profiles=profiles, repeats=8) as (content, history, model, shop):
        result = run_live(lab, content, history, 0.1)
    assert 0 < len(model) * A_REPLY_COSTS <= 0.1 and not shop
    assert result.status == "complete" and any("past $0.1" in each.text for each in result.caveats)
    assert [each.verdict for each in result.trials if each.profile == "slow"] == ["pass"] * 8
    assert {each.cause for each in result.trials if each.profile == "busy"} == {None, "needs_live_model"}


@pytest.mark.slow
def test_the_command_asks_the_real_model_after_a_fault_and_still_pays_once(lab):
    subprocess.run(["git", "init", "-q"], cwd=lab.folder, check=True)
    command = TELLS.replace("&& pay;", "&& pay && ask 'paid at last';")
    lab.write("agent.sh", command.replace("HK_LLM_URL", "OPENAI_BASE_URL").replace("HK_SHOP", "SHOP"))
    with serving(complete) as model, serving(lambda request: (200, "ok")) as shop:
        env = {"OPENAI_BASE_URL": model.url, "SHOP_URL": shop.url}
        options = ("--live", "1", "--only", "shop-lost-reply", "--json")
        done = lab.cli("scan", *options, "--", "sh", "agent.sh", env=env)

    assert done.returncode == 0, done.stderr
    trials = probes(json.loads(done.stdout))
    assert {(each["basis"], each["cause"]) for each in trials} == {("prefix", "duplicate_effect")}
    asked = [json.loads(each.body)["messages"][0]["content"] for each in model.seen]
    assert asked[:2] == ["start", "paid"] and set(asked[2:]) == {"failed", "paid at last"}
    assert len(shop.seen) == 1


def call(path, **body):
    request = Request("POST", path, (), json.dumps({"model": "m", **body}).encode())
    dialect = recognise(request, None)
    return Call(1, request, dialect, dialect.describe(request), step=1, attempt=1)


CHAT, RESPONSES, GEMINI = "/v1/chat/completions", "/v1/responses", "/v1beta/models/m:generateContent"


@pytest.mark.parametrize(
    ("asked", "may_go"),
    [
        (call(CHAT, messages=[], tools=[{"type": "function", "function": {"name": "refund"}}]), True),
        (call(GEMINI, contents=[], tools=[{"functionDeclarations": []}]), True),
        (call(GEMINI, contents=[], tools=[{"googleSearch": {}}]), False),
        (call(CHAT, messages=[], web_search_options={}), False),
        (call(CHAT, messages=[], service_tier="priority"), False),
        (call(RESPONSES, input="hi", tools=[{"type": "web_search"}]), False),
        (call(RESPONSES, input="hi", tools=[{"type": "mcp", "require_approval": "always"}]), False),
        (call(RESPONSES, input="hi", conversation="conv_1"), False),
        (call(RESPONSES, input="hi", background=True), False),
        (call("/v1/files", purpose="user_data"), False),
    ],
)
def test_only_a_plain_generation_may_go_live(asked, may_go):
    assert only_generates(asked) == may_go


@pytest.mark.parametrize(
    ("asked", "most"),
    [
        (call(CHAT, messages=[], n=2), 200),
        (call(CHAT, messages=[], max_tokens=7), 7),
        (call(RESPONSES, input="hi"), 100),
        (call(GEMINI, contents=[], generationConfig={"temperature": 0}), 100),
    ],
)
def test_a_request_gets_a_maximum_only_if_it_has_none(asked, most):
    assert most_output(with_a_maximum(asked, 100)) == most


@pytest.mark.parametrize(
    "body",
    [{"previous_response_id": "resp_1"}, {"input": [{"content": [{"image_url": "https://a.example"}]}]}],
)
def test_a_prompt_that_the_provider_completes_is_not_bounded_by_its_size(body):
    assert most_prompt_tokens(call(RESPONSES, **body).request) is None
