"""What a night catches and what it takes, calculated from a baseline's counts and the gate's sizes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hardknock_chaos.results.gate import Condition, detected_by
from hardknock_chaos.studies.coverage.placing import SAMPLED_STEPS
from hardknock_chaos.studies.regression.confirmation import Confirmation, risk_of_successes, screening_trials
from hardknock_chaos.studies.regression.spending import guarded

_USUAL_SHARE = 0.5
"""The fall that is spoken of where the user has named none."""


@dataclass(frozen=True)
class Chances:
    """The chances that a night exits 1, if one condition alone has fallen."""

    first: float
    """Where it fell at its first step or, if one trial strikes them all, at any."""
    later: float | None
    """Where it fell at one later step, if those have trials of their own."""

    @property
    def least(self) -> float:
        return self.first if self.later is None else min(self.first, self.later)


@dataclass(frozen=True)
class _Place:
    """Steps of a condition that are screened alike, and compared with the same counts."""

    counts: tuple[int, int]
    screening: int
    steps: int = 1
    tried: int = 1
    """How many of the steps a night tries."""

    @property
    def rate(self) -> float:
        return self.counts[0] / self.counts[1]

    def fails_screening(self, rate: float) -> float:
        return 1 - rate**self.screening


def screening_of_later_steps(condition: Condition, steps: int) -> tuple[int, int]:
    """Of so many steps that each need trials of their own: how many a night tries, and with what trials."""
    return (steps, condition.sizes.screening) if condition.sizes.detect else (min(steps, SAMPLED_STEPS), 1)


def _places(condition: Condition) -> Iterator[_Place]:
    own = condition.successes, condition.trials
    yield _Place(own, screening_trials(condition))
    if steps := condition.later_steps:
        tried, trials = screening_of_later_steps(condition, steps)
        yield _Place(condition.later or own, trials, steps, tried)


class Night:
    """A night of the gate on these conditions. Those that have not fallen are taken to be as recorded."""

    def __init__(self, conditions: Sequence[Condition]) -> None:
        self.conditions = conditions
        self.share = detected_by(conditions) or _USUAL_SHARE
        self._places = [(each, place) for each in conditions for place in _places(each)]
        by_chance = sum(place.tried * place.fails_screening(place.rate) for _, place in self._places)
        self._suspects = 1 + math.ceil(by_chance)
        self._risk = risk_of_successes(guards_spending=any(map(guarded, conditions)))

    def chances(self, condition: Condition, rate: float | None = None) -> Chances:
        """Of a fall to `rate`, or else to `share`."""
        now = self.share if rate is None else rate
        first, *later = (
            each.tried
            / each.steps
            * each.fails_screening(now)
            * self._test(condition, each).prospects(now)[0]
            for each in _places(condition)
        )
        return Chances(first, min(later, default=None))

    @property
    def quiet_trials(self) -> int:
        """The mean trials of a night on which nothing has changed, with those that clear its suspects."""
        trials = 0.0
        for condition, place in self._places:
            _, to_clear = self._test(condition, place).prospects(place.rate)
            trials += place.tried * (place.screening + place.fails_screening(place.rate) * to_clear)
        return round(trials)

    @property
    def trials_to_catch(self) -> int:
        """Room for a quiet night and for the longest test of one suspect."""
        return self.quiet_trials + max((each.sizes.confirmation for each in self.conditions), default=0)

    def _test(self, condition: Condition, place: _Place) -> Confirmation:
        is_rate = condition.is_rate_of_a_set
        return Confirmation(*place.counts, self._suspects, condition.sizes, is_rate=is_rate, risk=self._risk)
