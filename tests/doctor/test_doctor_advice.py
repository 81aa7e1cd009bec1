"""The doctor advises only on what it saw."""

import contextlib

import pytest

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.doctor.diagnosis import diagnose
from hardknock_chaos.doctor.observer import Observed
from hardknock_chaos.doctor.workflow import run_doctor
from hardknock_chaos.errors import HardknockError
from hardknock_chaos.history import History, Printed, Requested
from hardknock_chaos.progress import Silence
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
@pytest.mark.slow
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


@pytest.mark.parametrize(
    ("intercept", "struck", "code"), [(False, "api", 3), (False, "b", 0), (True, "api", 0)]
)
def test_links_that_would_spoil_a_run_are_foreseen(lab, intercept, struck, code):
    with serving(lambda request: (200, f"{api.url}/x/7")) as api:
        content = {
            "agent": {"command": f'{CALL} "$HK_B_URL"'},
            "services": {"api": {"url": api.url, "intercept": intercept}, "b": {"url": f"{api.url}/b"}},
            "profiles": {"p": {"faults": [{"kind": "rate_limit", "service": struck, "times": 1}]}},
        }
        diagnosis = run_doctor(load_campaign(lab.campaign(content)), None, None, Silence())
    assert diagnosis.exit_code == code
    assert any("Give api `intercept: true`" in each.text for each in diagnosis.problems) != intercept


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


@pytest.mark.parametrize(("said", "advised"), [("Please log in", True), ("assigning a catalog index", False)])
def test_only_a_login_prompt_gets_the_advice_about_home(lab, said, advised):
    campaign = load_campaign(lab.campaign({"agent": {"command": "false"}}))
    trial = Trial(id="t", purpose="control", agent="agent", task="task", verdict="fail")
    (problem,) = diagnose(
        campaign, trial, History([Printed(stream="stderr", text=said)]), Observed()
    ).problems
    assert ("HOME" in (problem.fix or "")) == advised


@pytest.mark.parametrize(
    ("fault", "exit_code"),
    [
        ({"kind": "tool_error", "tool": "typo"}, 3),
        ({"kind": "tool_error", "tool": "a", "at": 2}, 3),
        ({"kind": "tool_error", "tool": "b", "at": 3}, 0),
        ({"kind": "drop_tool", "tool": "a", "at": 6}, 3),
        ({"kind": "drop_tool", "tool": "a", "at": 5}, 0),
    ],
)
def test_a_tool_fault_that_cannot_fire_is_named(lab, fault, exit_code):
    content = {"agent": {"command": "true"}, "services": {"s": {"stdio": "cat"}}}
    campaign = load_campaign(lab.campaign(content | {"profiles": {"p": {"faults": [fault]}}}))
    trial = Trial(id="t", purpose="control", agent="agent", task="task", verdict="pass")
    history = History(
        Requested(request=step, service="s", step=step, attempt=1, method="tools/call", tool=tool)
        for step, tool in enumerate("abbb", 1)
    )
    assert diagnose(campaign, trial, history, Observed()).exit_code == exit_code


@pytest.mark.parametrize(
    ("checks", "exit_code", "said"),
    [
        (["true"], 3, "accepted an agent that does nothing"),
        ([], 0, "has no checks"),
        (["sh check.sh"], 3, "only with the changes to check.sh"),
        (["if"], 3, "The check itself may be broken"),
    ],
)
def test_it_doubts_the_checks_as_a_run_would_and_runs_the_agent_once(lab, checks, exit_code, said):
    lab.write("work/check.sh", "false")
    agent = {"command": 'echo true > check.sh; echo ran >> "$HK_CAMPAIGN_DIR/log"'}
    file = lab.campaign(
        {"agent": agent, "workspace": "work", "task": {"checks": checks, "noop_passes": False}}
    )
    diagnosis = lab.json("doctor", file, exit_code=exit_code)
    assert said in str([diagnosis["problems"], diagnosis["trial"]["reason"]])
    assert (diagnosis["trial"]["purpose"], (lab.folder / "log").read_text()) == ("control", "ran\n")


@pytest.mark.slow
def test_a_plan_goes_by_the_doctor_until_there_is_a_run(lab):
    task = {"checks": ["test -e a"], "noop_passes": False}
    content = {"agent": {"command": "touch a"}, "task": task, "controls": 2}
    lab.json("doctor", file := lab.campaign(content))
    plan = lab.json("plan", file)
    assert plan["estimate"] and not plan["caveats"]
    run = lab.run(content)["run"]
    lab.json("doctor", file)
    assert lab.json("plan", file)["estimate"]["run"] == run


def test_an_unquoted_folder_with_a_space_is_named(lab):
    content = "{agent: {command: 'true'}, services: {api: {start: 'sh $HK_CAMPAIGN_DIR/serve.sh'}}}"
    done = lab.cli("doctor", lab.write("my agent/campaign.yaml", content))
    said = " ".join(done.stdout.split())
    assert (done.returncode, said[:7]) == (4, "ERROR: ")
    assert "so quote it" in said and "Have the agent call" not in said


def test_a_limit_that_is_spent_before_the_trial_is_named(lab):
    content = {"agent": {"command": "true", "version": "sleep 60"}, "limits": {"duration": "1ms"}}
    with contextlib.chdir(lab.folder), pytest.raises(HardknockError, match=r"limits\.duration") as raised:
        run_doctor(load_campaign(lab.campaign(content)), None, None, Silence())
    assert raised.value.exit_code == 3


def test_a_script_that_is_not_in_the_worktree_is_explained(lab):
    lab.write("agent.sh", "true")
    done = lab.cli("doctor", lab.campaign({"agent": {"command": "sh agent.sh"}}))
    assert "or set `workspace`" in " ".join(done.stdout.split())
