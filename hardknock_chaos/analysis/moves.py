"""The scenarios that fared worse or better than in an earlier run."""

from collections.abc import Iterator
from typing import Literal

from hardknock_chaos.analysis.contrast import NOT_FIXED_IN_ADVANCE, ConditionChange, Contrast, SuccessCount
from hardknock_chaos.results import Envelope, Levels, Point, RunResult
from hardknock_chaos.results.changes import ScenarioChange

_DIRECTIONS: dict[tuple[str, str], Literal["worse", "better"]] = {
    ("held", "broke"): "worse",
    ("broke", "held"): "better",
}
_SHOWN = {str(each): each for each in _DIRECTIONS.values()}


def moves_of(found: Contrast, before: RunResult, after: RunResult) -> list[ScenarioChange]:
    """Those that went from holding to breaking or back, or moved by more than chance. The worst first."""
    moves = [move for each in found.conditions if (move := _of_a_condition(each, before, after))]
    for certified in _of_searches(found):
        moves = [each for each in moves if not _is_alike(each, certified)] + [certified]
    return sorted(moves, key=lambda it: (it.direction != "worse", bool(it.profile), not it.is_beyond_chance))


def obstacles_of(found: Contrast) -> list[str]:
    reasons = (each.why_untested for each in found.conditions)
    return list(dict.fromkeys(each for each in reasons if each and each != NOT_FIXED_IN_ADVANCE))


def _is_alike(one: ScenarioChange, other: ScenarioChange) -> bool:
    keys = ("agent", "task", "profile", "levels")
    return all(getattr(one, key) == getattr(other, key) for key in keys)


def _point(run: RunResult, of: ConditionChange) -> Point | None:
    own = (it for it in run.envelopes if (it.agent, it.task, it.profile) == (of.agent, of.task, of.profile))
    return next((at for it in own for at in it.points if it.levels_at(at.level) == of.levels), None)


def _outcome(run: RunResult, of: ConditionChange, count: SuccessCount) -> str:
    if point := _point(run, of):
        return point.outcome
    (surely, size), (possibly, _) = count.at_worst, count.at_best
    return "held" if surely / size >= run.target else "broke" if possibly / size < run.target else "unknown"


def _of_a_condition(each: ConditionChange, before: RunResult, after: RunResult) -> ScenarioChange | None:
    is_comparable = each.why_untested in (None, NOT_FIXED_IN_ADVANCE) and before.target == after.target
    outcomes = _outcome(before, each, each.before), _outcome(after, each, each.after)
    shown = _SHOWN.get(each.change)
    if not (direction := shown or (is_comparable and _DIRECTIONS.get(outcomes))):
        return None
    own = (each.agent, each.task, each.profile, each.levels)
    failed = (
        trial.id
        for trial in after.trials
        if trial.purpose in ("control", "probe")
        and trial.judged
        and not trial.succeeded
        and (trial.agent, trial.subject_task, trial.profile, trial.levels) == own
    )
    return ScenarioChange(
        agent=each.agent,
        task=each.task,
        profile=each.profile,
        levels=each.levels,
        direction=direction,
        before=each.before.at_worst,
        after=each.after.at_worst,
        is_beyond_chance=shown is not None,
        basis=each.after.basis,
        example=next(failed, None) if direction == "worse" else None,
    )


def _of_searches(found: Contrast) -> Iterator[ScenarioChange]:
    """Two certificates may disagree on a level at which only one of the searches had trials."""
    for each in found.envelopes:
        was, now = each.before, each.after
        if was.certified and now.certified and (direction := _SHOWN.get(each.change)):
            weak = now if each.change == "worse" else was
            levels = weak.levels_at(weak.breaks_at)
            yield ScenarioChange(
                agent=now.agent,
                task=now.task,
                profile=now.profile,
                levels=levels,
                direction=direction,
                before=_counts(was, levels),
                after=_counts(now, levels),
                is_beyond_chance=True,
                basis=now.basis,
            )


def _counts(envelope: Envelope, levels: Levels) -> tuple[int, int] | None:
    own = (it for it in envelope.points if it.judged and envelope.levels_at(it.level) == levels)
    return next(((it.successes, it.judged + it.unjudged) for it in own), None)
