"""The test that certifies a claim: an e-process, which stays valid whenever the trials stop.

Each level has two accounts. One bets that the level holds, and the other that it is broken. A bet is sized
before its result is used, and is fair for an agent exactly at the target. At the first level that is really
under the target, the winnings for holding are thus a supermartingale. By Ville's inequality, the chance that
they ever reach 1/risk is at most risk. Reaching it certifies the level: see `EProcess._after`. Breaking is
symmetric. The model (`Belief`) only sizes the bets, so a poor model costs trials, never correctness.
"""

from copy import copy
from math import ceil, inf, log
from typing import Literal, Self

from hardknock_chaos.studies.sample import Result, possibly, surely
from hardknock_chaos.studies.stats.belief import Belief

Side = Literal["both", "hold", "break"]
"""Which bets a trial settles. A trial that strikes every step can show that all of them hold, but not that
any one breaks. A trial that strikes a single step of several can show only a break."""

# Failures are strong evidence, so breaking can do with the smaller share of the risk.
HOLDING_SHARE = 0.8
# Roughly how many updates of one curve a forecast may cost before it extrapolates.
FORECAST_WORK = 150_000


class EProcess:
    """The evidence about a ladder's levels, numbered from 0, mildest first. Immutable.

    Levels up to `held` are certified to hold, and those from `broken` on to break. The risk of a wrong break
    is divided by `tests`, the number of such tests side by side (Bonferroni).
    """

    def __init__(self, levels: int, target: float, confidence: float, tests: int = 1) -> None:
        if levels < 1 or not 0 < target < 1 or not 0 < confidence < 1:
            raise ValueError("A search needs a level, and a target and a confidence between 0 and 1.")
        self.levels, self.target = levels, target
        self.hold_bar = -log(HOLDING_SHARE * (1 - confidence))
        self.break_bar = -log((1 - HOLDING_SHARE) * (1 - confidence) / tests)
        # The log winnings that each level still lacks; minus infinity once it has had enough.
        self._to_hold = [self.hold_bar] * levels
        self._to_break = [self.break_bar] * levels
        # An unjudged result is a failure to one model and a success to the other. Until then they are one.
        self.pessimistic = self.optimistic = Belief.prior(levels, target)
        self.held, self.broken = -1, levels
        # Forecasts and imagined results mostly come true, so their work is kept.
        self._futures: dict[tuple[int, Result, Side | None], Self] = {}

    @property
    def unknown(self) -> range:
        return range(self.held + 1, self.broken)

    def after(self, level: int, result: Result, side: Side | None = "both") -> Self:
        """The evidence after one more result. With no `side`, only the model learns: no bet is settled."""
        if (level, result, side) not in self._futures:
            self._futures[level, result, side] = self._after(level, result, side)
        return self._futures[level, result, side]

    def _after(self, level: int, result: Result, side: Side | None) -> Self:
        new = copy(self)
        new._futures = {}
        passed, may_have_passed = surely(result), possibly(result)
        if passed is not None and side in ("both", "hold"):
            new._bet_on_holding(level, passed)
        if side in ("both", "break"):
            new._bet_on_breaking(level, may_have_passed)
        # Here levels are certified, from each end of the ladder inward.
        while new.unknown and new._to_hold[new.held + 1] <= 0:
            new.held += 1
        while new.unknown and new._to_break[new.broken - 1] <= 0:
            new.broken -= 1
        if result != "cancelled":
            new.pessimistic = self.pessimistic if passed is None else self.pessimistic.after(level, passed)
            agreed = self.optimistic is self.pessimistic and passed == may_have_passed
            new.optimistic = new.pessimistic if agreed else self.optimistic.after(level, may_have_passed)
        return new

    def need_to_hold(self, level: int) -> float:
        return max(self._to_hold[self.held + 1 : level + 1])

    def need_to_break(self, level: int) -> float:
        return max(self._to_break[level : self.broken])

    def passes_to_hold(self, level: int, most_played: float = inf) -> int:
        """How many passes in a row at this unknown level would certify it. Many are extrapolated."""
        e_process, passes = self, 0
        most_played = min(most_played, FORECAST_WORK / len(self.pessimistic.weights))
        while level in e_process.unknown and passes < most_played:
            e_process, passes = e_process.after(level, "success"), passes + 1
        if level not in e_process.unknown:
            return passes
        rate = e_process.pessimistic.rates_if_holding(level, range(level, level + 1))[0]
        return passes + ceil(e_process.need_to_hold(level) / log(rate / self.target))

    def failures_to_break(self, level: int, most: float = inf) -> int:
        """How many failures in a row at this unknown level would certify it as broken, up to `most`."""
        e_process, failures = self, 0
        while level in e_process.unknown and failures < most:
            e_process, failures = e_process.after(level, "failure"), failures + 1
        return failures

    def _bet_on_holding(self, level: int, success: bool) -> None:
        milder = range(self.held + 1, min(level + 1, self.broken))
        self._to_hold = self._to_hold.copy()
        for index, rate in zip(milder, self.pessimistic.rates_if_holding(level, milder), strict=True):
            if rate > self.target:
                self._to_hold[index] = self._settle(self._to_hold[index], rate, success)

    def _bet_on_breaking(self, level: int, success: bool) -> None:
        harsher = range(max(level, self.held + 1), self.broken)
        self._to_break = self._to_break.copy()
        for index, rate in zip(harsher, self.optimistic.rates_if_broken(level, harsher), strict=True):
            if rate < self.target:
                self._to_break[index] = self._settle(self._to_break[index], rate, success)

    def _settle(self, need: float, rate: float, success: bool) -> float:
        """The evidence still needed after a bet that the success rate is `rate`, and not the target."""
        need -= log(rate / self.target if success else (1 - rate) / (1 - self.target))
        return need if need > 0 else -inf
