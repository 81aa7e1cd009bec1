"""Whether one of two agents really spends less, from the pairs of trials in which both did the job."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import get_args

from hardknock_chaos.analysis.scorecard import is_accepted
from hardknock_chaos.results import Difference, SpendingDifference, Trial
from hardknock_chaos.results.base import Measure
from hardknock_chaos.studies.stats.estimates import holm, sign_test

_CLEARLY_MORE = 1.1
_NOISE_MS = 100
"""Which trial starts first, or beside which other, can make this much difference in every pair."""


def is_clearly_less(measure: Measure, one: float, other: float) -> bool:
    return other > one * _CLEARLY_MORE + (_NOISE_MS if measure == "duration_ms" else 0)


def spending_in(pairs: Sequence[tuple[Trial, Trial]], *, is_whole: bool) -> Iterator[SpendingDifference]:
    """A comparison for each measure that is known in all those pairs. To fail or stop early is no thrift."""
    alike = [
        (one, other)
        for one, other in pairs
        if is_accepted(one) and is_accepted(other) and bool(one.exit_code) == bool(other.exit_code)
    ]
    for measure in get_args(Measure):
        values = [[getattr(trial, measure) for trial in pair] for pair in alike]
        if any(None in pair for pair in values) or not any(map(any, values)):
            continue
        wins = [sum(is_clearly_less(measure, it[own], it[1 - own]) for it in values) for own in (0, 1)]
        yield SpendingDifference(
            measure=measure,
            pairs=len(values),
            means=[round(fmean(own), 9) for own in zip(*values, strict=True)],
            wins=wins,
            p_value=sign_test(*wins) if is_whole else None,
        )


def with_the_lower_named(differences: Sequence[Difference], confidence: float) -> list[Difference]:
    """The differences, with one correction over all their comparisons of spending."""
    tests = (each.p_value for difference in differences for each in difference.spending)
    corrected = iter(holm([1.0 if each is None else each for each in tests]))

    def called(found: SpendingDifference, agents: Sequence[str]) -> SpendingDifference:
        p_value, own = next(corrected), int(found.wins[1] > found.wins[0])
        if found.p_value is None:
            return found
        # An agent that is cheaper in most pairs and far dearer in a few does not spend less.
        is_less = is_clearly_less(found.measure, found.means[own], found.means[1 - own])
        lower = agents[own] if is_less and p_value <= 1 - confidence else None
        return found.model_copy(update={"p_value": p_value, "lower": lower})

    return [
        each.model_copy(update={"spending": [called(it, each.agents) for it in each.spending]})
        for each in differences
    ]
