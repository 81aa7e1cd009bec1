"""Whether a suspect has really got worse: fresh trials against the baseline, by Fisher's exact test."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Literal

from hardknock_chaos.results.gate import Condition, GateSizes
from hardknock_chaos.studies.stats.estimates import fisher

TRIALS_TO_AWAIT_A_FAULT = 20
FALSE_ALARMS = 0.01
"""The chance of a false alarm in a night, shared between that night's suspects."""
FALSE_ALARMS_OF_SPENDING = 0.002
"""The part of it that goes to cost and calls, if the baseline guards any."""
DEFAULT_SIZES = GateSizes()
_SCREENING_TRIALS_OF_A_RATE = 10
"""For a task set with no fault, where a change for the worse often breaks only some of the tasks."""


def screening_trials(condition: Condition) -> int:
    return max(condition.sizes.screening, _SCREENING_TRIALS_OF_A_RATE * condition.is_rate_of_a_set)


def risk_of_successes(*, guards_spending: bool) -> float:
    """The part of a night's false alarms that is left for falls in the success rate."""
    return FALSE_ALARMS - FALSE_ALARMS_OF_SPENDING * guards_spending


class Confirmation:
    """The test of one suspect. It alarms early only if the trials that are left could not change that.

    A task set's rate may be low to begin with, and may fall by a part, so only the whole test clears it."""

    def __init__(
        self,
        successes_before: int,
        trials_before: int,
        suspects: int,
        sizes: GateSizes = DEFAULT_SIZES,
        *,
        is_rate: bool = False,
        risk: float = FALSE_ALARMS,
    ) -> None:
        self.most_trials = sizes.confirmation
        self._before = successes_before, trials_before
        self._enough = _enough_successes(*self._before, self.most_trials, risk / suspects / sizes.looks)
        self._lead = self.most_trials + 1 if is_rate else sizes.passes_to_clear
        self._setback = sizes.passes_per_failure
        self._is_rate = is_rate

    def finding(self, passed: Sequence[bool]) -> Literal["cleared", "regressed", "unknown"] | None:
        """The outcome of these results, in launch order, or None if it takes more."""
        successes, left = sum(passed), self.most_trials - len(passed)
        if not self.alarms(0):
            return "unknown"
        leads = accumulate(1 if each else -self._setback for each in passed)
        if not self.alarms(successes) or self._lead in leads:
            return "cleared" if self._is_rate or 2 * successes >= len(passed) else "unknown"
        return "regressed" if self.alarms(successes + left) else None

    def fewest_more(self, passed: Sequence[bool]) -> int:
        def can_end(more: int) -> bool:
            return any(self.finding([*passed, *[each] * more]) for each in (True, False))

        return bisect_left(range(self.most_trials), True, key=can_end)

    def p_value(self, passed: Sequence[bool]) -> float:
        """The p-value, as if every trial that was not needed had passed."""
        return fisher(*self._before, sum(passed) + self.most_trials - len(passed), self.most_trials)

    def alarms(self, successes: int) -> bool:
        """Whether so few successes in `most_trials` would be a regression."""
        return successes < self._enough

    def prospects(self, rate: float) -> tuple[float, float]:
        """For a suspect with this success rate: the exact chance of `regressed`, and its mean trials."""
        return _prospects(rate, self.most_trials, self._enough, self._lead, self._setback)


@lru_cache(maxsize=4096)
def _enough_successes(successes_before: int, trials_before: int, trials: int, bar: float) -> int:
    """The fewest successes in `trials` that raise no alarm."""
    return bisect_left(
        range(trials), True, key=lambda now: fisher(successes_before, trials_before, now, trials) > bar
    )


@lru_cache(maxsize=4096)
def _prospects(rate: float, trials: int, enough: int, lead: int, setback: int) -> tuple[float, float]:
    """Walks through every count of failures and successes at which the test goes on."""
    mean_trials, after_a_failure = 0.0, [1.0] + [0.0] * enough
    for failures in range(trials - enough + 1):
        chance = 0.0
        for successes in range(min(enough, lead + setback * failures)):
            chance = chance * rate + after_a_failure[successes]
            after_a_failure[successes] = chance * (1 - rate)
            mean_trials += chance
    return sum(after_a_failure[:enough]), mean_trials
