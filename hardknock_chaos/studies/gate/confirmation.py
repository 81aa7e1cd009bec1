"""Whether a suspect has really got worse: fresh trials against the baseline, by Fisher's exact test."""

from collections.abc import Sequence
from functools import cache
from math import comb
from typing import Literal

SCREENING_TRIALS = 2
MOST_TRIALS = 20
FALSE_ALARMS = 0.01
"""The chance of one in a night, shared between that night's suspects."""
_FIRST_LOOK, _PASSES_THAT_CLEAR = 5, 4

Finding = Literal["cleared", "regressed", "unknown"]


@cache
def fisher(successes_before: int, trials_before: int, successes: int, trials: int) -> float:
    """The chance of so few successes now, or fewer, if nothing has changed."""
    total = successes_before + successes
    ways = sum(comb(trials, now) * comb(trials_before, total - now) for now in range(successes + 1))
    return ways / comb(trials_before + trials, total)


class Confirmation:
    """It stops early only once the rest of its trials could not change the outcome, or to clear."""

    def __init__(self, successes_before: int, trials_before: int, suspects: int) -> None:
        self._before = successes_before, trials_before
        self._bar = FALSE_ALARMS / suspects

    def finding(self, passed: Sequence[bool]) -> Finding | None:
        """`passed` is in the order of launch. It is unknown if the baseline is too small for any alarm."""
        successes, left = sum(passed), MOST_TRIALS - len(passed)
        if not self._alarms(0):
            return "unknown"
        if sum(passed[:_FIRST_LOOK]) >= _PASSES_THAT_CLEAR or not self._alarms(successes):
            return "cleared"
        return "regressed" if self._alarms(successes + left) else None

    def fewest_more(self, passed: Sequence[bool]) -> int:
        futures = (
            (more, [*passed, *[each] * more]) for more in range(MOST_TRIALS + 1) for each in (True, False)
        )
        return next(more for more, future in futures if self.finding(future))

    def p_value(self, passed: Sequence[bool]) -> float:
        """As if every trial that it did not need had passed."""
        return fisher(*self._before, sum(passed) + MOST_TRIALS - len(passed), MOST_TRIALS)

    def _alarms(self, successes: int) -> bool:
        return fisher(*self._before, successes, MOST_TRIALS) <= self._bar
