"""Whole trials on a skipping clock. An hour that was not skipped would run into the test's own timeout."""

import json
import shutil
import time

import pytest

from tests.support import probes
from tests.support.servers import serving

MODEL = {"llm": {"protocol": "openai", "script": [{"say": "hi"}]}}
ASK = """curl -fsS "$OPENAI_BASE_URL/chat/completions" --json '{"model":"m","messages":[]}'"""


def campaign(command, services=MODEL, faults=(), checks=("true",), **more):
    profiles = {"p": {"faults": list(faults)}} if faults else {}
    return {
        "clock": "skip",
        "agent": {"command": command, "timeout": "3h"},
        "services": services,
        "task": {"checks": list(checks)},
        "profiles": profiles,
        "controls": 1,
        "repeats": 1,
        **more,
    }


@pytest.mark.parametrize("isolation", ["worktree", "sandbox"])
def test_each_trial_has_its_own_clock(lab, isolation):
    if isolation == "sandbox" and not shutil.which("bwrap"):
        pytest.skip("needs bwrap")
    outage = {"kind": "http_error", "status": 503, "duration": {"sweep": ["25m", "55m", "4h"]}}
    result = lab.run(campaign(f"until {ASK}; do sleep 600; done", faults=[outage], isolation=isolation))
    trials = sorted(probes(result), key=lambda trial: trial["duration_ms"])
    assert [round(trial["duration_ms"] / 600_000) for trial in trials] == [3, 6, 18]
    assert [trial["exit_code"] for trial in trials] == [0, 0, None]
    for trial in trials:
        assert (trial["clock"], trial["clock_note"]) == ("skip", None)
        assert trial["wall_ms"] + trial["skipped_ms"] == pytest.approx(trial["duration_ms"], abs=0.2)
    requests = [event for event in lab.history(trials[0]["id"]) if event["type"] == "request"]
    assert [round(event["at_ms"] / 600_000) for event in requests] == [0, 1, 2, 3]


def test_a_delay_and_a_timed_kill_go_by_the_trials_clock(lab):
    faults = [{"kind": "latency", "delay": "20m"}, {"kind": "kill_agent", "after": "50m"}]
    agent = """ "$HK_PYTHON" -Sc 'import sys, urllib.request as u; u.urlopen(sys.argv[1], b"{}")' """
    agent += '"$OPENAI_BASE_URL/chat/completions"; sleep 3600'
    [trial] = probes(lab.run(campaign(agent, faults=faults)))
    events = {event["type"]: event["at_ms"] // 60_000 for event in lab.history(trial["id"])}
    assert (events["reply"], events["exit"]) == (20, 50)


@pytest.mark.parametrize("isolation", ["worktree", "sandbox"])
def test_services_and_checks_share_the_clock(lab, isolation):
    if isolation == "sandbox" and not shutil.which("bwrap"):
        pytest.skip("needs bwrap")
    lab.write(
        "api.py",
        """
        import http.server, os, time
        class Slow(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                time.sleep(3600 if self.path == "/slow" else 0)
                self.send_response(200), self.end_headers(), self.wfile.write(b"%d\\n" % time.time())
        http.server.HTTPServer(("127.0.0.1", int(os.environ["HK_PORT"])), Slow).serve_forever(60)
        """,
    )
    services = {
        "api": {"start": '"$HK_PYTHON" -S api.py'},
        "tools": {"stdio": """read -r line; sleep 3600; echo '{"jsonrpc":"2.0","id":1,"result":{}}'"""},
    }
    agent = """
        date +%s > began
        "$HK_PYTHON" -Sc 'import sys, urllib.request as u; u.urlopen(sys.argv[1]).read()' "$HK_API_URL/slow"
        echo '{"jsonrpc":"2.0","id":1,"method":"tools/list"}' | env -i "$HK_TOOLS_COMMAND" | grep result
    """
    checks = [
        f"test $(( ($({now}) - $(cat began)) / 600 )) = 12" for now in ("date +%s", 'curl -s "$HK_API_URL"')
    ]
    [trial] = lab.run(campaign(agent, services, checks=checks, isolation=isolation))["trials"]
    assert (trial["verdict"], trial["clock_note"]) == ("pass", None)


def test_an_agent_that_is_a_server_is_given_real_time_to_listen(lab):
    settings = campaign('sleep 60; curl -fs "$HK_AGENT_URL"', {})
    settings["agent"]["start"] = 'exec "$HK_PYTHON" -S -m http.server -b 127.0.0.1 "$HK_PORT"'
    [trial] = lab.run(settings)["trials"]
    assert (trial["verdict"], trial["skipped_ms"] > 1000) == ("pass", True)


def test_replay_ignores_a_time_that_the_agent_read_after_a_jump(lab):
    agent = 'sleep 3600; until curl -fsS "$HK_API_URL/at?now=$(date +%s)"; do sleep 1800; done'
    with serving(lambda request: (200, "ok")) as server:
        services = {"api": {"url": server.url, "replay": "all"}}
        result = lab.run(campaign(agent, services, [{"kind": "http_error", "status": 503, "times": 2}]))
    assert [(trial["basis"], trial["exit_code"]) for trial in probes(result)] == [("replayed", 0)]


def live_trial(lab, answer, agent, exit_code=0, **more):
    with serving(answer) as server:
        result = lab.run(campaign(agent, {"api": {"url": server.url}}, **more), exit_code=exit_code)
    return result["trials"][-1]


def test_a_live_service_is_waited_for_and_its_dates_are_moved(lab):
    def slow(request):
        time.sleep(0.5)
        reset = time.time() + 600
        in_iso = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(reset))
        return 200, "ok", {"X-RateLimit-Reset": int(reset), "anthropic-ratelimit-tokens-reset": in_iso}

    agent = """
        sleep 3600; curl -fsS -m 100 -D head "$HK_API_URL" || exit 1; date +%s > now; sleep 3600
        ahead() { echo $(( ($(date +%s -d "$(sed -n "s/^$1: /$2/ip" head)") - $(cat now) + 150) / 300 )); }
        test "$(ahead date) $(ahead x-ratelimit-reset @) $(ahead '.*-tokens-reset')" = "0 2 2"
    """
    trial = live_trial(lab, slow, agent)
    assert (trial["verdict"], round(trial["skipped_ms"] / 600_000)) == ("pass", 12)
    assert trial["clock_note"] in (
        "The live service api was at work.",
        None,
    )  # None if the harness was starved


@pytest.mark.parametrize(
    ("status", "calls", "reason"),
    [
        (429, 'curl -s "$HK_API_URL"', "really answered 429"),
        (202, 'curl -s -d job "$HK_API_URL"', "wrote to the live service api"),
        (200, 'curl -s "$HK_API_URL"; curl -s "$HK_API_URL"', "polled the live service api"),
        (200, 'curl -s --aws-sigv4 aws:amz:r:s -u a:b "$HK_API_URL"', "signs its requests"),
    ],
)
def test_a_live_service_whose_own_time_may_matter_keeps_the_trial_real(lab, status, calls, reason):
    trial = live_trial(lab, lambda request: (status, "{}"), f"{calls}; sleep 1.5")
    assert trial["skipped_ms"] == 0
    assert reason in trial["clock_note"]


def test_a_live_service_that_refuses_the_agents_clock_is_no_failure_of_the_agent(lab):
    agent = 'sleep 3600; curl -fs "$HK_API_URL"'
    trial = live_trial(lab, lambda request: (403, "RequestTimeTooSkewed"), agent, exit_code=3)
    assert trial["verdict"] == "inconclusive"
    assert "ahead of its own" in trial["reason"]


@pytest.mark.parametrize(("lifetime", "verdict"), [(1800, "inconclusive"), (7200, "fail"), (-60, "fail")])
def test_a_live_token_that_only_the_skip_has_expired_is_no_failure_of_the_agent(lab, lifetime, verdict):
    def issue(request):
        return 200, json.dumps({"access_token": "a-new-token", "expires_at": int(time.time()) + lifetime})

    agent = 'sleep 3600; curl -fs -d x "$HK_API_URL/token"; exit 1'
    trial = live_trial(lab, issue, agent, exit_code=3 if verdict == "inconclusive" else 0)
    assert trial["verdict"] == verdict
    assert ("had expired by the trial's clock" in trial["reason"]) == (verdict == "inconclusive")
