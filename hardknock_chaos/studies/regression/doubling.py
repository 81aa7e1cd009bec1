"""Whether a condition's cost or calls have really doubled: fresh trials against the baseline's, by ranks."""

import math
from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean
from typing import Literal

from hardknock_chaos.studies.stats.estimates import rank_sum

LOOKS = (5, 10, 20, 40)
"""The numbers of fresh trials at which the test is made. They share its risk."""
ABOUT_DOUBLE = 1.8
"""At exactly 2, half of the true doublings would measure a little less, and be missed."""
_SUSPICIOUS = 1.4

Amounts = Sequence[float | None]
"""What each trial spent, in launch order. None is an amount that could not be told."""

_rank_sum = lru_cache(maxsize=1024)(rank_sum)


def typical(values: Sequence[float]) -> float:
    """The mean without the dearest tenth, so that one runaway trial neither makes nor hides a doubling."""
    return fmean(sorted(values)[: len(values) - len(values) // 10])


def is_doubled(before: float, now: float) -> bool:
    return now > before and now >= ABOUT_DOUBLE * before


class Doubling:
    """The test of one measure of one condition. With no change, it alarms with a chance of at most `risk`.

    An unknown amount counts as nothing toward an alarm, and as endless toward clearing."""

    def __init__(self, before: Sequence[float], risk: float) -> None:
        self._before = tuple(before)
        self._bar = risk / len(LOOKS)
        self.usual = typical(before)

    def suspects(self, amounts: Amounts) -> bool:
        """Whether these few trials leave room for a doubling."""
        at_worst = [math.inf if each is None else each for each in amounts]
        has_a_double = is_doubled(self.usual, max(at_worst, default=0))
        return has_a_double and fmean(at_worst) >= _SUSPICIOUS * self.usual

    def finding(self, amounts: Amounts) -> Literal["cleared", "regressed", "unknown"] | None:
        """The outcome of these fresh trials, or None if it takes more."""
        for size in (each for each in LOOKS if each <= len(amounts)):
            seen = amounts[:size]
            if self._has_doubled(seen) and self.p_value(seen) <= self._bar:
                return "regressed"
            if not self.suspects(seen):
                return "cleared"
            if seen.count(None) == size:
                return "unknown"
        if len(amounts) < LOOKS[-1]:
            return None
        can_alarm = 1 / math.comb(len(self._before) + LOOKS[-1], LOOKS[-1]) <= self._bar
        return "unknown" if None in amounts or (self._has_doubled(amounts) and not can_alarm) else "cleared"

    def p_value(self, amounts: Amounts) -> float:
        return _rank_sum(self._before, tuple(each or 0 for each in amounts))

    def _has_doubled(self, amounts: Amounts) -> bool:
        return is_doubled(self.usual, typical([each or 0 for each in amounts]))
