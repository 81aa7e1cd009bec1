"""The sections that decide the exit code: the gate's conditions, and the requirements."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from hardknock_chaos.common.units import counted
from hardknock_chaos.reports.model import task_sets
from hardknock_chaos.reports.model.blocks import (
    Block,
    Paragraph,
    Rank,
    Section,
    Statement,
    Statements,
)
from hardknock_chaos.reports.wording import gate
from hardknock_chaos.reports.wording.phrases import gravity, tone_of
from hardknock_chaos.reports.wording.requirements import requirement_text
from hardknock_chaos.reports.wording.task_sets import tried
from hardknock_chaos.reports.wording.trials import what_and_why, who
from hardknock_chaos.results import Requirement, RunResult
from hardknock_chaos.results.gate import Screened

_ON_THE_FIRST_SCREEN = 3


def baseline(result: RunResult, explained: Collection[str]) -> Iterator[Section]:
    conditions = result.gate.conditions if result.gate else []
    remarkable = _conditions(result, list(filter(gate.is_remarkable, conditions)))
    # Where the agent fails with no fault, the other scenarios show nothing more.
    unprovoked = sum(gate.has_fallen(each) for each in conditions if each.condition.profile is None)
    titles = {"bad": "What got worse", "unknown": "What is undecided"}
    yield from _led_by_the_worst("baseline", "Scenario", remarkable, titles, explained, unprovoked)
    steady = _conditions(result, [each for each in conditions if not gate.is_remarkable(each)])
    yield _section("baseline", "Steady scenarios", "appendix", "Scenario", steady)


def requirements(result: RunResult, explained: Collection[str]) -> Iterator[Section]:
    items = sorted(
        (_requirement(result, each) for each in result.requirements), key=lambda it: gravity(it.outcome)
    )
    unmet, met = ([each for each in items if (each.outcome == "met") == is_met] for is_met in (False, True))
    titles = {"bad": "What was missed", "unknown": "What is undecided"}
    yield from _led_by_the_worst("requirements", "Requirement", unmet, titles, explained)
    is_the_answer = not (unmet or result.gate or met[_ON_THE_FIRST_SCREEN:])
    yield _section(
        "requirements", "Requirements met", "answer" if is_the_answer else "evidence", "Requirement", met
    )


def _led_by_the_worst(
    id: str,
    about: str,
    items: Sequence[Statement],
    titles: dict[str, str],
    explained: Collection[str],
    enough: int = 0,
) -> Iterator[Section]:
    """The first few on the first screen, under the title for their tone, and the rest among the evidence.
    `explained` are the trials of the problems that follow."""
    if not items:
        return
    tone = tone_of(items[0].outcome)
    count = min(enough or len(items), _ON_THE_FIRST_SCREEN, sum(tone_of(it.outcome) == tone for it in items))
    first, rest = [replace(it, is_explained=it.trial in explained) for it in items[:count]], items[count:]
    blocks: list[Block] = [Statements(about, first)]
    if alike := sum(tone_of(each.outcome) == tone for each in rest):
        blocks.append(Paragraph(f"And {counted(alike, f'more {about.lower()}')}, further down."))
    yield Section(id, titles.get(tone, "Worth a look"), "answer", blocks, decides=True)
    yield _section(id, f"More {about.lower()}s", "evidence", about, rest)


def _section(id: str, title: str, rank: Rank, about: str, items: Sequence[Statement]) -> Section:
    return Section(id, title, rank, [Statements(about, items)] if items else [], decides=True)


def _conditions(result: RunResult, conditions: Sequence[Screened]) -> list[Statement]:
    """The worst first: by outcome, then those with no fault, and then by the share of trials that passed."""

    def order(each: Screened) -> tuple[int, bool, float]:
        return gravity(each.outcome), each.condition.profile is not None, each.successes / (each.trials or 1)

    trials = {trial.id: trial for trial in result.trials}
    items = []
    for each in sorted(conditions, key=order):
        name = gate.condition_text(each.condition)
        text = "; ".join([gate.screened_text(each), *tried(each.tasks)])
        reason = what_and_why(trials[each.example]) if each.example in trials else ""
        if reason and each.spending and trials[each.example or ""].succeeded:
            reason = "one of those trials"
        tasks = task_sets.broken(each.broken_tasks, trials)
        items.append(Statement(each.outcome, name, "", text, each.example, reason, case=name, tasks=tasks))
    return items


def _requirement(result: RunResult, requirement: Requirement) -> Statement:
    key = (requirement.agent, requirement.task, requirement.profile)
    envelope = next((each for each in result.envelopes if (each.agent, each.task, each.profile) == key), None)
    profile, agent = requirement.profile or "no faults", who(result, requirement)
    trial = None if requirement.outcome == "met" else requirement.example
    text = requirement_text(requirement, envelope)
    shown = (each for each in result.trials if each.id == trial and not each.succeeded) if trial else ()
    why = next(map(what_and_why, shown), "")
    return Statement(requirement.outcome, profile, agent, text, trial, why, case=f"{agent}: {profile}")
