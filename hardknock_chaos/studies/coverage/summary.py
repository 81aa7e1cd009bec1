"""Which steps a claim covers, counted from the trials behind it."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from hardknock_chaos.faults.base import Fault
from hardknock_chaos.history import Requested
from hardknock_chaos.results import Coverage
from hardknock_chaos.studies.coverage.placing import Rung, Site, step_of
from hardknock_chaos.studies.coverage.steps import ObservedStep, StepMap, Walk
from hardknock_chaos.studies.coverage.trials import StepCell, StepTrials
from hardknock_chaos.studies.series import Cell

_WORTH_A_CLAUSE = ("futile_retry", "retry_too_fast")

_Place = tuple[str, int]
"""A kind of call, and how many of that kind the agent has made by then."""


def coverage_of(
    trials: StepTrials,
    held: Sequence[Rung],
    broken: tuple[Rung, Site] | None = None,
    certifying: Collection[Cell] = (),
) -> Coverage | None:
    """`held` are the levels that are claimed to hold, and `broken` is where the claim ends."""
    of = trials.of
    rung = held[-1] if held else broken[0] if broken else of.rungs[-1]
    faults = {index: fault for index, fault in enumerate(of.faults_at(rung)) if fault.service}
    chosen = list(dict.fromkeys(key for fault in faults.values() for key in fault.chosen_steps))
    if not trials.learn_steps():
        if trials.movable(rung):
            return Coverage(steps=0, struck=0, chosen=chosen, abandoned=_abandoned(trials, held[-1:]))
        return _without_steps(trials, held)
    steps = {index: trials.maps[index].steps for index, fault in faults.items() if fault.counts_steps}
    places = {
        (index, number): (step.kind, trials.maps[index].occurrence(number))
        for index, own in steps.items()
        for number, step in enumerate(own, 1)
    }
    if not (everywhere := {place: steps[index][number - 1] for (index, number), place in places.items()}):
        return _without_steps(trials, held)
    beyond = {
        place: step
        for fault in faults.values()
        if fault.until and fault.counts_steps
        for place, step in _without_until(trials, fault).items()
        if place not in everywhere
    }
    if beyond:
        chosen = list(dict.fromkeys([*chosen, "until"]))
    by_step = len({tuple(fault.at for fault in of.faults_at(each)) for each in held}) > 1
    cells = [cell for each in (held if by_step else [rung]) for cell in trials.vouching(each)]
    passed = {point for cell in cells for point in _passed_at(trials, rung, cell)}
    if broken and not held:
        passed |= {(index, step_of(broken[1])) for index in _faults_at(broken[1], steps)}
    on = {point: place for point, place in places.items() if not faults[point[0]].is_off}
    struck = _places(on, passed) if on else set(everywhere)
    own = [cell for row in trials.cells.values() for cell in row.values()]
    certified = {point for cell in own if cell in certifying for point in _passed_at(trials, rung, cell)}
    hit = {kind for cell in own for kind in cell.kinds_hit}
    numbers = {number for (_, number), place in on.items() if place in struck}
    whole = trials.cells[rung].get(trials.everywhere(rung)) if trials.everywhere(rung) else None
    passes = [trial for cell in cells for trial in cell.trials if trial.succeeded and held]
    kinds = dict.fromkeys(kind for kind, _ in (*everywhere, *beyond))
    is_narrowed = any(fault.is_narrowed for fault in faults.values())
    return Coverage(
        steps=len(everywhere) + len(beyond),
        struck=len(struck),
        untested=[kind for kind in kinds if kind not in hit],
        weakest=_weakest(trials, *broken) if broken else None,
        weakest_call=_call_at(trials, broken[1]) if broken else None,
        fails_together=bool(held and whole and whole.sure and not any(whole.sure)),
        calls=_name_of([*everywhere.values(), *beyond.values()], trials.usual, is_narrowed),
        only_step=numbers.pop() if len(numbers) == 1 else None,
        chosen=chosen,
        moved=not trials.is_plain(rung),
        certified=len(_places(on, certified) & struck) if on else len(struck) if certifying else 0,
        least_trials=_least_trials(trials, rung, cells) if held else None,
        uncaught_errors=sum(bool(trial.crash) for trial in passes),
        abandoned=_abandoned(trials, held if by_step else held[-1:]),
        findings=[each for each in _WORTH_A_CLAUSE if any(each in trial.findings for trial in passes)],
        **(_others(trials, *broken) if broken else {}),
    )


def _abandoned(trials: StepTrials, held: Sequence[Rung]) -> list[str]:
    ran = (trial for rung in held for cell in trials.vouching(rung) for trial in cell.trials)
    calls = {call for trial in ran if trial.succeeded for call in trial.abandoned}
    return sorted(calls - {f"one call of {call}" for call in calls})


def _without_steps(trials: StepTrials, held: Sequence[Rung]) -> Coverage | None:
    abandoned = _abandoned(trials, held[-1:])
    return Coverage(steps=0, struck=0, stepless=True, abandoned=abandoned) if abandoned else None


def _without_until(trials: StepTrials, fault: Fault) -> dict[_Place, ObservedStep]:
    """The steps that it would match, were it not to end early."""
    known = StepMap([[step for step in walk if fault.is_a_step(step.request)] for walk in trials.usual])
    return {(step.kind, known.occurrence(number)): step for number, step in enumerate(known.steps, 1)}


def _faults_at(site: Site, faults: Collection[int]) -> Collection[int]:
    return [site[0][0]] if site else faults


def _places(places: dict[tuple[int, int], _Place], points: Collection[tuple[int, int]]) -> set[_Place]:
    """Those at which every fault that matches them was tried."""
    return set(places.values()) - {place for point, place in places.items() if point not in points}


def _passed_at(trials: StepTrials, rung: Rung, cell: StepCell) -> set[tuple[int, int]]:
    """A fault that is moved from step to step counts only where it was aimed, and not where it ran on."""
    aimed = {index: (first, last) for index, first, last in cell.request.placement}
    points: set[tuple[int, int]] = set()
    for index in range(len(cell.faults)):
        own = sorted(number for at, number in cell.passed_at if at == index)
        first, last = aimed.get(index, (1, 1))
        is_at_one_step = index in trials.movable(rung) and first == last
        points.update((index, number) for number in (own[:1] if is_at_one_step else own))
    return points


def _weakest(trials: StepTrials, rung: Rung, site: Site) -> int | None:
    """None where the failing trials struck many steps, as a fault with no end does."""
    if trials.movable(rung):
        return step_of(site)
    starts = {
        fault.at if fault.is_bounded and fault.per == "trial" and not fault.after else None
        for fault in trials.of.faults_at(rung)
        if not fault.is_off
    }
    return starts.pop() if len(starts) == 1 else None


def _call_at(trials: StepTrials, site: Site) -> str | None:
    """None if all the steps are of one kind, so that its number says all."""
    steps = trials.maps[site[0][0]].steps if site else []
    return steps[step_of(site) - 1].call if len({step.call for step in steps}) > 1 else None


def _least_trials(trials: StepTrials, rung: Rung, cells: Sequence[StepCell]) -> int | None:
    passes: dict[tuple[int, int], int] = {}
    for cell in cells:
        for point in _passed_at(trials, rung, cell):
            passes[point] = passes.get(point, 0) + len(cell.sure)
    later = [passes[site[0][:2]] for site in trials.sites(rung)[1:] if site[0][:2] in passes]
    return min(later, default=None)


def _others(trials: StepTrials, rung: Rung, weakest: Site) -> dict[str, object]:
    """The hardest level at which most of the other steps have held, if the weakest breaks there."""
    if len(trials.movable(rung)) != 1 or trials.varies(rung):
        return {}
    steps = trials.maps[trials.movable(rung)[0]].steps
    if any(step.request.digest == following.request.digest for step, following in pairwise(steps)):
        return {}  # an equal call passes for a retry, and may have taken the hits
    rungs = trials.of.rungs
    harder = rungs[rungs.index(rung) :] if trials.of.is_ordered else [rung]
    counts = []
    for each in harder:
        unsettled = set(trials.open_sites(each))
        fine = [site for site in trials.sites(each) if site != weakest and site not in unsettled]
        first = ((trials.movable(each) or [0])[0], 1)
        hit_first = any(first in cell.passed_at for cell in trials.vouching(each))
        counts.append(sum(trials.is_struck(each, site) if site else hit_first for site in fine))
    count, position = max((count, position) for position, count in enumerate(counts))
    return {"others": count, "others_hold_to": harder[position]} if count else {}


def _name_of(steps: Sequence[ObservedStep], usual: Sequence[Walk], is_matched: bool) -> str:
    requests = [step.request for step in steps]
    services, calls = {each.service for each in requests}, {step.call for step in steps}
    if len(services) > 1:
        return "call"
    if all(each.method == "connection" for each in requests):
        return f"connection to {services.pop()}"
    service, sorts = services.pop(), set(map(_sort_of, requests))
    sort = name = sorts.pop() if len(sorts) == 1 else "call"
    others = (step.request for walk in usual for step in walk if step.request.service != service)
    if sort == "call" or sort in map(_sort_of, others):
        name = f"{sort} to {service}"
    if not is_matched:
        return name
    return f"call of {calls.pop()}" if len(calls) == 1 and sort != "model call" else f"matching {name}"


def _sort_of(request: Requested) -> str:
    if request.model:
        return "model call"
    return "tool call" if request.tool and request.protocol != "program" else "call"
