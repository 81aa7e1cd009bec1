"""Running one case, and holding all that it claimed against the truth."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

from benchmarks.truth import (
    changes,
    comparisons,
    levels,
    lifetimes,
    limits,
    nights,
    replies,
    scenarios,
    spending,
    workspaces,
)
from benchmarks.truth.answers import Answer
from benchmarks.truth.grammar import Case
from benchmarks.truth.masking import of_masking
from benchmarks.truth.real import Real
from benchmarks.truth.runner import Ran, Runner
from benchmarks.truth.scans import run as scans
from benchmarks.truth.scans.oracle import agent_of
from benchmarks.truth.sets import claims as set_claims
from benchmarks.truth.sets import scenarios as sets
from benchmarks.truth.simulation import Simulation
from benchmarks.truth.without import taken_out
from hardknock_chaos.results import RunResult

_NIGHTS = 2


@dataclass(frozen=True)
class Ticket:
    """All that decides a case."""

    seed: int
    is_real: bool = False
    without: str | None = None
    is_scan: bool = False
    """Scans have seeds of their own."""

    @property
    def scenario(self) -> str:
        return (
            scans.SCENARIO if self.is_scan else self.generators.scenario_of(self.seed, is_real=self.is_real)
        )

    @property
    def generators(self) -> ModuleType:
        if self.seed >= changes.FIRST_SEED:
            return changes
        if self.seed >= spending.FIRST_SEED:
            return spending
        return sets if self.seed >= sets.FIRST_SEED else scenarios

    @property
    def command(self) -> str:
        option = "--scan-case" if self.is_scan else "--real-case" if self.is_real else "--case"
        words = ["python -m benchmarks.truth", option, str(self.seed)]
        return " ".join([*words, "--without", self.without] if self.without else words)


@dataclass(frozen=True)
class Cost:
    trials: int
    goal: int
    is_certified: bool

    @property
    def meets_its_goal(self) -> bool:
        return self.is_certified and self.trials <= self.goal


@dataclass(frozen=True)
class Outcome:
    ticket: Ticket
    answers: list[Answer]
    trials: int
    cost: Cost | None


def try_case(ticket: Ticket) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="hardknock-truth-") as folder:
        return try_case_in(Path(folder), ticket)[0]


def try_case_in(folder: Path, ticket: Ticket) -> tuple[Outcome, list[RunResult]]:
    if ticket.is_scan:
        result, answers = scans.try_scan(agent_of(ticket.seed), folder)
        return Outcome(ticket, answers, len(result.trials), None), [result]
    if ticket.scenario in workspaces.SCENARIOS:
        results, of_each = zip(*workspaces.try_contests(ticket.scenario, folder), strict=True)
        trials = sum(len(each.trials) for each in results)
        return Outcome(ticket, [answer for each in of_each for answer in each], trials, None), list(results)
    if ticket.scenario == replies.SCENARIO:
        result, answers = replies.try_replies(folder)
        return Outcome(ticket, answers, len(result.trials), None), [result]
    if ticket.scenario == limits.SCENARIO:
        results, answered = zip(*limits.try_twins(folder), strict=True)
        return Outcome(ticket, list(answered), sum(len(each.trials) for each in results), None), list(results)
    case = ticket.generators.case_of(ticket.seed, is_real=ticket.is_real)
    if ticket.generators is changes:
        ran = Simulation(folder, ticket.seed).compare(
            case.setup, is_replayed=changes.is_replayed(ticket.scenario)
        )
        return Outcome(ticket, [changes.of_change(ticket.scenario, ran)], len(ran.result.trials), None), [
            ran.result
        ]
    runner = Real(folder) if ticket.is_real else Simulation(folder, ticket.seed)
    try:
        with taken_out(ticket.without):
            runs = _nights(case, runner) if case.tonight else [runner.run(case.setup)]
            answers = list(_of_nights(case, runs) if case.tonight else _of_run(runs[0]))
            if case.is_masked:
                answers.append(of_masking(runs[0], folder, ticket.seed))
    except Exception as error:
        error.add_note(f"In the case {ticket.scenario}: {ticket.command}")
        raise
    if set_claims.may_be_refused(case.setup):
        answers = [replace(each, is_whole=None) for each in answers]
    if isinstance(runner, Real):
        answers += runner.agreements
    cost = _cost(runs[0], case.most_trials) if case.most_trials else None
    return Outcome(ticket, answers, runner.trials, cost), [each.result for each in runs]


def _nights(case: Case, runner: Runner) -> list[Ran]:
    assert case.tonight
    runner.record(case.setup)
    if not runner.baseline.exists():
        return []
    return [runner.run(case.tonight, against_baseline=True) for _ in range(_NIGHTS)]


def _of_nights(case: Case, runs: list[Ran]) -> Iterator[Answer]:
    if not runs:
        yield Answer("gate", is_made=False, is_whole=None if case.setup.agent.flake else False)
        return
    for ran in runs:
        if case.setup.tasks:
            yield set_claims.of_night(case.setup, ran)
        elif case.setup.agent.spends:
            yield from spending.of_night(case.setup, ran)
        else:
            yield from nights.of_night(case.setup, ran)
        yield from levels.of_requirements(ran)
    yield nights.of_draws(runs)


def _of_run(ran: Ran) -> Iterator[Answer]:
    setup = ran.setup
    yield from levels.of_requirements(ran)
    if setup.tasks:
        yield from set_claims.of_tasks(ran)
    if setup.agent.renews:
        yield lifetimes.of_ttl(ran)
    elif setup.profile:
        yield from levels.of_profile(ran)
    if len(setup.agents) > 1:
        yield from comparisons.of_scorecards(ran)
    if setup.profile and setup.profile.combine:
        yield comparisons.of_interactions(ran)
    if setup.candidate:
        yield comparisons.of_candidate(ran)
    if setup.keys.get("verify_reflexes"):
        yield comparisons.of_reflexes(ran)


def _cost(ran: Ran, goal: int) -> Cost:
    """How often the agent was started, the controls included."""
    trials = sum(each.purpose != "mutant" for each in ran.result.trials)
    (envelope,) = ran.result.envelopes
    is_whole = levels.Ladder(ran, envelope.agent).is_fully_covered(envelope.coverage)
    return Cost(trials, goal, envelope.certified and is_whole)
