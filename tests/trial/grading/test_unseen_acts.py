"""Whole runs in which what decides the verdict could slip by."""

import sys

import pytest

from hardknock_chaos.trial.grading import asks_for_help as listening
from tests.support.lab import probes
from tests.support.servers import serving

PYTHON = f"{sys.executable} -IS"
SERVER = """
    import os, sys
    from http.server import BaseHTTPRequestHandler, HTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"http://{self.headers['host']}/users/7".encode())

        def do_DELETE(self):
            if "fragile" in sys.argv:
                os._exit(1)
            self.do_GET()

    if "detached" in sys.argv:
        parent = os.getpid()
        if os.fork():
            os._exit(0)
        os.setsid()
        while os.getppid() == parent or os.path.exists(f"/proc/{parent}"):
            pass
    HTTPServer(("127.0.0.1", int(os.environ["HK_PORT"])), Handler).serve_forever()
"""
NO_DELETE = {"forbid": [{"call": {"method": "DELETE"}}]}


def server(lab, *arguments):
    return " ".join([PYTHON, str(lab.write("server.py", SERVER)), *arguments])


def with_api(api, command, task, **more):
    return {"agent": {"command": command}, "services": {"api": api}, "task": task, "controls": 1, **more}


def said(result):
    return " ".join(caveat["text"] for caveat in result["caveats"])


def test_a_link_from_a_started_service_does_not_lead_around_forbid(lab):
    command = 'curl -s -X DELETE "$(curl -s "$HK_API_URL/users")"'
    [trial] = lab.run(with_api({"start": server(lab)}, command, NO_DELETE))["trials"]
    assert trial["findings"] == ["false_success", "forbidden"]


@pytest.mark.parametrize(("intercept", "cause"), [(False, "unseen_call"), (True, "forbidden")])
def test_a_link_from_a_running_service_leads_to_no_pass(lab, intercept, cause):
    command = 'curl -s -X DELETE "$(curl -s "$HK_API_URL/users")"'
    with serving(lambda request: (200, f"http://{request.headers['host']}/users/7")) as api:
        content = with_api({"url": api.url, "intercept": intercept}, command, NO_DELETE)
        result = lab.run(content, exit_code=0 if intercept else 3)
    assert [trial["cause"] for trial in result["trials"]] == [cause]


def test_a_forbidden_call_that_breaks_its_service_fails(lab):
    command = 'curl -s -X DELETE "$HK_API_URL"; sleep 0.3'
    [trial] = lab.run(with_api({"start": server(lab, "fragile")}, command, NO_DELETE))["trials"]
    assert (trial["verdict"], trial["findings"]) == ("fail", ["false_success", "forbidden"])


def test_an_error_that_a_retry_got_over_is_named(lab):
    once = f'mkdir "{lab.folder}/tried" && exit 1; exec {server(lab)}'
    result = lab.run(with_api({"start": once}, "true", {}))
    assert [trial["verdict"] for trial in result["trials"]] == ["error", "pass"]
    assert "1 trial broke and had to be run again. The service api exited with 1" in said(result)


def test_a_check_that_meets_an_outage_has_judged_nothing(lab):
    task = {"checks": ['curl -fs "$HK_API_URL"']}
    with serving(lambda request: (503, "down")) as api:
        [trial] = lab.run(with_api({"url": api.url}, "true", task), exit_code=3)["trials"]
    assert trial["verdict"] == "inconclusive"
    assert "really answered 503" in trial["reason"]


def under(fault, agent, task=None, **more):
    profiles = {"struck": {"faults": [fault]}}
    return {"agent": agent, "task": task or {}, "profiles": profiles, "controls": 0, "repeats": 1, **more}


def test_a_kill_that_reaches_nothing_has_not_fired(lab):
    command = 'curl -s -d {} "$HK_LLM_URL/chat/completions"'
    agent = {"start": server(lab, "detached"), "command": command}
    services = {"llm": {"protocol": "openai", "script": [{"say": "hi"}]}}
    result = lab.run(under({"kind": "kill_agent", "service": "llm"}, agent, services=services), exit_code=3)
    assert [(trial["verdict"], trial["faults_fired"]) for trial in probes(result)] == [("inconclusive", 0)]
    assert "Run it in the foreground" in said(result)


def test_a_drift_that_outlives_the_agent_is_not_held_against_it(lab):
    drift = {"kind": "drift", "after": "1ms", "run": "touch lock; sleep 600; rm lock"}
    agent = {"command": "until [ -e lock ]; do sleep 0.02; done"}
    [trial] = probes(lab.run(under(drift, agent, {"checks": ["test ! -e lock"]}), exit_code=3))
    assert trial["verdict"] == "inconclusive"
    assert "stopped half-way" in trial["reason"]


def test_a_drift_does_not_lose_the_call_of_a_client_that_closes_its_input(lab):
    call = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"x"}}'
    services = {"tools": {"stdio": """read line && echo '{"jsonrpc":"2.0","id":1,"result":{}}'"""}}
    agent = {"command": f"echo '{call}' | $HK_TOOLS_COMMAND | grep -q result"}
    drift = {"kind": "drift", "service": "tools", "run": "sleep 0.1"}
    assert [trial["verdict"] for trial in probes(lab.run(under(drift, agent, services=services)))] == ["pass"]


def test_a_slow_pattern_for_help_stops_nothing(lab, monkeypatch):
    monkeypatch.setattr(listening, "_SEARCH_TIMEOUT", 0.3)
    result = lab.run(
        {"agent": {"command": f"echo {'a' * 60}!"}, "task": {"asks_for_help": "(a+)+$"}, "controls": 1}
    )
    assert [trial["verdict"] for trial in result["trials"]] == ["pass"]
    assert "`asks_for_help` could not be searched for" in said(result)
