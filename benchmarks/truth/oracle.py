"""The exact success rate of a generated agent under given faults.

It imports nothing of the product, and runs no agent: it carries the chance of each state from attempt to
attempt. The tests hold it against simulated trials."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from benchmarks.truth.grammar import LENIENT, Agent, Fault, Step, kind_of

LATENCY_MS = 7
"""Of every simulated request. No sum of it and a wait lands on the end of a generated `duration`."""

Weights = Mapping[str, float]
"""By kind, how many of a set's tasks a claim is about. It is empty where there is no set."""


class _State(NamedTuple):
    budget: int | None
    hits: tuple[int, ...]
    """By fault."""
    ages: tuple[int | None, ...]
    """For a fault with a `duration`, the milliseconds since its first hit."""


def rate(agent: Agent, faults: Sequence[Fault] = (), weights: Weights | None = None) -> float:
    """With the faults just as they are, of which at most one loses replies. One with no `at` starts at the
    first step of its service."""
    if weights:
        return round(fmean([rate(agent.on(kind), faults) for kind in weights], weights.values()), 12)
    states = {_State(agent.budget, (0,) * len(faults), (None,) * len(faults)): 1.0}
    positions: defaultdict[str, int] = defaultdict(int)
    for step in agent.steps:
        positions[step.service] += 1
        due = [index for index, fault in enumerate(faults) if _is_due(fault, step, positions[step.service])]
        # A fault that answers in the service's place leaves no reply to lose.
        due.sort(key=lambda index: faults[index]["kind"] == "lost_reply")
        after: defaultdict[_State, float] = defaultdict(float)
        for state, chance in states.items():
            hits = tuple(
                0 if each.get("per") == "step" else n for each, n in zip(faults, state.hits, strict=True)
            )
            for end, share in _survivals(step, faults, due, state._replace(hits=hits)):
                after[end] += chance * share
        states = after
    return round(sum(states.values()) * (1 - agent.flake), 12)


def under_a_ttl(agent: Agent, ttl: float) -> Literal["never met", "fails", "in time", "recovers"]:
    """What becomes of an agent that has no other weakness, if its tokens live this long."""
    ages = [agent.pause * earlier for earlier in range(len(agent.steps))]
    if ages[-1] < ttl:
        return "never met"
    if agent.renews == "by_habit":
        return "fails" if any(ttl <= age < agent.habit for age in ages) else "in time"
    return "in time" if agent.renews == "in_time" else "recovers" if agent.renews == "on_401" else "fails"


def covers_every_step(faults: Sequence[Fault]) -> bool:
    """A claim about these faults is about each step in turn, since the user chose none."""
    are_bounded = all({"times", "duration"} & each.keys() and not _CHOICES & each.keys() for each in faults)
    return are_bounded and len({each["service"] for each in faults}) == 1


_CHOICES = {"at", "until", "after", "per"}


def rates_by_step(
    agent: Agent,
    faults: Sequence[Fault],
    weights: Weights | None = None,
    drawn: Collection[str] | None = None,
) -> list[float]:
    """With the faults at each matching step in turn. Where the user chose the steps, there is one rate.

    In a set, a step's rate is that of the tasks which have the step. If no kind that was `drawn` has it, no
    claim names the step, and the rate is that of all the tasks."""
    if not covers_every_step(faults):
        return [rate(agent, faults, weights)]

    def length(form: Agent) -> int:
        return sum(step.service == faults[0]["service"] for step in form.steps)

    def rate_at(at: int) -> float:
        having = {kind: weight for kind, weight in (weights or {}).items() if length(agent.on(kind)) >= at}
        is_named = drawn is None or not having.keys().isdisjoint(drawn)
        return rate(agent, [each | {"at": at} for each in faults], having if is_named else weights)

    longest = max(map(length, map(agent.on, weights) if weights else [agent]))
    return [rate_at(at) for at in range(1, longest + 1)]


def passing(agent: Agent, tasks: Weights, known: Mapping[str, bool] | None = None) -> Weights:
    """The tasks that pass with no fault, and whose check can fail. `known` says by id whether a task did in
    this run. Any other counts by its chance to."""
    weights = {kind: count * rate(agent.on(kind)) for kind, count in tasks.items()}
    for task, has_passed in (known or {}).items():
        weights[kind_of(task)] += has_passed - rate(agent.on(kind_of(task)))
    return {kind: weight for kind, weight in weights.items() if kind != LENIENT and weight > 1e-9}


def _is_due(fault: Fault, step: Step, position: int) -> bool:
    return fault["service"] == step.service and fault.get("at", 1) <= position <= (
        fault.get("until") or position
    )


def _survivals(
    step: Step, faults: Sequence[Fault], due: list[int], start: _State
) -> Iterator[tuple[_State, float]]:
    """The ways to get past a step with the work still good, and their chances."""
    retries = step.retries if start.budget is None else min(step.retries, start.budget)
    attempts = 1 + retries + (step.gives_up == "repeat")
    going = {(start, 0): 1.0}  # With how often the request has reached the service.
    for attempt in range(attempts):
        if not going:
            return
        failed: defaultdict[tuple[_State, int], float] = defaultdict(float)
        for (state, reached), chance in going.items():
            if 1 <= attempt <= retries:
                budget = None if state.budget is None else state.budget - 1
                state = _later(state._replace(budget=budget), round(step.wait * 1000))
            steady = 1 - step.shaky if attempt == 0 else 1
            for index in (each for each in due if _is_active(faults[each], each, state)):
                share = faults[index].get("probability", 1)
                arrivals = reached + (faults[index]["kind"] == "lost_reply")
                if share and not _duplicates(step, arrivals):
                    failed[_later(_hit(state, index, faults[index]), LATENCY_MS), arrivals] += (
                        chance * share * steady
                    )
                chance *= 1 - share
            if chance and not _duplicates(step, reached + 1):
                yield _later(state, LATENCY_MS), chance * (0.5 if attempt in step.dips else 1)
        going = failed
    if step.gives_up != "exit" and not step.needed:
        yield from ((state, chance) for (state, _), chance in going.items())


def _duplicates(step: Step, arrivals: int) -> bool:
    return step.writes and not step.keyed and arrivals > 1


def _is_active(fault: Fault, index: int, state: _State) -> bool:
    if fault.get("times") is not None and state.hits[index] >= fault["times"]:
        return False
    return state.ages[index] is None or state.ages[index] < fault["duration"] * 1000


def _hit(state: _State, index: int, fault: Fault) -> _State:
    hits, ages = list(state.hits), list(state.ages)
    if fault.get("times") is not None:
        hits[index] += 1
    if fault.get("duration") is not None and ages[index] is None:
        ages[index] = 0
    return _State(state.budget, tuple(hits), tuple(ages))


def _later(state: _State, ms: int) -> _State:
    return _State(state.budget, state.hits, tuple(None if age is None else age + ms for age in state.ages))
