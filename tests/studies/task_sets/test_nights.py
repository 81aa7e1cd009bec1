"""A baseline of a task set and the gates after it, with simulated trials."""

from functools import partial
from pathlib import Path

import pytest

from hardknock_chaos.results.gate import Baseline
from hardknock_chaos.studies.regression.guarded_tasks import passed_tasks
from hardknock_chaos.studies.workflows.baseline import BaselineWorkflow
from hardknock_chaos.studies.workflows.gate import gate_for
from tests.studies.task_sets.simulation import UNSOLVED, SetRun, errors, retrying, set_campaign


def solving(tenths, **keys):
    return lambda number, _: retrying(2, **keys) if number % 10 < tenths else UNSOLVED


def record(campaign, behaviour, seed=1):
    run = SetRun(campaign, behaviour, seed, workflow=partial(BaselineWorkflow, 30))
    assert run.result.exit_code == 0, run.result.caveats
    held = run.state.workflow.held()
    tasks = passed_tasks(run.result.trials, held)
    return Baseline(baseline="b", target=0.9, pins=run.result.pins, passed_tasks=tasks, conditions=held)


def night(campaign, baseline, behaviour, seed=2, **keys):
    return SetRun(
        campaign, behaviour, seed, workflow=gate_for(baseline, Path("b"), campaign, ()), **keys
    ).result


@pytest.mark.slow
def test_a_fall_with_no_fault_is_a_regression_and_sets_nothing_aside(tmp_path):
    campaign = set_campaign(tmp_path, 2000, profiles=errors(1))
    baseline = record(campaign, solving(6))
    assert all(int(task) % 10 < 6 for task in baseline.passed_tasks["agent"])
    assert [each.tasks.set_aside > 5 for each in baseline.conditions] == [True, True]
    assert night(campaign, baseline, solving(6)).exit_code == 0
    worse = night(campaign, baseline, solving(3))
    rate = worse.gate.conditions[0]
    assert (worse.exit_code, rate.outcome, worse.task_set.set_aside) == (1, "regressed", [])
    assert {int(each.task) % 10 for each in rate.broken_tasks} == {3, 4, 5}


@pytest.mark.slow
def test_new_tasks_that_are_fragile_raise_no_alarm(tmp_path):
    campaign = set_campaign(tmp_path, 2000, profiles=errors(1))
    baseline = record(campaign, solving(3))
    result = night(campaign, baseline, lambda number, _: retrying(2 if number % 10 < 3 else 0))
    assert [each.outcome for each in result.gate.conditions] == ["steady", "steady"]


@pytest.mark.slow
def test_a_rate_that_chance_keeps_far_under_the_target_is_guarded(tmp_path):
    campaign = set_campaign(tmp_path, 2000)
    baseline = record(campaign, unsure := solving(10, flake=0.4))
    assert baseline.conditions[0].successes < 25
    assert [night(campaign, baseline, unsure, seed).exit_code for seed in range(2, 6)] == [0] * 4
    assert night(campaign, baseline, solving(1, flake=0.4)).exit_code == 1


@pytest.mark.slow
def test_checks_that_have_gone_blind_on_a_guarded_task_are_no_pass(tmp_path):
    campaign = set_campaign(tmp_path, 3)
    result = night(campaign, record(campaign, solving(10)), solving(10), vacuous=[1])
    assert result.exit_code == 3
    assert "mutant_accepted" in {each.code for each in result.caveats}
