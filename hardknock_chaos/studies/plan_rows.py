"""The trials that each part of a campaign takes."""

import math
from collections.abc import Iterator

from hardknock_chaos.campaign.profiles import Profile
from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.results import Record
from hardknock_chaos.studies.requirements import is_unordered
from hardknock_chaos.studies.search.needs import passes_to_meet, trials_for_a_step
from hardknock_chaos.units import counted

_PER_COMBINED_FAULT = 6
_LEAST_PER_FIX, _MOST_PER_FIX = 12, 120
_MOST_LEVELS_SIMULATED = 64  # A longer ladder costs few more trials, and seconds to work out.


class PlanRow(Record):
    what: str
    conditions: int
    trials: int
    up_to: int
    note: str | None = None


def passes_per_condition(campaign: Campaign) -> int:
    return passes_to_meet(campaign.target, campaign.confidence)


def _subjects(campaign: Campaign) -> int:
    return len(campaign.agents) * len(campaign.tasks)


def line_count(campaign: Campaign, profile: Profile) -> int:
    others = (len(ladder.levels) for name, ladder in profile.ladders.items() if name != profile.axis)
    return _subjects(campaign) * math.prod(max(1, count) for count in others)


def _rungs(profile: Profile) -> int:
    return max(1, len(profile.ladders[profile.axis].levels)) if profile.axis else 1


def _open_ended(campaign: Campaign, what: str, conditions: int, trials: int, note: str) -> PlanRow:
    up_to = max(trials, campaign.limits.trials)
    return PlanRow(what=what, conditions=conditions, trials=trials, up_to=up_to, note=note)


def controls_row(campaign: Campaign) -> PlanRow:
    trials = _subjects(campaign) * campaign.controls
    if not (campaign.profiles and trials):
        return PlanRow(what="controls", conditions=_subjects(campaign), trials=trials, up_to=trials)
    note = "run again if most fail"
    return PlanRow(
        what="controls", conditions=_subjects(campaign), trials=trials, up_to=2 * trials, note=note
    )


def profile_row(campaign: Campaign, name: str, profile: Profile) -> PlanRow:
    lines, rungs = line_count(campaign, profile), _rungs(profile)
    is_counted = all(ladder.levels for ladder in profile.ladders.values())
    per_step = "" if is_counted else "times the steps that the controls take"
    if profile.is_searched:
        each = trials_for_a_step(min(rungs, _MOST_LEVELS_SIMULATED), campaign.target, campaign.confidence)
        note = per_step or f"a search of {counted(rungs, 'level')}; noise adds trials"
        return _open_ended(campaign, name, lines, lines * each, note)
    trials = lines * rungs * (profile.repeats or campaign.repeats)
    if profile.counted_in_steps:
        return _open_ended(
            campaign, name, lines * rungs, trials, per_step or "if it takes as many steps as last time"
        )
    return PlanRow(what=name, conditions=lines * rungs, trials=trials, up_to=trials)


def is_decided_by_search(profile: Profile) -> bool:
    """Its `require` is settled by the trials of its search, and needs none of its own."""
    is_ordered = profile.axis is not None and not is_unordered(profile.ladders[profile.axis])
    return profile.require is not None and profile.is_searched and is_ordered


def requirement_rows(campaign: Campaign, profiles: dict[str, Profile]) -> Iterator[PlanRow]:
    def row(what: str, conditions: int, had: int) -> PlanRow:
        trials = conditions * max(0, passes_per_condition(campaign) - had)
        return _open_ended(campaign, f"{what}: require", conditions, trials, "failures add trials")

    if tasks := sum(task.require for task in campaign.tasks.values()):
        yield row("no faults", tasks * len(campaign.agents), campaign.controls)
    for name, profile in profiles.items():
        if profile.require is None:
            continue
        lines, top = line_count(campaign, profile), profile.required_level
        if is_decided_by_search(profile):
            yield _open_ended(campaign, f"{name}: require", lines, 0, "none if the search decides it")
            continue
        if profile.axis and is_unordered(ladder := profile.ladders[profile.axis]):
            lines *= _rungs(profile) if isinstance(top, str) else ladder.levels.index(top) + 1
        yield row(name, lines, 0 if profile.is_searched else profile.repeats or campaign.repeats)


def combine_rows(campaign: Campaign) -> Iterator[PlanRow]:
    for name, profile in campaign.profiles.items():
        if profile.combine:
            trials = _subjects(campaign) * _PER_COMBINED_FAULT * len(profile.faults)
            yield _open_ended(
                campaign, f"{name}: combine", _subjects(campaign), trials, "about, for one failing set"
            )


def fix_rows(campaign: Campaign) -> Iterator[PlanRow]:
    conditions = _subjects(campaign) * max(1, len(campaign.profiles))
    note = f"{_LEAST_PER_FIX} to {_MOST_PER_FIX} for each fix and condition"
    fixes = {"verify_reflexes": int(campaign.verify_reflexes), "candidates": len(campaign.candidates)}
    for what, count in fixes.items():
        if tested := count * conditions:
            least, most = tested * _LEAST_PER_FIX, tested * _MOST_PER_FIX
            yield PlanRow(what=what, conditions=tested, trials=least, up_to=most, note=note)
