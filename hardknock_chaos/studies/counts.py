"""Totals of trials, in the shapes that results have."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean, median
from typing import Any, Literal

from hardknock_chaos.results import Counts, Envelope, Level, Point, Trial, Usage
from hardknock_chaos.results.base import RECORDED
from hardknock_chaos.studies.sample import (
    id_to_show,
    may_hide_a_failure,
    needs_live_model,
    possibly_succeeded,
    surely_succeeded,
)

Outcome = Literal["held", "broke", "unknown"]


def median_or_none(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(median(known), 1) if known else None


def mean_if_known(values: Sequence[float | None]) -> float | None:
    """None if any value is unknown, since the unknown ones may be the largest."""
    known = [value for value in values if value is not None]
    return round(fmean(known), 9) if known and len(known) == len(values) else None


def count(trials: Sequence[Trial]) -> dict[str, Any]:
    """The fields of `Counts`."""
    successes = [trial for trial in trials if trial.succeeded]
    return {
        **Counter("error" if trial.retry_of else trial.verdict for trial in trials),
        "unjudged": sum(map(may_hide_a_failure, trials)),
        "findings": dict(Counter(finding for trial in trials for finding in trial.findings).most_common()),
        "duration_ms": median_or_none(trial.duration_ms for trial in successes),
        **{
            name: mean_if_known([getattr(trial, name) for trial in successes])
            for name in ("model_calls", "model_calls_hit", "cost")
        },
    }


def point(level: Level | None, trials: Sequence[Trial], outcome: Outcome, control_ms: float | None) -> Point:
    counts = count(trials)
    took = counts["duration_ms"]
    example = min(trials, key=lambda each: (surely_succeeded(each), possibly_succeeded(each)), default=None)
    judged = (trial for trial in trials if trial.judged)
    most = max(judged, key=lambda each: (each.max_attempts, each.retry_rounds or 0), default=None)
    return Point(
        level=level,
        outcome=outcome,
        fail_unprovoked=sum(trial.verdict == "fail" and not trial.faults_fired for trial in trials),
        unstruck=sum(
            trial.succeeded and not (trial.faults_fired or trial.stayed_under)
            for trial in trials
            if _has_a_fault_on(trial)
        ),
        stayed_under=sum(bool(trial.succeeded and trial.stayed_under) for trial in trials),
        untried=_untried([trial for trial in trials if trial.succeeded and trial.faults_fired]),
        uncaught_errors=sum(bool(trial.succeeded and trial.crash) for trial in trials),
        script_went_on=sum(trial.script_went_on for trial in trials),
        needs_live_model=sum(map(needs_live_model, trials)),
        recovery_ms=median_or_none(trial.recovery_ms for trial in trials),
        slowdown=round(took / control_ms, 2) if took is not None and control_ms else None,
        max_streak=min((trial.max_streak for trial in trials if trial.judged), default=None),
        max_attempts=most.max_attempts if most else 0,
        retry_rounds=most.retry_rounds if most else None,
        example=id_to_show(example),
        **counts,
    )


def with_spending_over(controls: Counts, envelope: Envelope) -> Envelope:
    """The envelope with each level's calls and cost as multiples of the controls'."""
    usual_cost = None if envelope.basis in RECORDED else controls.cost  # What was replayed has no bill.

    def ratio(value: float | None, usual: float | None) -> float | None:
        return round(value / usual, 2) if value is not None and usual else None

    def compared(each: Point) -> Point:
        unhit = each.model_calls and each.model_calls - (each.model_calls_hit or 0)
        ratios = {
            "calls_ratio": ratio(each.model_calls, controls.model_calls),
            "unhit_calls_ratio": ratio(unhit, controls.model_calls),
            "cost_ratio": ratio(each.cost, usual_cost),
        }
        return each.model_copy(update=ratios)

    return envelope.model_copy(update={"points": list(map(compared, envelope.points))})


def _untried(passes: Sequence[Trial]) -> list[str]:
    clauses = Counter(clause for trial in passes for clause in dict.fromkeys(trial.untried))
    return [clause for clause, times in clauses.items() if times == len(passes)]


def _has_a_fault_on(trial: Trial) -> bool:
    return any(0 not in (fault.get("times"), fault.get("probability")) for fault in trial.faults)


def usage_of(trials: Iterable[Trial]) -> Usage:
    """Total tokens and cost. One unknown figure makes its total unknown, since a part would mislead."""
    metered = [trial for trial in trials if trial.models]
    if not metered or any(trial.input_tokens is None for trial in metered):
        return Usage()
    costs = [trial.cost for trial in metered if trial.cost is not None]
    return Usage(
        input_tokens=sum(trial.input_tokens or 0 for trial in metered),
        output_tokens=sum(trial.output_tokens or 0 for trial in metered),
        cost=math.fsum(costs) if len(costs) == len(metered) else None,
    )
