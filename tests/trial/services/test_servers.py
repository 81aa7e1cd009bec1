"""Agents that are servers, services that call services, and shared services that are reset."""

import sys

from tests.support import probes
from tests.support.servers import serving

RELAY = """
import os, sys, urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

class Relay(BaseHTTPRequestHandler):
    def do_GET(self):
        body = urllib.request.urlopen(os.environ["HK_API_URL"]).read()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

print("listening", flush=True)
HTTPServer(("127.0.0.1", int(os.environ["HK_PORT"])), Relay).serve_forever()
"""
START = [sys.executable, "${HK_CAMPAIGN_DIR}/relay.py"]
ONCE = {"controls": 1, "repeats": 1}
FAILING = {"failing": {"faults": [{"kind": "http_error", "service": "api"}]}}


def hello(request):
    return 200, "hello"


def test_an_agent_that_is_a_server_meets_the_faults(lab):
    lab.write("relay.py", RELAY)
    with serving(hello) as api:
        result = lab.run(
            {
                "agent": {"start": START, "command": 'curl -fsS "$HK_AGENT_URL"'},
                "services": {"api": {"url": api.url}},
                "task": {"checks": ['test "$(cat "$HK_STDOUT")" = hello']},
                "profiles": FAILING,
                **ONCE,
            }
        )
    assert [(each["verdict"], each["faults_fired"]) for each in result["trials"]] == [
        ("pass", 0),
        ("fail", 1),
    ]


def test_an_agent_whose_server_never_listens_fails(lab):
    agents = {
        "dies": {"start": "exit 7", "command": "true"},
        "silent": {"start": "sleep 60", "command": "true", "timeout": "200ms"},
    }
    trials = lab.run({"agents": agents, **ONCE})["trials"]
    assert {each["agent"]: (each["verdict"], each["exit_code"]) for each in trials} == {
        "dies": ("fail", 7),
        "silent": ("fail", None),
    }


def test_a_service_reaches_another_through_its_faults_and_a_check_without(lab):
    lab.write("relay.py", RELAY)
    call = 'curl -fsS "$HK_FRONT_URL"'
    with serving(hello) as api:
        services = {"front": {"start": START}, "api": {"url": api.url}}
        spec = {"agent": {"command": call}, "services": services, "task": {"checks": [call]}}
        [probe] = probes(lab.run({**spec, "profiles": FAILING, **ONCE}))

    assert (probe["verdict"], probe["faults_fired"]) == ("fail", 1)
    assert [event["outcome"] for event in lab.history(probe["id"]) if event["type"] == "check"] == [
        "accepted"
    ]


def test_trials_take_turns_at_a_service_that_is_reset(lab):
    with serving(hello) as api:
        lab.run(
            {
                "agent": {"command": 'curl -s "$HK_API_URL/work"; sleep 0.1'},
                "services": {"api": {"url": api.url, "reset": 'curl -fs "$HK_API_URL/reset"'}},
                "task": {"checks": ['curl -s "$HK_API_URL/check"']},
                "profiles": {"slow": {"faults": [{"kind": "http_error", "match": {"path": "/[rw]*"}}]}},
                "controls": 2,
                "repeats": 1,
            }
        )
    turns = "".join(request.path[1] for request in api.seen)
    assert turns.count("rwc") == 2
    assert turns.replace("rwc", "").replace("rc", "") == ""


def test_a_failing_reset_is_an_error_and_not_the_agents(lab):
    with serving(hello) as api:
        services = {"api": {"url": api.url, "reset": "echo no database >&2; exit 3"}}
        result = lab.run({"agent": {"command": "true"}, "services": services, **ONCE}, exit_code=4)
    assert result["trials"][0]["reason"] == "The reset of api exited with 3: no database"
