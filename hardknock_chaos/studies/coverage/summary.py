"""Which steps a claim covers, counted from the trials behind it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise

from hardknock_chaos.faults.base import Fault
from hardknock_chaos.history import Requested
from hardknock_chaos.results import Coverage
from hardknock_chaos.studies.coverage.placing import FaultStep, Rung, Site, fault_step
from hardknock_chaos.studies.coverage.steps import ObservedStep, StepMap, Trace, steps_for
from hardknock_chaos.studies.coverage.trials import StepCell, StepTrials
from hardknock_chaos.studies.series import Cell

_WORTH_A_CLAUSE = ("futile_retry", "retry_too_fast", "refresh_reused", "left_running")

_Call = tuple[str, int]
"""A step, whichever fault matches it: its kind of call, and how many of that kind were made by then."""


def coverage_of(
    trials: StepTrials,
    held: Sequence[Rung],
    broken: tuple[Rung, Site] | None = None,
    certifying: Collection[Cell] = (),
) -> Coverage | None:
    """The steps covered by the claim that the levels `held` hold, and that it ends at `broken`."""
    conditions = trials.conditions
    rung = held[-1] if held else broken[0] if broken else conditions.rungs[-1]
    faults = {index: fault for index, fault in enumerate(conditions.faults_at(rung)) if fault.service}
    chosen = list(dict.fromkeys(key for fault in faults.values() for key in fault.chosen_steps))
    if not trials.learn_steps():
        if trials.movable(rung):
            return Coverage(steps=0, struck=0, chosen=chosen, abandoned=_abandoned(trials, held[-1:]))
        return _without_steps(trials, held)
    # The steps that the faults match, and those that `until` leaves out.
    steps = {index: trials.maps[index].steps for index, fault in faults.items() if fault.counts_steps}
    calls = {
        (index, number): (step.kind, trials.maps[index].occurrence(number))
        for index, own in steps.items()
        for number, step in enumerate(own, 1)
    }
    if not (matched := {call: steps[index][number - 1] for (index, number), call in calls.items()}):
        return _without_steps(trials, held)
    if beyond := {
        call: step for call, step in _without_until(trials, faults.values()) if call not in matched
    }:
        chosen = list(dict.fromkeys([*chosen, "until"]))
    # Those of them that were struck, and those that were struck in a certifying trial.
    by_step = len({tuple(fault.at for fault in conditions.faults_at(each)) for each in held}) > 1
    cells = [cell for each in (held if by_step else [rung]) for cell in trials.passing_cells(each)]
    passed = {point for cell in cells for point in _passed_at(trials, rung, cell)}
    if broken and not held:
        site = broken[1]
        passed |= {fault_step(site)} if site else {(index, 1) for index in steps}
    on = {point: call for point, call in calls.items() if not faults[point[0]].is_off}
    struck = _fully_tried(on, passed) if on else set(matched)
    own = [cell for row in trials.cells.values() for cell in row.values()]
    certified = {point for cell in own if cell in certifying for point in _passed_at(trials, rung, cell)}

    hit = {kind for cell in own for kind in cell.kinds_hit}
    numbers = {number for (_, number), call in on.items() if call in struck}
    whole = trials.cells[rung].get(trials.everywhere(rung)) if trials.everywhere(rung) else None
    passes = [trial for cell in cells for trial in cell.trials if trial.succeeded and held]
    is_narrowed = any(fault.is_narrowed for fault in faults.values())
    name = _name_of([*matched.values(), *beyond.values()], trials.usual, is_narrowed)
    if all(fault.strikes_tool_calls for fault in faults.values()):
        name += " answered with a tool call"
    return Coverage(
        steps=len(matched | beyond),
        struck=len(struck),
        untested=list(dict.fromkeys(kind for kind, _ in matched | beyond if kind not in hit)),
        hit=sorted(hit),
        weakest=_weakest(trials, *broken) if broken else None,
        weakest_call=_call_at(trials, broken[1]) if broken else None,
        fails_together=bool(held and whole and whole.sure and not any(whole.sure)),
        renewed_in_time="ttl" in chosen and bool(passes) and not any(trial.max_streak for trial in passes),
        calls=name,
        only_step=numbers.pop() if len(numbers) == 1 else None,
        chosen=chosen,
        moved=not trials.needs_no_moving(rung),
        certified=len(_fully_tried(on, certified) & struck) if on else len(struck) if certifying else 0,
        least_trials=_least_trials(trials, rung, cells) if held else None,
        uncaught_errors=sum(bool(trial.crash) for trial in passes),
        script_went_on=sum(trial.script_went_on for trial in passes),
        abandoned=_abandoned(trials, held if by_step else held[-1:]),
        findings=[each for each in _WORTH_A_CLAUSE if any(each in trial.findings for trial in passes)],
        **(_others(trials, *broken) if broken else {}),
    )


def _abandoned(trials: StepTrials, held: Sequence[Rung]) -> list[str]:
    ran = (trial for rung in held for cell in trials.passing_cells(rung) for trial in cell.trials)
    calls = {call for trial in ran if trial.succeeded for call in trial.abandoned}
    return sorted(calls - {f"one call of {call}" for call in calls})


def _without_steps(trials: StepTrials, held: Sequence[Rung]) -> Coverage | None:
    abandoned = _abandoned(trials, held[-1:])
    return Coverage(steps=0, struck=0, stepless=True, abandoned=abandoned) if abandoned else None


def _without_until(trials: StepTrials, faults: Iterable[Fault]) -> Iterator[tuple[_Call, ObservedStep]]:
    """The steps that the faults with `until` would match without it."""
    for fault in (each for each in faults if each.until and each.counts_steps):
        known = StepMap([steps_for(trace, fault) for trace in trials.usual])
        yield from (((step.kind, known.occurrence(at)), step) for at, step in enumerate(known.steps, 1))


def _fully_tried(calls: dict[FaultStep, _Call], tried: Collection[FaultStep]) -> set[_Call]:
    """The calls at which every fault that matches them was tried."""
    return set(calls.values()) - {call for point, call in calls.items() if point not in tried}


def _passed_at(trials: StepTrials, rung: Rung, cell: StepCell) -> set[FaultStep]:
    """The steps that the cell's passes count for. A moved fault counts where it was aimed, not beyond."""
    aimed = {index: (first, last) for index, first, last in cell.request.placement}
    points: set[FaultStep] = set()
    for index in range(len(cell.faults)):
        own = sorted(number for at, number in cell.passed_at if at == index)
        first, last = aimed.get(index, (1, 1))
        is_at_one_step = index in trials.movable(rung) and first == last
        points.update((index, number) for number in (own[:1] if is_at_one_step else own))
    return points


def _weakest(trials: StepTrials, rung: Rung, site: Site) -> int | None:
    """The weakest step's number. None if the failing trials struck many steps, as an endless fault does."""
    if trials.movable(rung):
        return fault_step(site)[1] if site else 1
    starts = {
        fault.at if fault.is_bounded and fault.per == "trial" and not fault.after else None
        for fault in trials.conditions.faults_at(rung)
        if not fault.is_off
    }
    return starts.pop() if len(starts) == 1 else None


def _call_at(trials: StepTrials, site: Site) -> str | None:
    """The call made at this site. None if all the steps are of one kind, so that a number is enough."""
    steps = trials.maps[site[0][0]].steps if site else []
    return trials.step_at(site).call if len({step.call for step in steps}) > 1 else None


def _least_trials(trials: StepTrials, rung: Rung, cells: Sequence[StepCell]) -> int | None:
    passes: Counter[FaultStep] = Counter()
    for cell in cells:
        passes.update(dict.fromkeys(_passed_at(trials, rung, cell), len(cell.sure)))
    later = map(fault_step, trials.sites(rung)[1:])
    return min((passes[point] for point in later if point in passes), default=None)


def _others(trials: StepTrials, rung: Rung, weakest: Site) -> dict[str, object]:
    """The hardest level at which most of the other steps have held, if the weakest breaks there."""
    if len(trials.movable(rung)) != 1 or trials.varies(rung):
        return {}
    steps = trials.maps[trials.movable(rung)[0]].steps
    if any(step.request.digest == following.request.digest for step, following in pairwise(steps)):
        return {}  # an equal call passes for a retry, and may have taken the hits
    harder, counts = list(trials.conditions.no_easier_than(rung)), []
    while harder[1:] and not any(map(trials.holds, trials.cells[harder[-1]].values())):
        harder.pop()  # Nothing has held there, and trying a level means a look at every harder one.
    for each in harder:
        unsettled = set(trials.uncovered_sites(each))
        fine = [site for site in trials.sites(each) if site != weakest and site not in unsettled]
        first = ((trials.movable(each) or [0])[0], 1)
        hit_first = any(first in cell.passed_at for cell in trials.passing_cells(each))
        counts.append(sum(trials.is_struck(each, site) if site else hit_first for site in fine))
    count, position = max((count, position) for position, count in enumerate(counts))
    return {"others": count, "others_hold_to": harder[position]} if count else {}


def _name_of(steps: Sequence[ObservedStep], usual: Sequence[Trace], is_matched: bool) -> str:
    requests = [step.request for step in steps]
    services, calls = {each.service for each in requests}, {step.call for step in steps}
    if len(services) > 1:
        return "call"
    if all(each.method == "connection" for each in requests):
        return f"connection to {services.pop()}"
    if all(each.endpoint == "websocket" for each in requests):
        return "WebSocket connection"
    service, sorts = services.pop(), set(map(_sort_of, requests))
    sort = name = sorts.pop() if len(sorts) == 1 else "call"
    others = (step.request for trace in usual for step in trace if step.request.service != service)
    if sort == "call" or sort in map(_sort_of, others):
        name = f"{sort} to {service}"
    if not is_matched:
        return name
    return f"call of {calls.pop()}" if len(calls) == 1 and sort != "model call" else f"matching {name}"


def _sort_of(request: Requested) -> str:
    if request.model:
        return "model call"
    return "tool call" if request.tool and request.protocol != "program" else "call"
