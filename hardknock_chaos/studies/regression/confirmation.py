"""Whether a suspect has really got worse: fresh trials against the baseline, by Fisher's exact test."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Literal

from hardknock_chaos.studies.stats.estimates import fisher

SCREENING_TRIALS = 2
MAX_TRIALS = 40
TRIALS_TO_AWAIT_A_FAULT = 20
FALSE_ALARMS = 0.01
"""The chance of one in a night, shared between that night's suspects."""
_LEAD_THAT_CLEARS, _COST_OF_A_FAILURE = 4, 3
"""In passes. A suspect that succeeds half the time gets such a lead in under a tenth of nights."""

Finding = Literal["cleared", "regressed", "unknown"]


class Confirmation:
    """It stops early only once the rest of its trials could not change the outcome, or to clear."""

    def __init__(self, successes_before: int, trials_before: int, suspects: int) -> None:
        self._before = successes_before, trials_before
        self._bar = FALSE_ALARMS / suspects

    def finding(self, passed: Sequence[bool]) -> Finding | None:
        """`passed` is in the order of launch. A suspect that fails most of its trials is never cleared."""
        successes, left = sum(passed), MAX_TRIALS - len(passed)
        if not self.alarms(0):
            return "unknown"
        leads = accumulate(1 if each else -_COST_OF_A_FAILURE for each in passed)
        if _LEAD_THAT_CLEARS in leads or not self.alarms(successes):
            return "cleared" if 2 * successes >= len(passed) else "unknown"
        return "regressed" if self.alarms(successes + left) else None

    def fewest_more(self, passed: Sequence[bool]) -> int:
        futures = (
            (more, [*passed, *[each] * more]) for more in range(MAX_TRIALS + 1) for each in (True, False)
        )
        return next(more for more, future in futures if self.finding(future))

    def p_value(self, passed: Sequence[bool]) -> float:
        """As if every trial that it did not need had passed."""
        return fisher(*self._before, sum(passed) + MAX_TRIALS - len(passed), MAX_TRIALS)

    def alarms(self, successes: int) -> bool:
        """Whether so few successes in all its trials would be a regression."""
        return fisher(*self._before, successes, MAX_TRIALS) <= self._bar
