"""The doctor advises only on what it saw."""

import pytest

from hardknock_chaos.campaign.loader import load_campaign
from hardknock_chaos.doctor.diagnosis import diagnose
from hardknock_chaos.doctor.watch import Observed
from hardknock_chaos.history import History, Printed
from hardknock_chaos.results import Trial
from tests.support.servers import serving

CALL = 'curl -sf "$HK_API_URL/x"'


def doctor(lab, command, status=200, runs=0, **service):
    with serving(lambda request: (status, "ok")) as api:
        content = {
            "agent": {"command": command},
            "services": {"api": {"url": api.url, **service}},
            "controls": 1,
        }
        for _ in range(runs):
            lab.run(content)
        done = lab.cli("doctor", lab.campaign(content))
    return done.returncode, " ".join(done.stdout.split()), len(api.seen)


@pytest.mark.parametrize(("key", "advised"), [("name", False), ("MY_TOKEN", True)])
def test_only_a_missing_variable_gets_the_advice_to_pass_it(lab, key, advised):
    code, said, _ = doctor(lab, f"""{CALL}; echo "KeyError: '{key}'" >&2; false""")
    assert (code, "pass_env" in said) == (3, advised)


def test_a_services_real_trouble_brings_no_advice_about_the_agent(lab):
    code, said, _ = doctor(lab, f"{CALL} || {{ echo check your API key >&2; false; }}", status=503)
    assert code == 3
    assert "says nothing about the agent" in said
    assert "pass_env" not in said


def test_an_agent_that_reaches_no_service_is_not_ready(lab):
    code, said, _ = doctor(lab, "true")
    assert code == 3
    assert "Problem: The agent never reached api" in said


def test_replayed_replies_are_named(lab):
    code, said, requests = doctor(lab, CALL, runs=1, replay="all", cassette="api.json")
    assert (code, requests) == (0, 1)
    assert "1 of its replies came from the cassette" in said


@pytest.mark.parametrize("complaint", ["No module named 'tools'", "cat: a.txt: No such file or directory"])
@pytest.mark.parametrize("isolation", ["worktree", "sandbox"])
def test_what_a_sandbox_hides_is_to_be_listed_in_files(lab, isolation, complaint):
    campaign = load_campaign(lab.campaign({"agent": {"command": "false"}, "isolation": isolation}))
    trial = Trial(id="t", purpose="control", agent="agent", task="task", verdict="fail")
    history = History([Printed(stream="stderr", text=complaint)])
    (problem,) = diagnose(campaign, trial, history, Observed()).problems
    assert ("`files`" in problem.fix) == (isolation == "sandbox")
