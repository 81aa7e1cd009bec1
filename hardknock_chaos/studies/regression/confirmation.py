"""Whether a suspect has really got worse: fresh trials against the baseline, by Fisher's exact test."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Literal

from hardknock_chaos.studies.stats.estimates import fisher

SCREENING_TRIALS = 2
SCREENING_TRIALS_OF_A_RATE = 10
"""For a task set with no fault, where a change for the worse often breaks only some of the tasks."""
MAX_TRIALS = 40
TRIALS_TO_AWAIT_A_FAULT = 20
FALSE_ALARMS = 0.01
"""The chance of a false alarm in a night, shared between that night's suspects."""
FALSE_ALARMS_OF_SPENDING = 0.002
"""The part of it that goes to cost and calls, if the baseline guards any."""
_LEAD_THAT_CLEARS, _COST_OF_A_FAILURE = 4, 3
"""Both in passes. A suspect that succeeds half the time gets such a lead in under a tenth of nights."""


class Confirmation:
    """The test of one suspect. It alarms early only if the trials that are left could not change that.

    A task set's rate may be low to begin with, and may fall by a part, so only the whole test clears it."""

    def __init__(
        self,
        successes_before: int,
        trials_before: int,
        suspects: int,
        *,
        is_rate: bool = False,
        risk: float = FALSE_ALARMS,
    ) -> None:
        self._is_rate = is_rate
        self._before = successes_before, trials_before
        self._bar = risk / suspects

    def finding(self, passed: Sequence[bool]) -> Literal["cleared", "regressed", "unknown"] | None:
        """The outcome of these results, in launch order, or None if it takes more."""
        successes, left = sum(passed), MAX_TRIALS - len(passed)
        if not self.alarms(0):
            return "unknown"
        if self._is_rate and not self.alarms(successes):
            return "cleared"
        leads = accumulate(1 if each else -_COST_OF_A_FAILURE for each in passed)
        if (_LEAD_THAT_CLEARS in leads and not self._is_rate) or not self.alarms(successes):
            return "cleared" if 2 * successes >= len(passed) else "unknown"
        return "regressed" if self.alarms(successes + left) else None

    def fewest_more(self, passed: Sequence[bool]) -> int:
        futures = ([each] * more for more in range(MAX_TRIALS + 1) for each in (True, False))
        return next(len(future) for future in futures if self.finding([*passed, *future]))

    def p_value(self, passed: Sequence[bool]) -> float:
        """The p-value, as if every trial that was not needed had passed."""
        return fisher(*self._before, sum(passed) + MAX_TRIALS - len(passed), MAX_TRIALS)

    def alarms(self, successes: int) -> bool:
        """Whether so few successes in `MAX_TRIALS` would be a regression."""
        return fisher(*self._before, successes, MAX_TRIALS) <= self._bar
