"""Resuming until every trial has ended must not keep only those that did not hang."""

import json
import os
import signal
from pathlib import Path

import pytest

from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.judge import judge
from tests.scheduler.parts import wait_until
from tests.verdicts.histories import exited, history


@pytest.mark.parametrize(
    ("code", "earlier_ms", "cause"),
    [(0, None, None), (0, 3_000, None), (0, 60_000, "may_have_hung"), (1, 60_000, "nonzero_exit")],
)
def test_a_quick_pass_does_not_replace_a_hang(code, earlier_ms, cause):
    assert judge(Case(history(exited(code)), cancelled_after_ms=earlier_ms)).cause == cause


@pytest.mark.parametrize(("since_launch_ms", "cause"), [(1_000, "may_have_hung"), (40_000, None)])
def test_real_time_is_compared_with_real_time_so_that_a_slow_start_is_no_hang(since_launch_ms, cause):
    case = Case(history(exited(0)), cancelled_after_wall_ms=60_000, since_launch_ms=since_launch_ms)
    assert judge(case).cause == cause


@pytest.mark.slow
def test_a_kill_does_not_hide_a_hang(lab, tmp_path_factory):
    flag = tmp_path_factory.mktemp("flags") / "hung"
    content = {
        "agent": {"command": f"test -e {flag} || {{ touch {flag}; sleep 60; }}"},
        "task": {"checks": []},
        "controls": 1,
    }
    lab.campaign(content)
    process = lab.popen("run", "campaign.yaml", start_new_session=True)
    wait_until(flag.exists)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    [log] = Path(os.environ["HARDKNOCK_CHAOS_HOME"]).glob("running/*.launches")
    launch = json.loads(log.read_text())  # Backdated, in place of a long wait.
    log.write_text(json.dumps(launch | {"launched_ns": launch["launched_ns"] - 600 * 10**9}))
    trials = lab.run(content, "--resume", exit_code=3)["trials"]
    assert [each["cause"] for each in trials[:2]] == ["run_died", "may_have_hung"]


@pytest.mark.slow
def test_a_repeat_knows_how_long_the_cancelled_trial_ran(lab, tmp_path_factory):
    flag = tmp_path_factory.mktemp("flags") / "hung"
    content = {
        "agent": {"command": f"test -e {flag} || {{ touch {flag}; sleep 60; }}"},
        "task": {"checks": []},
        "controls": 1,
        "limits": {"duration": "3s"},
    }
    [cancelled] = lab.run(content, exit_code=3)["trials"]
    repeat = lab.run(content | {"limits": {}}, "--resume")["trials"][-1]
    assert repeat["cancelled_after_ms"] == cancelled["cancelled_after_ms"] > 0
