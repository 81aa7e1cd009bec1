"""What a candidate changes in the cost, the model calls and the duration of a trial."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.results import Trial
from hardknock_chaos.results.fixes import Spend, SpendChange


def spend_changes(trials: Iterable[Trial]) -> Iterator[SpendChange]:
    """With no fault, and under faults. Only the conditions that both arms met count."""
    conditions = grouped((each for each in trials if each.is_finished), lambda each: repr(each.faults))
    arms = (grouped(own, lambda each: each.treatment is not None) for own in conditions.values())
    shared = grouped((each for each in arms if len(each) == 2), lambda each: bool(each[True][0].faults))
    for with_faults, own in sorted(shared.items()):
        before, after = (_mean_spend([each[arm] for each in own]) for arm in (False, True))
        yield SpendChange(with_faults=with_faults, conditions=len(own), before=before, after=after)


def _mean_spend(conditions: Sequence[Sequence[Trial]]) -> Spend:
    def mean(key: str) -> float | None:
        values = [[_amount(trial, key) for trial in trials] for trials in conditions]
        if any(None in each for each in values):
            return None
        return round(fmean(fmean(value or 0 for value in each) for each in values), 8)

    return Spend(**{key: mean(key) for key in Spend.model_fields})


def _amount(trial: Trial, key: str) -> float | None:
    """A trial that no model answered has no bill, and cost nothing."""
    amount: float | None = getattr(trial, key)
    return 0 if key == "cost" and amount is None and not trial.models else amount
