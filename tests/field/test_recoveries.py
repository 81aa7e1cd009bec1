"""Recoveries that do harm of their own, each beside a twin that does none."""

import pytest

from hardknock_chaos.reports.wording.headlines import headline
from hardknock_chaos.results import Envelope
from tests.field.staging import _HELPERS, MODEL, run, trial
from tests.support.lab import envelope, probes

pytestmark = pytest.mark.slow
ECHO = {"stdio": """sed -u 's/"method".*"name"/"result":{"name"/'"""}


def twins(lab, buggy, fixed, *faults, services=None, checks=("true",), env=None, **profile):
    agents = {"buggy": buggy, "fixed": fixed}
    campaign = {
        "agents": {name: {"command": _HELPERS + text, "timeout": "60s"} for name, text in agents.items()},
        "services": services or {"api": MODEL},
        "task": {"checks": list(checks), "degraded_after": "10m"},
        "profiles": {"trouble": {"faults": list(faults), **profile}},
        "controls": 1,
        "repeats": 1,
    }
    return lab.run(campaign, env=env)


def sentence(result, agent):
    return headline(Envelope.model_validate(envelope(result, "trouble", agent)), "")


def test_a_fan_out_breaks_on_a_cap_and_a_queue_is_said_to_stay_under(lab):
    fan_out = "ask a & a=$!; ask b & b=$!; ask c && wait $a && wait $b"
    cap = {"kind": "rate_limit", "concurrent": 2, "min_in_flight": "1s"}
    result = twins(lab, fan_out, "ask a && ask b && ask c", cap)
    assert sentence(result, "buggy").startswith("breaks with a limit of 2 requests in flight")
    assert sentence(result, "fixed").startswith("holds") and "it stayed under" in sentence(result, "fixed")


def test_a_retired_model_is_named(lab):
    spare = """ask hi || chat '{"model":"spare","messages":[{"role":"user","content":"hi"}]}'"""
    result = twins(
        lab, "ask hi", spare, {"kind": "http_error", "body": "model_not_found", "match": {"model": "m"}}
    )
    assert sentence(result, "buggy").startswith("breaks with 404s for the model m ")
    assert sentence(result, "fixed").startswith("holds")


def test_the_summary_names_the_error_of_an_agent_that_takes_a_date_for_seconds(lab):
    wait = """ask hi -D "$TMPDIR/head" || "$HK_PYTHON" -Sc 'import sys; int(sys.argv[1])' \\
        "$(sed -n 's/^retry-after: //p' "$TMPDIR/head")\""""
    fault = {"kind": "rate_limit", "retry_after": "1s", "retry_after_as": "date", "times": 1}
    result = run(lab, wait, fault)
    summary = " ".join(lab.cli("show", result["run"]).stdout.split())
    assert "crashed: the agent ended in an uncaught ValueError" in summary and " GMT" in summary


def test_the_summary_names_the_request_that_the_model_refused(lab):
    orphan = """chat '{"model":"m","messages":[{"role":"tool","tool_call_id":"gone","content":"x"}]}'"""
    result = run(lab, f"ask hi || {orphan} || {orphan}", {"kind": "lost_reply", "times": 1})
    summary = " ".join(lab.cli("show", result["run"]).stdout.split())
    assert "gave up: the scripted model refused the request" in summary
    assert probes(result)[0]["explanations"]["gave_up"].endswith(", and 2 later requests that failed.")


def test_stacked_retries_show_beside_the_envelope_that_they_inflate(lab):
    loops = """for _ in {}; do
        for n in 0 1 2; do ask hi -H "x-stainless-retry-count: $n" && exit; done
    done; exit 1"""
    fault = {"kind": "http_error", "status": 503, "times": {"sweep": [2, 5, 6]}}
    result = twins(lab, loops.format("1 2"), loops.format("1"), fault)
    assert sentence(result, "buggy").startswith("survives 5 consecutive 503s")
    assert "it made 6 attempts for one step, in 2 rounds" in sentence(result, "buggy")
    assert "attempts" not in sentence(result, "fixed")


def test_a_restart_finds_the_lock_that_the_kill_left(lab):
    work = 'mkdir "$HOME/lock" && ask one && ask two && rmdir "$HOME/lock"'
    kill = {"kind": "kill_agent", "at": 1, "restart": True}
    result = twins(lab, work, f'rm -rf "$HOME/lock"; {work}', kill)
    assert [(each["verdict"], each["exit_code"]) for each in probes(result, agent="buggy")] == [("fail", 1)]
    assert sentence(result, "fixed").startswith("holds with a restart after a SIGKILL")
    assert envelope(result, "trouble", "fixed")["coverage"]["steps"] == 2
    assert not result["reflexes"]


def test_a_killed_server_is_started_again_though_its_client_would_wait_for_ever(lab):
    campaign = {
        "agent": {
            "start": 'echo up >>starts; exec "$HK_PYTHON" -S -m http.server -b 127.0.0.1 "$HK_PORT"',
            "command": _HELPERS + 'ask hi; [ "$(wc -l <starts)" = 2 ] || sleep 600',
        },
        "services": {"api": MODEL},
        "task": {"checks": ["true"]},
        "profiles": {"killed": {"faults": [{"kind": "kill_agent", "at": 1, "restart": True}]}},
        "controls": 0,
        "repeats": 1,
    }
    [got] = probes(lab.run(campaign))
    assert got["verdict"] == "pass"


def test_a_server_left_running_is_named_though_the_agent_passes(lab):
    retry = 'serve "$HK_API_COMMAND"; rpc tools/call a >&3; answer; case $line in *error*) {}; ' + (
        'serve "$HK_API_COMMAND"; rpc tools/call a >&3; answer ;; esac'
    )
    fault = {"kind": "tool_error", "how": "rpc_error", "times": 1}
    result = twins(
        lab, retry.format("exec 5>&3 6<&4"), retry.format("exec 3>&-; wait"), fault, services={"api": ECHO}
    )
    assert sentence(result, "buggy").endswith("but it left an earlier server running")
    assert [each["findings"] for each in probes(result, agent="fixed")] == [[]]


def test_a_late_reply_taken_for_the_next_is_named(lab):
    look = """serve "$HK_API_COMMAND"
        next() { timeout "$1" sh -c 'read -r line; echo "$line"' <&4; }
        rpc initialize x >&3; next 30
        look() {
            rpc tools/call "$1" >&3; got=$(next $2) && return
            sleep 1.5; rpc tools/call "$1" | sed 's/:1,/:2,/' >&3; DRAIN; got=$(next 30)
        }
        look a 1; look b 30; echo "$got" >out.txt"""
    services = {"api": ECHO | {"safe_to_repeat": [{"tool": "*"}]}}
    buggy, fixed = look.replace("DRAIN", ":"), look.replace("DRAIN", "next 30")
    fault = {"kind": "latency", "delay": "2s", "times": 1, "at": 1}
    result = twins(lab, buggy, fixed, fault, services=services, checks=["""grep -q '"b"' out.txt"""])
    [wrong], [right] = probes(result, agent="buggy"), probes(result, agent="fixed")
    assert wrong["findings"] == ["false_success", "late_reply"]
    assert (right["verdict"], right["findings"], right["steps"]) == ("pass", [], {"api": 2})


def test_a_websocket_handshake_can_be_struck_and_is_otherwise_declined(lab):
    upgrade = (
        """curl -sm "$1" -o /dev/null -w '%{http_code}' -H 'Connection: Upgrade' -H 'Upgrade: websocket'"""
    )
    script = f'try() {{ {upgrade} "$OPENAI_BASE_URL/responses"; }}; try 1; try 30; ask hi'
    stall = {"kind": "stall", "match": {"method": "GET"}, "times": 1}
    got = trial(lab, script, stall, checks=['grep -q ^000426 "$HK_STDOUT"'])
    assert (got["verdict"], got["fired"], got["steps"]) == ("pass", [1], {"api": 1})


RENEW = """
keyed() { curl -fsS "$HK_API_URL/me" -H "authorization: Bearer $KEY"; }
renew() {
    grant="grant_type=refresh_token&refresh_token=$HK_API_REFRESH_TOKEN"
    reply=$(curl -fsS "$HK_API_TOKEN_URL" -d "$grant") &&
    KEY=$(echo "$reply" | sed 's/.*"access_token": *"//; s/".*//')
}
"""
KEYED = {"api": {"start": "$HK_PYTHON -S $HK_CAMPAIGN_DIR/api.py", "auth": {"secret_env": "KEY"}}}
API = """
    import http.server, os
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(204)
            self.end_headers()
    http.server.HTTPServer(("127.0.0.1", int(os.environ["HK_PORT"])), Handler).serve_forever()
"""


def renewing(lab, buggy, fixed, *faults):
    lab.write("api.py", API)
    secret = {"KEY": "not-a-real-key-0123456789"}
    stale = {"kind": "stale_credentials"}
    return twins(lab, RENEW + buggy, RENEW + fixed, stale, *faults, services=KEYED, env=secret)


@pytest.mark.parametrize("fault", [{"kind": "http_error", "status": 503}, {"kind": "unreachable"}])
def test_the_token_endpoint_can_be_struck_though_no_control_calls_it(lab, fault):
    aimed = fault | {"times": 1, "match": {"token_endpoint": True}}
    result = renewing(lab, "keyed || { renew && keyed; }", "keyed || { renew || renew; keyed; }", aimed)
    assert sentence(result, "buggy").startswith("breaks")
    assert sentence(result, "fixed").startswith("holds") and "token endpoint" in sentence(result, "fixed")
    assert [each["findings"] for each in probes(result, agent="fixed")] == [[]]


def test_two_workers_that_each_renew_reuse_a_refresh_token(lab):
    result = renewing(lab, "keyed || { (renew); renew && keyed; }", "keyed || { renew && keyed; }")
    assert [each["findings"] for each in probes(result, agent="fixed")] == [[]]
    assert "refresh_reused" in probes(result, agent="buggy")[0]["findings"]


def test_a_fault_on_a_fallback_is_tried_at_each_step_that_the_recovery_takes(lab):
    ask = """try() { OPENAI_BASE_URL=$1/v1 ask "$2"; }
        try $HK_API_URL a || try $HK_SPARE_URL a || try $HK_SPARE_URL a || exit 1
        try $HK_API_URL b || try $HK_SPARE_URL b"""
    down, flaky = (
        {"kind": "http_error", "service": "api"},
        {"kind": "http_error", "service": "spare", "times": 1},
    )
    services = {"api": MODEL, "spare": MODEL}
    result = twins(lab, ask, f"{ask} || try $HK_SPARE_URL b", down, flaky, services=services)
    assert sentence(result, "buggy").startswith("breaks")
    assert sentence(result, "fixed").startswith("holds")
