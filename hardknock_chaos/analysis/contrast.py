"""What changed between two runs, and which changes are more than chance."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from hardknock_chaos.analysis.changes import changes_between
from hardknock_chaos.analysis.comparability import Comparability, is_of_first_release
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.results import Basis, Envelope, Level, Levels, Point, Record, Requirement, RunResult
from hardknock_chaos.results.changes import Changes
from hardknock_chaos.results.gate import PinChange
from hardknock_chaos.results.pins import pin_changes
from hardknock_chaos.results.trials import Trial
from hardknock_chaos.studies.sample import result_of
from hardknock_chaos.studies.stats.estimates import fisher, holm

Change = Literal["worse", "better", "not_shown", "untested"]
NOT_FIXED_IN_ADVANCE = "the number of trials was not fixed in advance"


class _Place(NamedTuple):
    agent: str
    task: str
    profile: str | None
    levels: tuple[tuple[str, Level], ...]


class SuccessCount(Record):
    """One condition's counts in one run."""

    successes: int
    trials: int
    basis: Basis
    fixed_size: bool
    unjudged: int = 0
    """The trials that may hide a failure. They are not among `trials`."""
    other_steps_unknown: bool = False
    """These trials passed, and yet the level was not shown to hold at the agent's other steps."""

    @property
    def at_worst(self) -> tuple[int, int]:
        return self.successes, self.trials + self.unjudged

    @property
    def at_best(self) -> tuple[int, int]:
        return self.successes + self.unjudged, self.trials + self.unjudged


class ConditionChange(Record):
    """One condition's counts in both runs, and whether they differ by more than chance."""

    agent: str
    task: str
    profile: str | None
    levels: Levels
    before: SuccessCount
    after: SuccessCount
    change: Change
    p_value: float | None = None
    """Corrected for the number of conditions that were tested."""
    why_untested: str | None = None


class EnvelopeChange(Record):
    """An envelope whose bounds differ between the runs."""

    before: Envelope
    after: Envelope
    change: Change
    why_untested: str | None = None


class RequirementChange(Record):
    """A `require` whose outcome or level differs, or that only one run has."""

    before: Requirement | None
    after: Requirement | None
    why_untested: str | None = None


class Contrast(Record):
    """What `compare` prints for two runs."""

    before: str
    after: str
    changed_pins: list[PinChange]
    changes: Changes
    """The same by value and by file."""
    requirements: list[RequirementChange]
    envelopes: list[EnvelopeChange]
    conditions: list[ConditionChange]
    only_before: int
    only_after: int
    """Conditions with trials in just one of the runs."""


def contrast(before: RunResult, after: RunResult) -> Contrast:
    runs = Comparability(before, after)
    old, new = _tallies(before), _tallies(after)
    shared = [_condition(at, old[at], new[at], runs.obstacle(*at[:3])) for at in old if at in new]
    conditions = _with_significance(shared, 1 - max(before.confidence, after.confidence))
    pins = pin_changes(before.pins, after.pins)
    return Contrast(
        before=before.run,
        after=after.run,
        changed_pins=pins,
        changes=changes_between(pins, before.inputs, after.inputs),
        requirements=list(_requirements(before, after, runs)),
        envelopes=list(_envelopes(before, after, conditions, runs)),
        conditions=conditions,
        only_before=len(old) - len(shared),
        only_after=len(new) - len(shared),
    )


def _place(of: Trial | Envelope, levels: Levels) -> _Place:
    return _Place(of.agent, of.task, of.profile, tuple(sorted(levels.items())))


def _tallies(run: RunResult) -> dict[_Place, SuccessCount]:
    """Each condition's counts. They come from the run's summary where possible, as that outlives pruning."""
    gated = dict(_gate_tallies(run))
    controls = {at: count for at, count in _control_tallies(run) if at not in gated}
    tallies = gated | controls | dict(_envelope_tallies(run))
    return {at: count for at, count in tallies.items() if count.trials or count.unjudged}


def _tally(successes: int, trials: int, unjudged: int, basis: Basis, fixed: bool) -> SuccessCount:
    return SuccessCount(successes=successes, trials=trials, unjudged=unjudged, basis=basis, fixed_size=fixed)


def _gate_tallies(run: RunResult) -> Iterator[tuple[_Place, SuccessCount]]:
    gated = (trial for trial in run.trials if trial.purpose == "gate")
    for at, trials in grouped(gated, lambda each: _place(each, each.levels)).items():
        results = Counter(map(result_of, trials))
        judged = results["success"] + results["failure"]
        yield at, _tally(results["success"], judged, results["unjudged"], trials[0].basis, fixed=False)


def _control_tallies(run: RunResult) -> Iterator[tuple[_Place, SuccessCount]]:
    for card in run.scorecards:
        if not card.with_faults:
            unjudged = max(card.unjudged, card.inconclusive)  # With no fault, none merely lacked its fault.
            count = _tally(card.accepted, card.judged, unjudged, card.basis, card.fixed_size)
            yield _Place(card.agent, card.task, None, ()), count


def _envelope_tallies(run: RunResult) -> Iterator[tuple[_Place, SuccessCount]]:
    required = {(each.agent, each.task, each.profile) for each in run.requirements}
    probes = (trial for trial in run.trials if trial.purpose == "probe")
    planned = Counter(_place(trial, trial.levels) for trial in probes if trial.judged and not trial.adaptive)
    for each in run.envelopes:
        for point in each.points:
            at = _place(each, each.levels_at(point.level))
            # A `require` adds trials to a level until it can stop.
            may_have_grown = at[:3] in required and planned[at] != point.judged
            fixed = each.method == "sweep" and run.status == "complete" and not may_have_grown
            count = _tally(point.successes, point.judged, _unjudged(point, run), each.basis, fixed)
            reaches = point.successes >= run.target * count.at_worst[1] > 0
            is_open = each.method == "sweep" and each.exercised and point.outcome == "unknown" and reaches
            yield at, count.model_copy(update={"other_steps_unknown": is_open})


def _unjudged(point: Point, run: RunResult) -> int:
    return max(point.unjudged, point.inconclusive + point.error if is_of_first_release(run) else 0)


def _other_basis(old: Basis | None, new: Basis | None) -> str | None:
    return f"the model was {old}, then {new}" if old and new and old != new else None


def _condition(at: _Place, old: SuccessCount, new: SuccessCount, obstacle: str | None) -> ConditionChange:
    why, p_value = _other_basis(old.basis, new.basis) or obstacle, None
    if not why and not (old.fixed_size and new.fixed_size):
        why = NOT_FIXED_IN_ADVANCE
    if not why and (old.other_steps_unknown or new.other_steps_unknown):
        why = "one run passed at the first step, and is unknown at the others"
    if not why:
        # Each direction takes the unjudged trials the way that speaks against it.
        p_value = min(1.0, 2 * fisher(*old.at_worst, *new.at_best), 2 * fisher(*new.at_worst, *old.at_best))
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


def _with_significance(conditions: list[ConditionChange], bar: float) -> list[ConditionChange]:
    corrected = iter(holm([each.p_value for each in conditions if each.p_value is not None]))

    def decided(each: ConditionChange, p_value: float) -> ConditionChange:
        (was, of_old), (now, of_new) = each.before.at_worst, each.after.at_best
        fell = now * of_old < was * of_new
        change = "not_shown" if p_value > bar else "worse" if fell else "better"
        return each.model_copy(update={"p_value": p_value, "change": change})

    return [each if each.p_value is None else decided(each, next(corrected)) for each in conditions]


def _requirements(before: RunResult, after: RunResult, runs: Comparability) -> Iterator[RequirementChange]:
    old, new = ({(r.agent, r.task, r.profile): r for r in run.requirements} for run in (before, after))
    for key in old | new:
        was, now = old.get(key), new.get(key)
        if not was or not now:
            yield RequirementChange(before=was, after=now)
        elif (was.outcome, was.level) != (now.outcome, now.level):
            why = _other_basis(was.basis, now.basis) or runs.obstacle(*key) or _other_standard(before, after)
            yield RequirementChange(before=was, after=now, why_untested=why)


def _other_standard(before: RunResult, after: RunResult) -> str | None:
    is_same = (before.target, before.confidence) == (after.target, after.confidence)
    return None if is_same else "the runs differ in target or confidence"


def _envelopes(
    before: RunResult, after: RunResult, conditions: list[ConditionChange], runs: Comparability
) -> Iterator[EnvelopeChange]:
    old, new = ({_place(each, each.fixed): each for each in run.envelopes} for run in (before, after))
    for at, was in old.items():
        if (now := new.get(at)) is None or _bounds(was) == _bounds(now):
            continue
        why = _other_basis(was.basis, now.basis) or runs.obstacle(*at[:3])
        if before.target != after.target:
            why = why or "the runs differ in target"
        change: Change = "untested"
        if not why:
            calls = {
                each.change
                for each in conditions
                if (each.agent, each.task, each.profile) == at[:3]
                and was.fixed.items() <= each.levels.items()
            }
            if _is_sound(was, before) and _is_sound(now, after):
                calls |= {"worse"} if _is_below(now, was) else {"better"} if _is_below(was, now) else set()
            change = "worse" if "worse" in calls else "better" if "better" in calls else "not_shown"
        yield EnvelopeChange(before=was, after=now, change=change, why_untested=why)


def _is_sound(envelope: Envelope, run: RunResult) -> bool:
    """Whether the certificate can be trusted: 0.1.0 left unjudged trials out of it."""
    return not (is_of_first_release(run) and any(_unjudged(point, run) for point in envelope.points))


def _bounds(envelope: Envelope) -> tuple[object, ...]:
    without_ladder = [point.outcome for point in envelope.points if point.level is None]
    return envelope.holds_up_to, envelope.breaks_at, without_ladder


def _is_below(weak: Envelope, strong: Envelope) -> bool:
    """Whether `weak` is certified to break at a level at which `strong` is certified to hold."""
    levels = [point.level for point in strong.points]
    if not (weak.certified and strong.certified) or strong.holds_up_to is None:
        return False
    return weak.breaks_at in levels[: levels.index(strong.holds_up_to) + 1]
