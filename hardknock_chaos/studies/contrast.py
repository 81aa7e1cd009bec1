"""What changed between two runs, and which changes are more than chance."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from hardknock_chaos.pins import pin_changes
from hardknock_chaos.results import Basis, Envelope, Level, Levels, Record, Requirement, RunResult
from hardknock_chaos.results.gate import PinChange
from hardknock_chaos.studies.statistics import fisher, holm

Change = Literal["worse", "better", "not_shown", "untested"]
_PROFILE_PIN = "settings.profiles."


class _Place(NamedTuple):
    agent: str
    task: str
    profile: str | None
    levels: tuple[tuple[str, Level], ...]


class Tally(Record):
    successes: int
    trials: int
    basis: Basis
    fixed_size: bool


class ConditionChange(Record):
    agent: str
    task: str
    profile: str | None
    levels: Levels
    before: Tally
    after: Tally
    change: Change
    p_value: float | None = None
    """Corrected for the number of conditions that were tested."""
    why_untested: str | None = None


class EnvelopeChange(Record):
    before: Envelope
    after: Envelope
    change: Change


class RequirementChange(Record):
    before: Requirement | None
    after: Requirement | None


class Contrast(Record):
    before: str
    after: str
    changed_pins: list[PinChange]
    requirements: list[RequirementChange]
    envelopes: list[EnvelopeChange]
    conditions: list[ConditionChange]
    only_before: int
    only_after: int
    """Conditions with judged trials in just one of the runs."""


def contrast(before: RunResult, after: RunResult) -> Contrast:
    pins = pin_changes(before.pins, after.pins)
    edited = {each.pin.removeprefix(_PROFILE_PIN) for each in pins if each.pin.startswith(_PROFILE_PIN)}
    old, new = ({at: each for at, each in _tallies(run) if each.trials} for run in (before, after))
    shared = [_condition(at, old[at], new[at], at.profile in edited) for at in old if at in new]
    conditions = _called(shared, 1 - max(before.confidence, after.confidence))
    return Contrast(
        before=before.run,
        after=after.run,
        changed_pins=pins,
        requirements=list(_requirements(before, after)),
        envelopes=list(_envelopes(before, after, conditions, edited)),
        conditions=conditions,
        only_before=len(old) - len(shared),
        only_after=len(new) - len(shared),
    )


def _place(agent: str, task: str, profile: str | None, levels: Levels) -> _Place:
    return _Place(agent, task, profile, tuple(sorted(levels.items())))


def _tallies(run: RunResult) -> Iterator[tuple[_Place, Tally]]:
    """From the run's own counts where it has them, since those outlive pruning."""
    gated = defaultdict(list)
    for trial in run.trials:
        if trial.purpose == "gate" and trial.judged:
            gated[_place(trial.agent, trial.task, trial.profile, trial.levels)].append(trial)
    for at, trials in gated.items():
        passed = sum(trial.succeeded for trial in trials)
        yield at, Tally(successes=passed, trials=len(trials), basis=trials[0].basis, fixed_size=False)
    for card in run.scorecards:
        if not card.with_faults and (at := _place(card.agent, card.task, None, {})) not in gated:
            fixed = card.fixed_size
            yield at, Tally(successes=card.accepted, trials=card.judged, basis=card.basis, fixed_size=fixed)
    required = {(each.agent, each.task, each.profile) for each in run.requirements}
    planned = Counter(
        _place(trial.agent, trial.task, trial.profile, trial.levels)
        for trial in run.trials
        if trial.purpose == "probe" and trial.judged and not trial.adaptive
    )
    for each in run.envelopes:
        for point in each.points:
            level = {} if each.axis is None or point.level is None else {each.axis: point.level}
            at = _place(each.agent, each.task, each.profile, each.fixed | level)
            # A `require` adds trials to a level until it can stop.
            may_have_grown = at[:3] in required and planned[at] != point.judged
            fixed = each.method == "sweep" and run.status == "complete" and not may_have_grown
            yield (
                at,
                Tally(successes=point.successes, trials=point.judged, basis=each.basis, fixed_size=fixed),
            )


def _condition(at: _Place, old: Tally, new: Tally, is_edited: bool) -> ConditionChange:
    why = p_value = None
    if old.basis != new.basis:
        why = f"a {old.basis} model, then a {new.basis} one"
    elif is_edited:
        why = "the profile was edited"
    elif not (old.fixed_size and new.fixed_size):
        why = "the number of trials was not fixed in advance"
    else:
        counts = (old.successes, old.trials), (new.successes, new.trials)
        p_value = min(1.0, 2 * fisher(*counts[0], *counts[1]), 2 * fisher(*counts[1], *counts[0]))
    return ConditionChange(
        agent=at.agent,
        task=at.task,
        profile=at.profile,
        levels=dict(at.levels),
        before=old,
        after=new,
        change="untested" if why else "not_shown",
        p_value=p_value,
        why_untested=why,
    )


def _called(conditions: list[ConditionChange], bar: float) -> list[ConditionChange]:
    corrected = iter(holm([each.p_value for each in conditions if each.p_value is not None]))

    def called(each: ConditionChange, p_value: float) -> ConditionChange:
        fell = each.after.successes * each.before.trials < each.before.successes * each.after.trials
        change = "not_shown" if p_value > bar else "worse" if fell else "better"
        return each.model_copy(update={"p_value": p_value, "change": change})

    return [each if each.p_value is None else called(each, next(corrected)) for each in conditions]


def _requirements(before: RunResult, after: RunResult) -> Iterator[RequirementChange]:
    old, new = ({(r.agent, r.task, r.profile): r for r in run.requirements} for run in (before, after))
    for key in old | new:
        was, now = old.get(key), new.get(key)
        if not was or not now or (was.outcome, was.level) != (now.outcome, now.level):
            yield RequirementChange(before=was, after=now)


def _envelopes(
    before: RunResult, after: RunResult, conditions: list[ConditionChange], edited: set[str]
) -> Iterator[EnvelopeChange]:
    old, new = (
        {_place(each.agent, each.task, each.profile, each.fixed): each for each in run.envelopes}
        for run in (before, after)
    )
    for at, was in old.items():
        if (now := new.get(at)) is None or _bounds(was) == _bounds(now):
            continue
        change: Change = "untested" if was.basis != now.basis or at.profile in edited else "not_shown"
        if change == "not_shown":
            calls = {
                each.change
                for each in conditions
                if (each.agent, each.task, each.profile) == at[:3]
                and was.fixed.items() <= each.levels.items()
            }
            if before.target == after.target:
                calls |= {"worse"} if _is_below(now, was) else {"better"} if _is_below(was, now) else set()
            change = "worse" if "worse" in calls else "better" if "better" in calls else change
        yield EnvelopeChange(before=was, after=now, change=change)


def _bounds(envelope: Envelope) -> tuple[object, ...]:
    without_ladder = [point.outcome for point in envelope.points if point.level is None]
    return envelope.holds_up_to, envelope.breaks_at, without_ladder


def _is_below(weak: Envelope, strong: Envelope) -> bool:
    """One is certified to break at a level at which the other is certified to hold."""
    levels = [point.level for point in strong.points]
    if not (weak.certified and strong.certified) or strong.holds_up_to is None:
        return False
    return weak.breaks_at in levels[: levels.index(strong.holds_up_to) + 1]
