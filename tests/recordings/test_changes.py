"""A changed model or prompt never replays as if unchanged, and an unchanged one still replays."""

import json
from uuid import NAMESPACE_DNS, uuid5

import pytest

from hardknock_chaos import run_campaign
from hardknock_chaos.history import History
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.recognise import HTTP
from hardknock_chaos.recordings.matching import Normaliser
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.recordings.playback import Playback
from hardknock_chaos.recordings.recording import RecordedExchange, RecordedRequest, Reply
from hardknock_chaos.recordings.stored import Recording
from hardknock_chaos.recordings.times import TimeSpan
from hardknock_chaos.redaction.redactor import Redactor
from hardknock_chaos.redaction.sensitivity import Sensitivity, sensitivity_of
from tests.support.dialects import CHAT
from tests.support.servers import serving

A, B = (str(uuid5(NAMESPACE_DNS, name)) for name in "ab")
KEY_A, KEY_B = (each.replace("-", "") for each in (A, B))


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("MODEL", "acme-large-2", "ORDINARY"),
        ("WHICH", "anthropic/claude-sonnet-4-5-20250929", "ORDINARY"),
        ("SYSTEM_PROMPT", "be brief", "ORDINARY"),
        ("OPENING", "You are a careful clerk.\nAdd up twice.", "ORDINARY"),
        ("AWS_REGION", "eu-central-1", "ORDINARY"),
        ("MAX_TOKENS", "4096", "ORDINARY"),
        ("DOCS", "https://docs.example.com/v2", "ORDINARY"),
        ("ACME", "open-sesame", "UNSURE"),
        ("MAIL", "abcd efgh ijkl mnop", "UNSURE"),
        ("MODEL", KEY_A, "UNSURE"),
        ("SYSTEM_PROMPT", "Log in first. The password is swordfish.", "UNSURE"),
        ("MODEL_OPTIONS", '{"api_key": "swordfish"}', "UNSURE"),
        ("NOTIFY", f"https://hooks.example.com/{KEY_A}", "UNSURE"),
        ("MODEL_KEY", "acme-large-2", "NAMED"),
        ("PROMPT_KEY", f"pmpt_{KEY_A}", "NAMED"),
        ("BOT_TOKEN", KEY_A, "CREDENTIAL"),
        ("MODEL_API_KEY", "swordfish", "CREDENTIAL"),
        ("DB_PASS", "swordfish", "CREDENTIAL"),
        ("MODEL", f"sk-{KEY_A}", "CREDENTIAL"),
        ("DB_HOST", "postgres://me:pw@db/shop", "CREDENTIAL"),
    ],
)
def test_only_what_is_plainly_a_setting_stays_readable(name, value, expected):
    assert sensitivity_of(name, value) == Sensitivity[expected]


def asked(body=None, headers=None, passed=None, base="/v1", host=None, dialect=CHAT):
    passed = passed or {}
    rated = {value: sensitivity_of(name, value) for name, value in passed.items()}
    normaliser = Normaliser("", base, Redactor({value: each for value, each in rated.items() if each}))
    normaliser.surroundings.host, normaliser.surroundings.settings = host, set(passed.values())
    document = ({"model": "m"} if dialect is CHAT else {}) | (body or {})
    request = Request(
        "POST", f"{base}/chat/completions", tuple((headers or {}).items()), json.dumps(document).encode()
    )
    call = Call(1, request, dialect, dialect.describe(request), 1, 1)
    return normaliser.normalise(call, Places({}), TimeSpan(0, 1))[0], call


def stray(recorded, question, call):
    playback = Playback(Recording.of([RecordedExchange(request=recorded, reply=Reply(status=200))]))
    return None if playback.take(question, call, History()) else playback.explain(question)


WAYS = {
    "named like a secret": lambda v: asked({"system": f"act as {v}"}, passed={"PERSONA_KEY": v}),
    "named like a password": lambda v: asked({"model": v}, passed={"PASSWORD": v}),
    "might be either": lambda v: asked({"system": v}, passed={"ACME": v}),
    "to any other service": lambda v: asked({"store": v}, passed={"ACME": v}, dialect=HTTP),
    "unknown protocol": lambda v: asked({"prompt": v}, passed={"X_TOKEN": v}, dialect=HTTP),
    "hidden in the path": lambda v: asked(base=f"/deployments/{v}", passed={"X_KEY": v}),
    "hidden in a header": lambda v: asked(headers={"x-route": v}, passed={"ACME": v}),
}
OPEN_WAYS = {
    "path": lambda v: asked(base=f"/deployments/{v}"),
    "host": lambda v: asked(host=f"{v}.example.com"),
    "beta": lambda v: asked(headers={"Anthropic-Beta": f"tools,{v}"}),
    "model header": lambda v: asked(headers={"azureml-model-deployment": v}),
    "metadata": lambda v: asked({"metadata": {"prompt_version": v}}),
    "tag": lambda v: asked({"system": f"<system_information>{v}</system_information>"}),
    "model's uuid": lambda v: asked({"model": str(uuid5(NAMESPACE_DNS, v))}),
    "prompt's uuid": lambda v: asked({"prompt": {"id": str(uuid5(NAMESPACE_DNS, v))}}),
}


@pytest.mark.parametrize("way", WAYS | OPEN_WAYS)
def test_another_value_strays_however_it_is_passed(way):
    ask = (WAYS | OPEN_WAYS)[way]
    recorded, _ = ask("careful-one")
    assert stray(recorded, *ask("careful-one")) is None
    assert stray(recorded, *ask("careless-one")) is not None
    assert way in OPEN_WAYS or "careful" not in recorded.model_dump_json()


@pytest.mark.parametrize(
    "ask",
    [
        lambda v: asked({"system": f"env: {v}"}, passed={"BOT_TOKEN": v}),
        lambda v: asked({"system": f"env: sk-{v}"}, passed={"ACME": f"sk-{v}"}),
        lambda v: asked({"api_key": v}, passed={"ACME": v}, dialect=HTTP),
        lambda v: asked({"appid": v[:10]}, passed={"WEATHER_KEY": v[:10]}, dialect=HTTP),
        lambda v: asked(base=f"/{v}/v1", passed={"PROXY_TOKEN": v}),
        lambda v: asked(headers={"x-model-api-key": v, "x-request-id": v, "x-stainless-lang": v}),
        lambda v: asked({"metadata": {"user_id": v}, "user": v}),
        lambda v: asked({"system": f"<system_information>\nLinux {v[:6]} x86_64\n</system_information>"}),
    ],
)
def test_a_rotated_key_and_the_noise_of_a_trial_still_replay(ask):
    recorded, _ = ask(KEY_A)
    assert stray(recorded, *ask(KEY_B)) is None
    assert KEY_A[:10] not in recorded.model_dump_json()


def test_a_header_that_is_added_or_dropped_strays_and_its_order_is_free():
    plain, one, other = (asked(headers=each) for each in ({}, {"x-beta": "a,b"}, {"x-beta": "b, a"}))
    assert "nothing for the header x-beta" in stray(one[0], *plain)
    assert "a,b for the header x-beta" in stray(plain[0], *one)
    assert stray(one[0], *other) is None


@pytest.mark.parametrize(("name", "replays"), [("PROMPT", False), ("PROMPT_KEY", False), ("API_KEY", True)])
def test_what_version_0_1_redacted_passes_as_unchanged_only_for_a_credential(name, replays):
    body = {"model": "m", "system": "as [redacted] says"}
    older = RecordedRequest(method="POST", target="/chat/completions", body=body, details={})
    said = stray(older, *asked({"system": "as somebody-else says"}, {"x-beta": "a"}, {name: "somebody-else"}))
    assert said is None if replays else "0.1.0 wrote [redacted]" in said


def test_a_gate_on_a_cassette_notices_passed_values_and_not_a_new_key(lab, monkeypatch):
    ask = """curl -fsS "$HK_LLM_URL/chat/completions" -H "authorization: Bearer $ACME" """
    ask += """-d "{\\"model\\": \\"$MODEL\\", \\"system\\": \\"$STYLE_KEY $ACME\\"}" """
    first = {
        "MODEL": "acme-large-2",
        "STYLE_KEY": "careful-clerk",
        "ACME": "first-login",
        "PLACE": "west-wing",
    }

    def run(exit_code=0, **changed):
        for name, value in (first | changed).items():
            monkeypatch.setenv(name, value)
        return lab.run(content, exit_code=exit_code)

    with serving(lambda request: (200, '{"model": "acme-large-2"}')) as server:
        llm = {"url": server.url + "/${PLACE}", "protocol": "openai", "replay": "all", "cassette": "k.json"}
        agent = {"command": ask, "pass_env": ["MODEL", "STYLE_KEY", "ACME"]}
        content = {"agent": agent, "services": {"llm": llm}, "controls": 1}
        recorded = run()
    kept = (lab.folder / "k.json").read_text() + json.dumps(recorded)
    assert [value for value in first.values() if value in kept] == ["acme-large-2"]
    assert recorded["pins"]["variables"]["agents.agent.MODEL"] == "acme-large-2"
    assert run(ACME="second-login")["trials"][0]["basis"] == "replayed"
    for name in ("MODEL", "STYLE_KEY", "PLACE"):
        assert "strayed" in run(3, **{name: "something-else"})["trials"][0]["reason"]


def test_a_candidate_that_changes_a_hidden_prompt_gets_no_recorded_reply(lab):
    ask = """curl -fsS "$HK_LLM_URL/chat/completions" -d "{\\"system\\": \\"$STYLE_KEY\\"}" """
    with serving(lambda request: (200, "{}")) as server:
        content = {
            "agent": {"command": ask, "env": {"STYLE_KEY": "careful-clerk"}},
            "services": {"llm": {"url": server.url, "protocol": "openai", "replay": "all"}},
            "profiles": {"slow": {"faults": [{"kind": "latency", "delay": "1ms"}]}},
            "candidates": {"other": {"env": {"STYLE_KEY": "careless-clerk"}}},
            "controls": 1,
            "repeats": 1,
        }
        trials = run_campaign(lab.campaign(content), out=lab.folder / "out").trials
    treated = [each for each in trials if each.treatment]
    assert treated and all("another hidden value" in each.reason for each in treated)


def test_a_model_that_the_harness_serves_is_known_by_how_it_is_started(lab):
    def run(size, exit_code=0):
        start = 'exec "$HK_PYTHON" -m http.server -b 127.0.0.1 "$HK_PORT"'
        llm = {"start": start, "env": {"MODEL": size}, "replay": "all", "cassette": "k.json"}
        agent = {"command": """curl -fsS -X GET "$HK_LLM_URL/" -d '{"prompt": "hi"}'"""}
        return lab.run({"agent": agent, "services": {"llm": llm}, "controls": 1}, exit_code=exit_code)

    assert [run("large")["trials"][0]["basis"] for _ in range(2)] == ["live", "replayed"]
    assert "has small for the service's MODEL" in run("small", 3)["trials"][0]["reason"]
