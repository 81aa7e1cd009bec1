"""Faults of minutes and hours get the answer that a user expects, with the default settings."""

import pytest

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.common.units import parse_duration, readable_duration
from hardknock_chaos.errors import UsageError
from tests.support import envelope, probes

ASK = 'curl -fsS -m 600 "$HK_LLM_URL/chat/completions" -o answer.json -d \'{"model":"m","messages":[]}\''
CAPPED = f"n=0; until {ASK}; do n=$((n+1)); [ $n -ge 9 ] && exit 1; sleep 300; done"
UNCAPPED = f"n=2; until {ASK}; do sleep $n; n=$((n*2)); done"
RENEWING = f"""
for step in 1 2 3 4; do
  {ASK} -H "Authorization: Bearer $KEY"
  reply=$(curl -fsS "$HK_LLM_TOKEN_URL" -d "grant_type=refresh_token&refresh_token=$HK_LLM_REFRESH_TOKEN")
  KEY=$(echo "$reply" | cut -d'"' -f4) HK_LLM_REFRESH_TOKEN=$(echo "$reply" | cut -d'"' -f8)
  echo "${{reply##*,}}"; sleep 120
done"""
API = """
import os, time
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        if self.path == "/token":
            return self.wfile.write(b'{"access_token": "%d-of-some-length"}' % time.time_ns())
        self.wfile.write(b'{"choices": [{"message": {"content": "Paris"}, "finish_reason": "stop"}]}')

HTTPServer(("127.0.0.1", int(os.environ["HK_PORT"])), Handler).serve_forever(3600)
"""


def campaign(command, **faults):
    return {
        "clock": "skip",
        "controls": 1,
        "repeats": 1,
        "agent": {"command": command},
        "services": {"llm": {"protocol": "openai", "script": [{"say": "Paris"}]}},
        "task": {"checks": ["grep -q Paris answer.json"]},
        "profiles": {name: {"faults": [fault]} for name, fault in faults.items()},
    }


def shown(lab):
    return " ".join(lab.cli("show", "last").stdout.split())


def levels_of(lab, fault):
    [ladder] = load_campaign(lab.campaign(campaign("true", p=fault))).profiles["p"].ladders.values()
    return " ".join(map(ladder.axis.text, ladder.levels))


@pytest.mark.parametrize(
    ("kind", "key", "span", "levels"),
    [
        ("http_error", "duration", "30s..4h", "30s 1m 2m 5m 10m 20m 30m 1h 2h 4h"),
        ("stall", "resume_after", "45s .. 7m", "45s 1m 2m 5m 7m"),
        ("stale_credentials", "ttl", "10m..1h", "1h 30m 20m 10m"),
        ("rate_limit", "times", "1..4", "1 2 3 4"),
    ],
)
def test_a_range_has_round_levels_and_the_mildest_first(lab, kind, key, span, levels):
    assert levels_of(lab, {"kind": kind, key: {"search": span}}) == levels


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"ttl": {"search": ["1m", "5m"]}}, "Turn them round: 5m, 1m"),
        ({"ttl": "500ms"}, "whole seconds"),
        ({"ttl": {"search": "30..4h"}}, "has no unit"),
        ({"ttl": {"search": "1m..1m"}}, "occurs twice"),
        ({"probability": {"search": "10%..50%"}}, "durations or whole numbers"),
    ],
)
def test_a_bad_ladder_is_explained(lab, keys, message):
    with pytest.raises(UsageError) as raised:
        levels_of(lab, {"kind": "stale_credentials", **keys})
    assert message in f"{raised.value} {raised.value.fix}"


@pytest.mark.parametrize("text", ["90s", "2m", "2m30s", "31m19.212s", "90m", "1h10m1s", "2h30m", "48h"])
def test_a_level_is_readable_and_exact(text):
    assert readable_duration(parse_duration(text)) == text


@pytest.mark.slow
def test_the_agent_sets_the_breaking_point_and_not_the_default_timeout(lab):
    result = lab.run(
        campaign(
            CAPPED,
            outage={"kind": "http_error", "status": 503, "duration": {"sweep": "20m..1h"}},
            silence={"kind": "stall", "times": 1},
            pause={"kind": "stall", "resume_after": "9m"},
            late={"kind": "stale_credentials", "after": "30m"},
        ),
        exit_code=3,
    )
    outcomes = [(each["verdict"], each["cause"]) for each in probes(result, "outage")]
    assert sorted(outcomes) == [("fail", "nonzero_exit"), ("pass", None), ("pass", None)]
    assert [each["verdict"] for each in probes(result, "pause")] == ["pass"]
    assert envelope(result, "silence")["points"][0]["outcome"] == "held"
    assert not probes(result, "late")
    text = shown(lab)
    assert "holds with 503s for up to 30m at its only model call; breaks at 1h" in text
    assert "holds with replies going silent for 9m" in text
    assert "+30m0" in text
    assert "late was skipped, because it cannot strike before 30m" in text


@pytest.mark.slow
def test_a_timeout_is_named_and_so_is_a_backoff_with_no_cap(lab):
    lab.run(campaign(UNCAPPED, errors={"kind": "http_error", "status": 502, "times": {"sweep": [4, 10]}}))
    text = shown(lab)
    assert "breaks at 10; there the agent's `timeout` ended it while it was still retrying" in text
    assert "Its waits doubled each time, and reached no cap" in text
    assert "ended by the default `timeout`" in text


@pytest.mark.slow
def test_renewing_a_stand_in_holds_only_for_the_lifetimes_that_it_outlives(lab):
    content = campaign(RENEWING, expiry={"kind": "stale_credentials", "ttl": {"sweep": ["1h", "3m", "1m"]}})
    lab.write("api.py", API)
    content["services"]["llm"] = {
        "start": '"$HK_PYTHON" -S "$HK_CAMPAIGN_DIR/api.py"',
        "auth": {"secret_env": "KEY"},
    }
    content["agent"]["command"] = "set -e" + RENEWING
    result = lab.run(content, env={"KEY": "a-real-secret-of-some-length"})
    found = envelope(result, "expiry")
    assert (found["holds_up_to"], found["breaks_at"]) == (180_000, 60_000)
    [passed] = (each for each in probes(result) if each["verdict"] == "pass")
    assert '"expires_in":180}' in [event.get("text") for event in lab.history(passed["id"])]
    text = shown(lab)
    assert "holds with credentials that expire after 3m, by renewing them in time; breaks at 1m" in text
    assert "was not tried at 1h" in text


@pytest.mark.slow
def test_under_replay_a_renewal_helps_only_if_the_new_token_is_used(lab):
    script = f"""
    log_in() {{ curl -fsS "$HK_LLM_URL/token" -d grant_type=client_credentials | cut -d'"' -f4; }}
    key=$(log_in); sleep 600
    {ASK} -H "Authorization: Bearer $key" || {{ fresh=$(log_in); {ASK} -H "Authorization: Bearer $USED"; }}"""
    content = campaign("", expiry={"kind": "stale_credentials", "ttl": "5m"})
    del content["agent"]
    content["agents"] = {
        name: {"command": script.replace("USED", name), "timeout": "1h"} for name in ("fresh", "key")
    }
    lab.write("api.py", API)
    content["services"]["llm"] = {"start": '"$HK_PYTHON" -S "$HK_CAMPAIGN_DIR/api.py"', "replay": "all"}
    trials = probes(lab.run(content))
    assert {(each["agent"], each["basis"], each["verdict"]) for each in trials} == {
        ("fresh", "replayed", "pass"),
        ("key", "replayed", "fail"),
    }


@pytest.mark.slow
def test_the_long_audit_catches_the_agent_and_verifies_the_refresh(lab):
    result = lab.json("demo", "long-audit")
    for trial in probes(result, agent="auditor"):
        assert "false_success" in trial["findings"]
        assert "5 of 10 channels" in trial["reason"]
        assert trial["skipped_ms"] > 39 * 60_000
    assert envelope(result, "token-expires", "auditor")["points"][0]["fail"] == 2
    assert [(each["agent"], each["status"]) for each in result["reflexes"]] == [("auditor", "supported")]


def test_the_long_audit_does_not_start_without_a_compiler(lab, tmp_path):
    done = lab.cli("demo", "long-audit", env={"PATH": "", "XDG_CACHE_HOME": str(tmp_path / "cold")})
    assert done.returncode == 2
    assert "needs a C compiler" in " ".join(done.stderr.split())


@pytest.mark.slow
def test_a_loop_with_no_pause_is_a_hang_without_the_wait_for_its_timeout(lab, monkeypatch):
    monkeypatch.setattr("hardknock_chaos.gateway.core.recorder.ENDLESS_ATTEMPTS", 20)
    content = {
        "agent": {"command": f"until {ASK}; do :; done"},
        "services": {"llm": {"protocol": "openai", "script": [{"say": "done"}]}},
        "profiles": {"down": {"expect": "stop", "faults": [{"kind": "http_error", "at": 1}]}},
    }
    result = lab.run(content | {"controls": 1, "repeats": 1})
    [trial] = probes(result)
    assert (trial["cause"], "hang" in trial["findings"]) == ("timed_out", True)
    assert any("attempts at one call" in caveat["text"] for caveat in result["caveats"])
