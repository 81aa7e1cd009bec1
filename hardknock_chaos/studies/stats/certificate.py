"""Deciding whether one condition reaches the target, for `require`."""

from collections.abc import Callable
from typing import Literal

from hardknock_chaos.studies.sample import Result, Sample, possibly, sure_outcomes
from hardknock_chaos.studies.stats.e_process import EProcess
from hardknock_chaos.studies.stats.estimates import wilson

# A few failures decide a miss, so only that many trials are started until holding is this likely.
_LIKELY_TO_HOLD = 0.75
_SURE_ENOUGH_TO_GIVE_UP = 0.99
_MAX_AHEAD = 64

Outcome = Literal["met", "missed", "undecided"]


class Certificate:
    """A sequential test of one sample. It reads every result for which `counts` is true, whoever ran it."""

    def __init__(
        self,
        sample: Sample[None],
        target: float,
        confidence: float,
        tests: int = 1,
        counts: Callable[[Result], bool] = bool,
    ) -> None:
        self._counts = counts
        self._sample = sample
        self._so_far = EProcess(1, target, confidence, tests)
        self._read = 0

    @property
    def outcome(self) -> Outcome:
        if self._e_process.unknown:
            return "undecided"
        return "met" if self._e_process.held == 0 else "missed"

    @property
    def passes_needed(self) -> int:
        """Passes in a row that would certify the condition; 0 once it is decided."""
        return self._e_process.passes_to_hold(0)

    @property
    def gave_up(self) -> bool:
        """Whether so many trials went unjudged, in a row or in all, that no outcome can be reached."""
        if self.outcome != "undecided":
            return False
        results, target = list(filter(self._counts, self._sample.results)), self._so_far.target
        sure = sure_outcomes(results)
        cannot_be_met = bool(sure) and wilson(sum(sure), len(sure), _SURE_ENOUGH_TO_GIVE_UP)[1] < target
        cannot_be_missed = sum(map(possibly, results)) >= target * len(results)
        return self._sample.is_futile or (cannot_be_met and cannot_be_missed)

    def wanted(self) -> int:
        """The fewest trials, beyond the usable results, that could decide the test."""
        if self.gave_up or self.outcome != "undecided":
            return 0
        early: list[Result] = [each.result for each in self._sample.waiting if each.result]
        e_process = self._e_process
        for result in filter(self._counts, early):
            e_process = e_process.after(0, result)
        failing = e_process.optimistic.chance_to_hold(0) < _LIKELY_TO_HOLD
        needed = e_process.failures_to_break if failing else e_process.passes_to_hold
        return len(early) + max(1, needed(0, _MAX_AHEAD))

    @property
    def _e_process(self) -> EProcess:
        for result in filter(self._counts, self._sample.results[self._read :]):
            self._so_far = self._so_far.after(0, result)
        self._read = len(self._sample.results)
        return self._so_far
