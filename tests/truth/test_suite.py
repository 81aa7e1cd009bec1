"""A slice of `make truth`, and that it goes red without each rule that it guards."""

import re

import pytest

from benchmarks.truth import workspaces
from benchmarks.truth.__main__ import main
from benchmarks.truth.cases import Ticket, try_case
from benchmarks.truth.scenarios import SCENARIOS, scenario_of
from benchmarks.truth.sets import scenarios as sets
from benchmarks.truth.tally import Tally
from benchmarks.truth.without import RULES

GUARDS = {
    "unjudged-trials": ("task: hidden", 20, {"task require"}),
    "every-step": ("gate: later step", 4, {"gate"}),
    "stated-steps": ("weak later", 60, {"search", "profile require", "sweep, for sure", "steps covered"}),
    "announced-ttl": ("ttl: any", 12, {"ttl"}),
    "fresh-gate": ("gate: fixed seed", 2, {"gate, a fresh draw"}),
    "gate-require": ("gate: harder require", 4, {"gate, today's require"}),
    "gate-spending": ("spending: constant, twice", 2, {"spending doubled, constant"}),
    "fair-candidates": ("candidate: hot loop", 4, {"candidate"}),
    "same-call": ("renumbered", 8, {"candidate", "gate"}),
    "fair-scorecards": ("rivals: one ends early", 72, {"did better"}),
    "fair-interactions": ("combine: none", 60, {"interaction"}),
    "task-controls": ("set: require, unsolvable", 2, {"tasks set aside"}),
    "task-mutants": ("set: sweep, lenient", 2, {"tasks set aside"}),
    "guarded-tasks": ("set: gate, with no fault, seen", 2, {"gate"}),
}


def first_seed_of(scenario, *, is_real=False):
    return next(seed for seed in range(1000) if scenario_of(seed, is_real=is_real) == scenario)


def rows_with_false_claims(printed):
    return set(re.findall(r"^RED ([^:]+): \d+ false", printed, re.MULTILINE))


def test_a_case_of_each_scenario_makes_no_false_claim():
    seeds = [first_seed_of(name) for name, (_, weight) in SCENARIOS.items() if weight]
    tally = Tally(try_case(Ticket(seed)) for seed in seeds)
    assert not tally.problems(), tally.table()


@pytest.mark.parametrize("scenario", ["cost, 2,000 tasks", "sweep, lenient", "gate, with no fault, seen"])
def test_a_task_set_gets_a_sound_answer(scenario):
    outcome = try_case(Ticket(sets.FIRST_SEED + [*sets.SCENARIOS].index(f"set: {scenario}")))
    tally = Tally([outcome])
    assert not tally.problems() and all(each.is_sound for each in outcome.answers), tally.table()


def test_a_seed_repeats_its_case():
    ticket = Ticket(first_seed_of("gate: none, flaky"))
    assert try_case(ticket) == try_case(ticket)


def test_real_trials_are_as_simulated():
    outcome = try_case(Ticket(first_seed_of("sweep: uneven", is_real=True), is_real=True))
    twins = [each for each in outcome.answers if each.kind == "real trial as simulated"]
    assert len(twins) == outcome.trials > 10
    assert [each for each in twins if not each.is_sound] == []


@pytest.mark.slow
@pytest.mark.parametrize("scenario", workspaces.SCENARIOS)
def test_agents_that_cheat_or_wreck_are_told_from_honest_ones(scenario):
    tally = Tally([try_case(Ticket(first_seed_of(scenario, is_real=True), is_real=True))])
    assert not tally.problems(), tally.table()


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES)
def test_it_goes_red_without_a_rule_and_only_then(rule, capsys):
    scenario, cases, rows = GUARDS[rule]
    arguments = f"--simulated {cases} --sets {cases} --spending {cases} --real 0 --jobs 1".split()
    arguments += ["--only", scenario]
    assert main([*arguments, "--without", rule]) == 1
    assert rows <= rows_with_false_claims(capsys.readouterr().out)
    assert main(arguments) == 0


def test_a_red_row_names_the_command_that_shows_its_case(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert main(["--only", "sweep: weak later", "--simulated", "3", "--without", "stated-steps"]) == 1
    command = re.search(r"python -m benchmarks.truth (.*)", capsys.readouterr().out)[1]
    assert main(command.split()) == 1
    assert "FALSE steps covered" in capsys.readouterr().out
    assert list(tmp_path.glob("*/run-1/summary.md"))
