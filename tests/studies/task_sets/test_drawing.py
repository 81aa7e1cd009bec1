"""What a run claims of a task set, and what that costs."""

from collections import Counter

import pytest

from hardknock_chaos.campaign.overrides import with_tasks
from hardknock_chaos.errors import UsageError
from tests.studies.task_sets.simulation import (
    HANGS_THE_CHECK,
    UNSOLVED,
    SetRun,
    errors,
    retrying,
    set_campaign,
)

LADDER = {"search": [1, 2, 3, 4, 5, 6, 7, 8]}


def a_tenth_unsolved(number, request):
    return retrying(2) if number % 10 else UNSOLVED


def codes(result):
    return {each.code for each in result.caveats}


@pytest.mark.parametrize("seed", [1, *(pytest.param(each, marks=pytest.mark.slow) for each in range(2, 5))])
def test_a_certified_envelope_of_2000_tasks_takes_at_most_120_starts(tmp_path, seed):
    run = SetRun(set_campaign(tmp_path, 2000, profiles=errors(LADDER)), a_tenth_unsolved, seed)
    (envelope,) = run.result.envelopes
    assert (envelope.holds_up_to, envelope.breaks_at, envelope.certified) == (2, 3, True)
    assert run.starts <= 120
    assert (envelope.task, envelope.tasks.total, run.result.exit_code) == ("*", 2000, 0)
    aside = {each.task for each in run.result.task_set.set_aside}
    assert aside == {each.task for each in run.result.trials if int(each.task) % 10 == 0}
    assert envelope.tasks.set_aside == len(aside)
    (controls,), (card,) = run.result.controls, run.result.scorecards
    assert controls.fail == card.judged - card.accepted == len(aside)
    assert envelope.tasks.tried == len(aside | {each.task for each in run.result.trials if each.profile})


def test_each_task_of_a_small_set_is_screened_once_by_trials_that_draw_it_at_once(tmp_path):
    campaign = set_campaign(
        tmp_path, 3, profiles=errors(1), controls=1, repeats=12, limits={"concurrency": 8}
    )
    run = SetRun(campaign, lambda number, request: retrying(2))
    first = Counter((each.task, each.purpose) for each in run.result.trials if not each.profile)
    assert sorted(first.values()) == [1, 1, 1, 1, 1, 2]  # One task gets the test for shared state.
    assert run.result.envelopes[0].tasks.model_dump() == {
        "total": 3,
        "tried": 3,
        "set_aside": 0,
        "unchecked": 0,
    }


@pytest.mark.parametrize(
    ("behaviour", "vacuous", "why"),
    [(UNSOLVED, (), "control_failed"), (retrying(2), range(500), "accepts_nothing_done")],
)
def test_a_set_with_no_task_of_use_ends_soon(tmp_path, behaviour, vacuous, why):
    campaign = set_campaign(tmp_path, 500, profiles=errors(LADDER))
    result = SetRun(campaign, lambda *_: behaviour, vacuous=vacuous).result
    assert len(result.trials) <= 20
    assert (result.exit_code, result.envelopes) == (3, [])
    assert "most_tasks_set_aside" in codes(result)
    assert {each.why for each in result.task_set.set_aside} == {why}


def test_the_rate_with_no_fault_counts_the_tasks_that_fail(tmp_path):
    campaign = set_campaign(tmp_path, 500, task={"require": True})
    result = SetRun(campaign, lambda number, _: UNSOLVED if number % 2 else retrying(2)).result
    assert (result.requirements[0].outcome, result.exit_code) == ("missed", 1)
    assert result.requirements[0].tasks.set_aside == 0


@pytest.mark.slow
def test_a_task_whose_control_is_not_judged_stays_in_and_proves_no_break(tmp_path):
    def behaviour(number, request):
        return retrying(2) if number % 5 > 1 else UNSOLVED if request.profile else HANGS_THE_CHECK

    campaign = set_campaign(tmp_path, 500, profiles=errors(1), repeats=20)
    result = SetRun(campaign, behaviour).result
    assert (result.envelopes[0].points[0].outcome, result.exit_code) == ("unknown", 3)
    assert not result.task_set.set_aside
    assert "task_controls_unjudged" in codes(result)


def test_a_require_is_not_met_on_the_few_tasks_that_are_left(tmp_path):
    campaign = set_campaign(tmp_path, 10, profiles=errors(1, require="all"))
    result = SetRun(campaign, lambda *_: retrying(2), vacuous=range(7)).result
    assert (result.requirements[0].outcome, result.requirements[0].failures) == ("undecided", 0)
    assert (result.exit_code, "most_tasks_set_aside" in codes(result)) == (3, True)


def test_a_set_whose_trials_share_state_is_stopped(tmp_path):
    done = set()

    def behaviour(number, request):
        done.update([] if request.mutant else [number])
        return retrying(2)

    result = SetRun(set_campaign(tmp_path, 500, profiles=errors(1)), behaviour, vacuous=done).result
    assert (result.exit_code, result.envelopes, codes(result)) == (3, [], {"mutant_accepted"})


@pytest.mark.slow
def test_a_protected_task_is_never_set_aside(tmp_path):
    campaign = set_campaign(tmp_path, 10, profiles=errors(1), repeats=30)
    result = SetRun(campaign, a_tenth_unsolved, protects=["0"]).result
    assert not result.task_set.set_aside
    assert [each.task for each in result.envelopes[0].broken_tasks] == ["0"]


@pytest.mark.slow
def test_one_fragile_task_is_named_although_the_level_holds(tmp_path):
    campaign = set_campaign(tmp_path, 12, profiles=errors({"sweep": [1]}), repeats=30)
    (envelope,) = SetRun(campaign, lambda number, _: retrying(0 if number == 7 else 2)).result.envelopes
    assert envelope.holds_up_to == 1
    assert [(each.task, each.level) for each in envelope.broken_tasks] == [("7", 1)]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
def test_a_weak_step_that_only_long_tasks_take_is_found_on_those(tmp_path, seed):
    campaign = set_campaign(tmp_path, 500, profiles=errors({"sweep": [1, 2]}), repeats=5)
    result = SetRun(
        campaign, lambda number, _: retrying(2, 2, 2, 1) if number % 2 else retrying(2), seed
    ).result
    (envelope,) = result.envelopes
    assert (envelope.holds_up_to, envelope.breaks_at, envelope.coverage.weakest) == (1, 2, 4)
    assert not [each for each in result.trials if each.cause == "not_exercised"]


@pytest.mark.slow
def test_a_candidate_that_harms_only_tasks_that_are_set_aside_is_not_supported(tmp_path):
    def behaviour(number, request):
        if number % 3:
            return retrying(2 if request.treatment else 0, wait=2)
        is_screening = request.purpose == "control"  # It fails by bad luck, and the task is set aside.
        return UNSOLVED if request.treatment or is_screening else retrying(2)

    campaign = set_campaign(tmp_path, 500, profiles=errors(1), candidates={"fix": {"env": {"A": "b"}}})
    result = SetRun(campaign, behaviour).result
    (candidate,) = result.candidates
    assert (candidate.status, candidate.comparisons[0].outcome) == ("contradicted", "harms")
    tasks = {each.id: each.task for each in result.trials}
    pairs = [pair for each in candidate.comparisons for pair in each.pairs if pair.untreated]
    assert {tasks[pair.treated] == tasks[pair.untreated] for pair in pairs} == {True}


@pytest.mark.slow
def test_screenings_count_toward_the_limit_and_a_resumed_run_repeats_none(tmp_path):
    profiles = errors({"sweep": [1, 2, 3]})
    cut = SetRun(set_campaign(tmp_path, 500, profiles=profiles, limits={"trials": 12}), a_tenth_unsolved)
    assert (cut.result.status, cut.starts <= 12) == ("stopped", True)
    campaign = set_campaign(tmp_path, 500, profiles=profiles)
    rest, whole = SetRun(campaign, a_tenth_unsolved, resumes=cut), SetRun(campaign, a_tenth_unsolved)
    assert cut.starts + rest.starts == whole.starts
    assert rest.result.task_set.agents == whole.result.task_set.agents
    assert rest.result.envelopes[0].tasks == whole.result.envelopes[0].tasks


def test_only_picked_tasks_are_drawn(tmp_path):
    campaign = set_campaign(tmp_path, 500, profiles=errors(1))
    result = SetRun(with_tasks(campaign, ["41", "7", "41"]), a_tenth_unsolved).result
    assert {each.task for each in result.trials} <= {"7", "41"}
    assert (result.picked_tasks, result.envelopes[0].tasks.total) == (["7", "41"], 2)
    with pytest.raises(UsageError, match="no task '411x'") as refusal:
        with_tasks(campaign, ["411x"])
    assert "'411'" in refusal.value.fix


@pytest.mark.slow
def test_a_claim_about_a_service_that_few_tasks_call_rests_on_fresh_draws(tmp_path):
    def behaviour(number, _):
        return retrying(2) if number % 40 == 0 else retrying()

    campaign = set_campaign(tmp_path, 20_000, profiles=errors(1), repeats=4, limits={"trials": 900})
    struck = [each.task for each in SetRun(campaign, behaviour, seed=5).result.trials if each.profile]
    assert len(set(struck)) == len(struck) == 4


def test_a_few_unlucky_draws_do_not_end_a_run_on_a_set_that_is_mostly_solved(tmp_path):
    campaign = set_campaign(tmp_path, 500, profiles=errors(1))
    results = [
        SetRun(campaign, lambda number, _: retrying(2) if number % 5 < 3 else UNSOLVED, seed).result
        for seed in range(8)
    ]
    counts = [each.task_set.agents["agent"] for each in results]
    assert any(2 * each.set_aside > each.tried for each in counts)
    assert [each.exit_code for each in results] == [0] * 8
