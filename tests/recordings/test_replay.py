import gzip
import json
import sys
from uuid import UUID

import pytest

from hardknock_chaos import run_campaign
from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.errors import UsageError
from hardknock_chaos.gateway.backends import recording as taping
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.sink import Sink, deliver
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request, Response
from hardknock_chaos.redaction.redactor import Redactor
from tests.support.servers import serving

SECRET = "sk-a-real-secret-key"
BUSY = {"busy": {"faults": [{"kind": "http_error", "service": "llm", "status": 503, "times": 1, "at": 1}]}}
ASK = 'ask() { curl -sf "$HK_LLM_URL/ask" -d "$1"; }; '
FRESH = '"$HOME $TMPDIR $PWD $HK_LLM_URL $HK_TRIAL_ID $(date +%FT%T) $(date +%s)"'
RETRIES = f"{ASK}ask {FRESH} || ask {FRESH}"
SDK_AGENT = """
import os, openai
messages = [{"role": "user", "content": os.environ["HOME"] + "/note"}]
stream = openai.OpenAI().chat.completions.create(model="m", messages=messages, stream=True)
assert "".join(chunk.choices[0].delta.content or "" for chunk in stream) == messages[0]["content"]
"""


def campaign(url, command, replay="all", **keys):
    return {
        "agent": {"command": command},
        "services": {"llm": {"url": url, "replay": replay, "cassette": "tapes/llm.json"}},
        "controls": 1,
        "repeats": 1,
        "profiles": BUSY,
        **keys,
    }


def outcomes(result):
    return [(each["basis"], each["verdict"].replace("degraded", "pass")) for each in result["trials"]]


def test_a_control_pays_once_and_its_cassette_needs_no_service(lab):
    command = f'{RETRIES}; test "$(ask same)$(ask same)" = 23 && test ! -e tapes/llm.json'
    with serving(lambda request: (200, str(len(server.seen)))) as server:
        first = lab.run(content := campaign(server.url, command, workspace="."))
    assert len(server.seen) == 3
    assert outcomes(first) == [("live", "pass"), ("replayed", "pass")]
    assert first["envelopes"][0]["points"][0]["slowdown"] is None
    kept = json.loads((lab.folder / "tapes/llm.json").read_text())["recordings"]["agent"]["task"]
    assert lab.stored(first["trials"][0]["id"]).artifacts.recordings == kept
    assert outcomes(lab.run(content)) == [("replayed", "pass")] * 2


@pytest.mark.parametrize("other", ["due 2001-02-04", "due 2001-02-03 late"])
def test_another_tool_result_is_inconclusive_and_shown(lab, other):
    with serving(lambda request: (200, "ok")) as server:
        result = lab.run(
            campaign(server.url, f"{ASK}ask 'due 2001-02-03' || ask '{other}'; true"), exit_code=3
        )
    assert outcomes(result)[1] == ("replayed", "inconclusive")
    assert f'it has "{other}" where the recording has "due 2001-02-03"' in result["trials"][1]["reason"]
    assert len(server.seen) == 1


def test_a_prefix_goes_live_at_the_first_fault(lab):
    fault = {**BUSY["busy"]["faults"][0], "match": {"path": "/second"}}
    command = f'{ASK}ask one; curl -sf "$HK_LLM_URL/second" || ask changed'
    with serving(lambda request: (200, "ok")) as server:
        result = lab.run(campaign(server.url, command, "prefix", profiles={"p": {"faults": [fault]}}))
    assert outcomes(result) == [("live", "pass"), ("prefix", "pass")]
    assert [request.body for request in server.seen] == [b"one", b"", b"changed"]


@pytest.mark.parametrize(
    ("text", "controls", "words"),
    [("{", 1, "not JSON"), ('{"format": 3}', 1, "format 3"), (None, 0, "no recording")],
)
def test_a_run_that_cannot_replay_is_refused_before_it_pays(lab, text, controls, words):
    if text:
        lab.write("tapes/llm.json", text)
    with serving(lambda request: (200, "ok")) as server, pytest.raises(UsageError, match=words):
        run_campaign(lab.campaign(campaign(server.url, RETRIES, controls=controls)))
    assert not server.seen


def test_the_openai_sdk_gets_its_own_path_from_a_stream_of_fragments(lab, monkeypatch):
    def echo(request):
        text = json.loads(request.body)["messages"][0]["content"]
        choices = [{"index": 0, "delta": {"content": text[at : at + 5]}} for at in range(0, len(text), 5)]
        choices.append({"index": 0, "delta": {}, "finish_reason": "stop"})
        events = [json.dumps({"choices": [choice], "key": SECRET}) for choice in choices]
        headers = {"content-type": "text/event-stream", "set-cookie": "crumb=1"}
        return 200, "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]), headers

    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    with serving(echo) as server:
        content = campaign(f"{server.url}/v1", [sys.executable, str(lab.write("agent.py", SDK_AGENT))])
        content["agent"]["pass_env"] = ["OPENAI_API_KEY"]
        content["services"]["llm"]["protocol"] = "openai"
        result = lab.run(content)
    assert outcomes(result) == [("live", "pass"), ("replayed", "pass")]
    assert len(server.seen) == 1
    text = (lab.folder / "tapes/llm.json").read_text()
    assert SECRET not in text and "crumb" not in text


@pytest.mark.parametrize(
    ("replay", "checks", "safe", "verdict", "words"),
    [
        ("prefix", [], [], "inconclusive", "POST /ask was only replayed, so the live service"),
        ("all", ["test -e done"], [], "inconclusive", "POST /ask was only replayed, so the checks"),
        ("all", ["true"], [], "fail", "exited with"),
        ("all", [], [], "fail", "exited with"),
        ("prefix", ["test -e done"], [{"path": "/ask"}], "fail", "exited with"),
    ],
)
def test_a_failure_is_excused_only_where_a_replayed_write_could_be_missed(
    lab, replay, checks, safe, verdict, words
):
    ending = "true" if "the checks" in words else "false"
    command = f"{ASK}ask create; ask finish && touch done || {{ ask finish; {ending}; }}"
    profiles = {"p": {"faults": [{**BUSY["busy"]["faults"][0], "at": 2}]}}
    with serving(lambda request: (200, "ok")) as server:
        content = campaign(server.url, command, replay, profiles=profiles, task={"checks": checks})
        content["services"]["llm"]["safe_to_repeat"] = safe
        probe = run_campaign(lab.campaign(content)).trials[-1]
    assert probe.verdict == verdict
    assert words in probe.reason


@pytest.mark.parametrize(
    ("command", "fault", "advised"),
    [
        ("ask one || ask two", BUSY["busy"]["faults"][0], True),
        ("ask $$", {"kind": "lost_reply"}, False),
    ],
)
def test_prefix_is_advised_only_when_a_fault_can_have_led_the_agent_astray(lab, command, fault, advised):
    with serving(lambda request: (200, "ok")) as server:
        result = lab.run(
            campaign(server.url, ASK + command, profiles={"p": {"faults": [fault]}}), exit_code=3
        )
    assert "strayed" in (reason := result["trials"][1]["reason"])
    assert ("replay: prefix" in reason) is advised


def test_a_uuid_from_a_file_must_match_and_one_that_the_agent_made_need_not(lab):
    for number, name in enumerate(["work/a", "work/b", "own/a", "own/b"]):
        lab.write(name, str(UUID(int=number)))
    fresh = 'ask "$(printf 11111111-1111-1111-1111-%012d $$)"'
    agents = {
        "fresh": {"command": f"{ASK}{fresh} || {fresh}"},
        "workspace": {"command": f"{ASK}ask @a || ask @b"},
        "files": {"command": f'{ASK}cd "$HK_CAMPAIGN_DIR"; ask @own/a || ask @own/b', "files": ["own"]},
    }
    with serving(lambda request: (200, "ok")) as server:
        content = campaign(server.url, "", workspace="work", agents=agents)
        del content["agent"]
        probes = [each for each in lab.run(content, exit_code=3)["trials"] if each["purpose"] == "probe"]
    strayed = {each["agent"]: "has another UUID" in each["reason"] for each in probes}
    assert strayed == {"fresh": False, "workspace": True, "files": True}
    assert {each["agent"] for each in probes if each["verdict"] in ("pass", "degraded")} == {"fresh"}


def test_a_failure_after_a_redacted_reply_is_not_the_agents(lab, monkeypatch):
    monkeypatch.setenv("REGION_KEY", "eu-central-1")
    get = 'curl -sf "$HK_LLM_URL/?key=$REGION_KEY"'
    with serving(lambda request: (200, "eu-central-1")) as server:
        content = campaign(server.url, f'test "$({get} || {get})" = "$REGION_KEY"')
        content["agent"]["pass_env"] = ["REGION_KEY"]
        probe = lab.run(content, exit_code=3)["trials"][-1]
    assert probe["verdict"] == "inconclusive" and "in place of a secret" in probe["reason"]
    assert '"key": "<hk:secret>"' in (lab.folder / "tapes/llm.json").read_text()


def test_a_key_that_is_data_is_not_taken_for_a_credential(lab):
    command = 'get() { curl -sf "$HK_LLM_URL/kv?key=customer-$1"; }; get a || get b'
    with serving(lambda request: (200, "ok")) as server:
        probe = lab.run(campaign(server.url, command), exit_code=3)["trials"][-1]
    assert probe["verdict"] == "inconclusive" and "for `key` where the recording has" in probe["reason"]


def test_a_control_with_too_much_to_record_says_so_and_gets_its_reply(lab, monkeypatch):
    monkeypatch.setattr(taping, "MAX_RECORDED_BYTES", 1000)
    with serving(lambda request: (200, "x" * 2000)) as server:
        result = lab.run(campaign(server.url, 'curl -sf "$HK_LLM_URL"'), exit_code=3)
    [control] = result["trials"]
    assert control["verdict"] == "inconclusive" and "too much to record" in control["reason"]
    assert lab.stored(control["id"]).artifacts.stdout == b"x" * 2000
    assert not (lab.folder / "tapes").exists()


async def test_a_packed_reply_counts_at_its_full_size(monkeypatch):
    async def origin(call, sink):
        await deliver(
            Response(200, (("content-encoding", "gzip"),), gzip.compress(b"x" * 2000)), sink, "service"
        )

    monkeypatch.setattr(taping, "MAX_RECORDED_BYTES", 1000)
    recorder = Recorder(Redactor())
    tape = taping.RecordingMiddleware("api", taping.RecordingContext(recorder, None, None, 0, set()))
    await tape(origin, Call(1, Request("GET", "/"), None, None, 1, 1), Sink())
    assert [note.spoils for note in recorder.history.events] == ["inconclusive"]


def test_replays_meet_no_requirement_of_the_task_and_are_named_in_any_other(lab):
    easy = {"target": 0.5, "confidence": 0.5, "profiles": {"busy": BUSY["busy"] | {"require": "all"}}}
    with serving(lambda request: (200, "ok")) as server:
        content = campaign(server.url, RETRIES, task={"require": True}, **easy)
        live = lab.run(content)
    assert [(each["outcome"], each["basis"]) for each in live["requirements"]] == [
        ("met", "live"),
        ("met", "replayed"),
    ]
    replayed = lab.run(content, "--out", "out", exit_code=3)
    assert [each["outcome"] for each in replayed["requirements"]] == ["undecided", "met"]
    named = "holds on 1 recorded conversation; how often the live model succeeds was not tested"
    assert (lab.folder / "out/summary.md").read_text().count(named) == 2


def test_replays_do_not_outweigh_live_controls_that_fell_short(lab):
    profiles = {"busy": BUSY["busy"] | {"require": "all"}}
    with serving(lambda request: (200, "bad" if len(server.seen) == 1 else "ok")) as server:
        command = f'{ASK}[ "$(ask q || ask q)" = ok ]'
        result = lab.run(
            campaign(server.url, command, controls=3, confidence=0.5, profiles=profiles), exit_code=3
        )
    assert result["requirements"][0]["outcome"] == "undecided"
    assert "require_on_recording" in [each["code"] for each in result["caveats"]]


@pytest.mark.parametrize(("protocol", "basis"), [("openai", "replayed"), ("http", "scripted")])
def test_a_scripted_model_does_not_hide_a_replayed_one(lab, protocol, basis):
    content = campaign("http://127.0.0.1:9", "true")
    content["services"]["llm"]["protocol"] = protocol
    content["services"]["judge"] = {"script": [{"say": "fine"}]}
    assert load_campaign(lab.campaign(content)).basis == basis


@pytest.mark.parametrize("other", ["true", f"{ASK}ask one"], ids=["its only reply", "one of two"])
def test_a_control_that_lacks_a_sound_reply_writes_no_cassette(lab, other):
    command = f"""{other}; curl -s "$HK_LLM_URL/chat/completions" -d '{{"model": "m", "messages": []}}'"""
    with serving(lambda request: (200, "<html>")) as server:
        result = lab.run(campaign(server.url, command, profiles={}))
    assert outcomes(result) == [("live", "pass")] and not (lab.folder / "tapes").exists()
    assert "cassette_not_written" in [each["code"] for each in result["caveats"]]
