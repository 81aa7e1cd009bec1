"""The passing trial with which a failing one is best compared."""

import json
from collections.abc import Hashable, Iterable, Sequence
from typing import Literal, NamedTuple, get_args

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.faults.common_keys import Harsher
from hardknock_chaos.faults.registry import order_of
from hardknock_chaos.results import Candidate, Reflex, RunResult, Trial

Relation = Literal["twin", "same_faults", "same_level", "milder", "no_fault", "other_faults", "other_agent"]
"""How a passing trial stands to a failing one, the closest first."""


class Counterpart(NamedTuple):
    """A passing trial of the same task and run."""

    trial: Trial
    relation: Relation


def needs_a_counterpart(trial: Trial) -> bool:
    return trial.verdict == "fail" and not trial.mutant


def counterparts(result: RunResult, trials: Iterable[Trial]) -> dict[str, Counterpart]:
    """By the id of each of these trials that failed. One is left out if no trial of its task passed."""
    passes = {each.id: each for each in result.trials if each.succeeded and not each.mutant}
    # Trials that were set up alike are equally close, so one stands for all.
    distinct = (own[0] for own in grouped(passes.values(), lambda it: (_setup(it), it.verdict)).values())
    by_task, twins = grouped(distinct, lambda each: each.task), twins_in(result)
    best: dict[Hashable, Counterpart] = {}
    found = {}
    for trial in filter(needs_a_counterpart, trials):
        if twin := passes.get(twins.get(trial.id, "")):
            found[trial.id] = Counterpart(twin, "twin")
        elif candidates := by_task.get(trial.task):
            if (setup := _setup(trial)) not in best:
                best[setup] = _closest(trial, candidates)
            found[trial.id] = best[setup]
    return found


def twins_in(result: RunResult) -> dict[str, str]:
    """For each trial of a pair, the other one."""
    fixes: list[Reflex | Candidate] = [*result.reflexes, *result.candidates]
    pairs = (pair for fix in fixes for record in fix.comparisons for pair in record.pairs)
    twins = {pair.treated: pair.untreated for pair in pairs if pair.untreated}
    return twins | {untreated: treated for treated, untreated in twins.items()}


def _setup(trial: Trial) -> Hashable:
    fix = trial.treatment and trial.treatment.id
    return trial.agent, trial.task, trial.profile, fix, json.dumps([trial.levels, trial.faults])


def _closest(failed: Trial, candidates: Sequence[Trial]) -> Counterpart:
    def distance(other: Counterpart) -> tuple[object, ...]:
        trial, relation = other
        has_another_fix = trial.treatment not in (None, failed.treatment)
        gaps = [abs(level - trial.levels.get(name, 0)) for name, level in failed.levels.items()]
        return (
            relation == "other_agent",
            has_another_fix,
            get_args(Relation).index(relation),
            trial.profile != failed.profile,
            gaps,
            trial.placement != failed.placement,
            trial.treatment != failed.treatment,
            trial.verdict != "pass",
        )

    return min((Counterpart(each, _relation(failed, each)) for each in candidates), key=distance)


def _relation(failed: Trial, passed: Trial) -> Relation:
    if passed.agent != failed.agent:
        return "other_agent"
    if not passed.faults:
        return "no_fault"
    if passed.faults == failed.faults:
        return "same_faults"
    if passed.profile != failed.profile or passed.levels.keys() != failed.levels.keys():
        return "other_faults"
    if passed.levels == failed.levels:
        return "same_level" if passed.placement != failed.placement else "other_faults"
    return "milder" if all(_is_no_harsher(passed, failed, it) for it in failed.levels) else "other_faults"


def _is_no_harsher(passed: Trial, failed: Trial, ladder: str) -> bool:
    index, _, key = ladder.partition(".")
    gap = failed.levels[ladder] - passed.levels[ladder]
    order = order_of(failed.faults[int(index)]["kind"], key) if gap else None
    return not gap or order is (Harsher.WHEN_MORE if gap > 0 else Harsher.WHEN_LESS)
