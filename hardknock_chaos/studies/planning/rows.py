"""The trials that each part of a campaign takes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.common.units import counted
from hardknock_chaos.results import Record
from hardknock_chaos.studies.coverage.placing import movable
from hardknock_chaos.studies.search.search import UNLIMITED, Search
from hardknock_chaos.studies.stats.e_process import EProcess

_PER_COMBINED_FAULT = 6
_MIN_PER_FIX, _MAX_PER_FIX = 12, 120
_RESERVED_PER_FIX = 40
_MAX_LEVELS_SIMULATED = 64  # A longer ladder costs few more trials, and seconds to work out.


def passes_to_meet(target: float, confidence: float) -> int:
    return EProcess(1, target, confidence).passes_to_hold(0)


@cache
def trials_for_a_step(levels: int, target: float, confidence: float) -> int:
    """A search's trials, run one at a time, if the first 60% of levels always pass and the rest fail."""
    search, trials = Search(levels, target, confidence), 0
    while ticket := search.ask(UNLIMITED):
        search.tell(ticket, "success" if ticket.about.level < 0.6 * levels else "failure")
        trials += 1
    return trials


class PlanRow(Record):
    """One part of a campaign: its `trials` if all goes well, and the most that it may take."""

    what: str
    conditions: int
    trials: int
    up_to: int
    note: str | None = None


def passes_per_condition(campaign: Campaign) -> int:
    return passes_to_meet(campaign.target, campaign.confidence)


def _subjects(campaign: Campaign) -> int:
    return len(campaign.agents) * len(campaign.tasks)


def _line_count(campaign: Campaign, profile: Profile) -> int:
    others = (len(ladder.levels) for name, ladder in profile.ladders.items() if name != profile.axis)
    return _subjects(campaign) * math.prod(max(1, count) for count in others)


def _rungs(profile: Profile) -> int:
    return max(1, len(profile.ladders[profile.axis].levels)) if profile.axis else 1


def _open_ended(campaign: Campaign, what: str, conditions: int, trials: int, note: str) -> PlanRow:
    up_to = max(trials, campaign.limits.trials)
    return PlanRow(what=what, conditions=conditions, trials=trials, up_to=up_to, note=note)


def controls_row(campaign: Campaign) -> PlanRow:
    trials = _subjects(campaign) * campaign.controls
    up_to, note = (2 * trials, "run again if most fail") if campaign.profiles and trials else (trials, None)
    return PlanRow(what="controls", conditions=_subjects(campaign), trials=trials, up_to=up_to, note=note)


def task_controls_rows(campaign: Campaign, others: Sequence[PlanRow]) -> Iterator[PlanRow]:
    """In a task set, the control of each task that a trial of the `others` is the first to draw."""
    if campaign.task_set and campaign.profiles:
        total, agents = len(campaign.task_set.rows), len(campaign.agents)
        draws = sum(row.trials for row in others) / agents
        new = round(total * (1 - 1 / total) ** campaign.controls * (1 - (1 - 1 / total) ** draws))
        yield PlanRow(
            what="tasks' controls",
            conditions=agents,
            trials=agents * new,
            up_to=max(agents * new, min(agents * total, campaign.limits.trials)),
            note="about; one for each task drawn, and more if some fail",
        )


def profile_row(campaign: Campaign, name: str, profile: Profile) -> PlanRow:
    lines, rungs = _line_count(campaign, profile), _rungs(profile)
    is_counted = all(ladder.levels for ladder in profile.ladders.values())
    per_step = "" if is_counted else "times the steps that the controls take"
    if profile.is_searched:
        each = trials_for_a_step(min(rungs, _MAX_LEVELS_SIMULATED), campaign.target, campaign.confidence)
        note = per_step or f"a search of {counted(rungs, 'level')}; noise adds trials"
        return _open_ended(campaign, name, lines, lines * each, note)
    trials = lines * rungs * (profile.repeats or campaign.repeats)
    if profile.counted_in_steps:
        note = per_step or "if it takes as many steps as last time"
        return _open_ended(campaign, name, lines * rungs, trials, note)
    hardest = profile.faults_at({key: each.levels[-1] for key, each in profile.ladders.items()})
    if movable(hardest, profile.expect == "stop"):
        return _open_ended(campaign, name, lines * rungs, trials, "more, to confirm it at later steps")
    return PlanRow(what=name, conditions=lines * rungs, trials=trials, up_to=trials)


def is_decided_by_search(profile: Profile) -> bool:
    """Whether the profile's `require` is settled by its search, and needs no trials of its own."""
    return profile.require is not None and profile.is_searched and profile.is_ordered


def requirement_rows(campaign: Campaign, profiles: Mapping[str, Profile]) -> Iterator[PlanRow]:
    def row(what: str, conditions: int, had: int) -> PlanRow:
        trials = conditions * max(0, passes_per_condition(campaign) - had)
        return _open_ended(campaign, f"{what}: require", conditions, trials, "failures add trials")

    if tasks := sum(task.require for task in campaign.tasks.values()):
        yield row("no faults", tasks * len(campaign.agents), campaign.controls)
    for name, profile in profiles.items():
        if profile.require is None:
            continue
        lines, top = _line_count(campaign, profile), profile.required_level
        if is_decided_by_search(profile):
            yield _open_ended(campaign, f"{name}: require", lines, 0, "none if the search decides it")
            continue
        if profile.axis and not profile.is_ordered:
            levels = profile.ladders[profile.axis].levels
            lines *= _rungs(profile) if isinstance(top, str) else levels.index(top) + 1
        yield row(name, lines, 0 if profile.is_searched else profile.repeats or campaign.repeats)


def _combine_rows(campaign: Campaign) -> Iterator[PlanRow]:
    for name, profile in campaign.profiles.items():
        if profile.combine:
            trials = _subjects(campaign) * _PER_COMBINED_FAULT * len(profile.faults)
            note = "about, for one failing set"
            yield _open_ended(campaign, f"{name}: combine", _subjects(campaign), trials, note)


def _reflex_conditions(campaign: Campaign) -> int:
    return _subjects(campaign) * len(campaign.profiles) * campaign.verify_reflexes


def _candidate_conditions(campaign: Campaign) -> int:
    """A candidate is tried with no fault, and under each profile."""
    return _subjects(campaign) * len(campaign.candidates) * (1 + len(campaign.profiles))


def combine_and_fix_rows(campaign: Campaign) -> Iterator[PlanRow]:
    yield from _combine_rows(campaign)
    if tested := _reflex_conditions(campaign):
        note = f"{_MIN_PER_FIX} or more for each reflex that failures suggest"
        yield _open_ended(campaign, "verify_reflexes", tested, tested * _MIN_PER_FIX, note)
    if tested := _candidate_conditions(campaign):
        least, most = tested * _MIN_PER_FIX, tested * _MAX_PER_FIX
        note = f"{_MIN_PER_FIX} to {_MAX_PER_FIX} for each fix and condition"
        yield PlanRow(what="candidates", conditions=tested, trials=least, up_to=most, note=note)


def trials_for_searches(campaign: Campaign, profiles: Mapping[str, Profile], left: int) -> int:
    """The searches' first budget, out of the trials `left` after controls and sweeps.

    They get at least half, but the trials that a `require` takes come first."""
    required = sum(row.trials for row in requirement_rows(campaign, profiles))
    fixes = _reflex_conditions(campaign) + _candidate_conditions(campaign)
    wanted = required + sum(row.trials for row in _combine_rows(campaign)) + _RESERVED_PER_FIX * fixes
    share = left - min(wanted, left // 2)
    if any(map(is_decided_by_search, profiles.values())):
        searches = (profile_row(campaign, name, each) for name, each in profiles.items() if each.is_searched)
        share = max(share, sum(row.trials for row in searches))
    return min(share, left - required if required <= left else left)
