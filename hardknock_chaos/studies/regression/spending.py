"""What a condition spends: the figures that a baseline keeps, and the gate's study of a doubling."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from hardknock_chaos.common.units import counted
from hardknock_chaos.reflexes.symptoms import round_up
from hardknock_chaos.results import Caveat, Trial
from hardknock_chaos.results.base import Measure
from hardknock_chaos.results.gate import SPENDING_TRIALS, BaselineSpending, Condition, SpendingChange
from hardknock_chaos.studies.regression.doubling import LOOKS, Amounts, Doubling, typical
from hardknock_chaos.studies.sample import surely_succeeded
from hardknock_chaos.studies.series import Cell, Series

_MOST_TRIALS = 2 * LOOKS[-1]
"""With those that fail, and so say nothing of what a success costs."""


def _successes(trials: Iterable[Trial]) -> list[Trial]:
    return sorted(filter(surely_succeeded, trials), key=lambda each: each.repeat)


def _amounts(trials: Iterable[Trial], measure: Measure) -> Amounts:
    """To three digits. A trial in which no call reached a model cost nothing."""
    values = (getattr(each, measure) if each.models or measure != "cost" else 0 for each in trials)
    return [None if each is None else float(f"{each:.3g}") for each in values]


def spending_of(trials: Iterable[Trial]) -> BaselineSpending | None:
    if not (kept := _successes(trials)[:SPENDING_TRIALS]):
        return None
    calls, costs = ([it for it in _amounts(kept, each) if it is not None] for each in ("model_calls", "cost"))
    return BaselineSpending(
        model_calls=sorted(map(int, calls)) or [0],
        cost=sorted(costs) if len(costs) == len(kept) and any(each.models for each in kept) else None,
        duration_ms=round_up(max(1000, median(each.duration_ms or 0 for each in kept))),
    )


def guarded(condition: Condition) -> dict[Measure, Sequence[float]]:
    """The baseline's figures of each measure that can make this condition regress."""
    if (spending := condition.spending) is None or not (any(spending.model_calls) or spending.cost):
        return {}
    kept: dict[Measure, Sequence[float]] = {"cost": spending.cost or (), "model_calls": spending.model_calls}
    return {measure: figures for measure, figures in kept.items() if figures}


def slower_ms(condition: Condition, screening: Iterable[Trial]) -> float | None:
    quickest = min((each.duration_ms or 0 for each in _successes(screening)), default=0)
    return quickest if condition.spending and quickest > 2 * condition.spending.duration_ms else None


def unguarded_spending(conditions: Sequence[Condition], tonight: Sequence[Trial]) -> Iterator[Caveat]:
    """What tonight's trials spend and the baseline cannot hold them to."""
    if not any(each.spending for each in conditions):
        if any(each.model_calls or each.models for each in tonight):
            text = "The baseline is of an older format, and does not guard cost or model calls."
            yield Caveat(code="spending_unguarded", text=text, fix="Record the baseline again.")
        return
    priced = {(each.agent, each.subject_task) for each in tonight if each.cost}
    own = (each for each in conditions if (each.agent, each.task) in priced)
    if lacking := sum("cost" not in guarded(each) for each in own):
        text = (
            f"The baseline has no cost for {counted(lacking, 'condition')}, so it does not guard cost there."
        )
        fix = "If you have added `prices` since, record the baseline again."
        yield Caveat(code="spending_unguarded", text=text, fix=fix)


class Overspending(Series):
    """The fresh trials of a condition, for each measure that looked doubled in its screening."""

    def __init__(self, cell: Cell, condition: Condition, screening: Iterable[Trial], risk: float) -> None:
        super().__init__(cell, self._still_wanted)
        tests = {measure: Doubling(before, risk) for measure, before in guarded(condition).items()}
        seen = _successes(screening)
        self._tests = {each: test for each, test in tests.items() if test.suspects(_amounts(seen, each))}

    @property
    def _usable(self) -> list[Trial]:
        """The successes before which every trial has ended, since dear trials end last."""
        in_order = sorted(self.cell.trials, key=lambda each: each.repeat)
        return _successes(in_order[: len(self.cell.sample.results)])

    def _still_wanted(self) -> int:
        usable, ran = self._usable, len(self.cell.sample.results)
        findings = [test.finding(_amounts(usable, each)) for each, test in self._tests.items()]
        if None not in findings or "regressed" in findings or self.cell.sample.is_futile:
            return 0
        return min(next(each for each in LOOKS if each > len(usable)) - len(usable), _MOST_TRIALS - ran)

    @property
    def example(self) -> Trial | None:
        """A trial of middling cost or, if a cost is unknown, one of those."""
        by_cost = sorted(self._usable, key=lambda each: (each.cost or 0, each.model_calls or 0))
        unknown = [each for each in by_cost if "cost" in self._tests and each.models and each.cost is None]
        return next(iter(unknown or by_cost[len(by_cost) // 2 :]), self.cell.example)

    def changes(self) -> Iterator[SpendingChange]:
        for measure, test in self._tests.items():
            amounts = _amounts(self._usable, measure)
            known, outcome = [each for each in amounts if each is not None], test.finding(amounts)
            yield SpendingChange(
                measure=measure,
                before=round(test.usual, 9),
                now=round(typical(known), 9) if known and len(known) == len(amounts) else None,
                trials=len(amounts),
                outcome=outcome or "unknown",
                p_value=test.p_value(amounts) if outcome == "regressed" else None,
            )
