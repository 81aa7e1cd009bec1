"""A Bayesian model of the success rate at each level. It picks levels and sizes bets, certifying nothing."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from math import exp, log
from operator import mul
from typing import NamedTuple

# Width of the fall, in sixteenths of the ladder, and its prior weight. Width 0 is a step.
WIDTHS = {0.0: 0.6, 0.35: 0.25, 1.2: 0.15}
# The exact place of a gradual fall matters little, so only this many are tried.
PLACES = {0.35: 17, 1.2: 9}
# Prior weight of a step down to a rate a little under the target.
SAGGING = 0.02
# Keeps every curve alive, so that a mean over any of them exists.
NEGLIGIBLE = 1e-200


class Curve(NamedTuple):
    """Success rate by level: it falls from `top` to `bottom` around the level `middle`."""

    top: float
    middle: float
    width: float
    bottom: float = 0.0

    def rate(self, level: int) -> float:
        if not self.width:
            return self.top if level < self.middle else self.bottom
        return self.top / (1 + exp((level - self.middle) / self.width))


def divergence(rate: float, target: float) -> float:
    """The evidence against `target` that one trial at `rate` yields on average."""
    return rate * log(rate / target) + (1 - rate) * log((1 - rate) / (1 - target))


def _priors(levels: int, target: float) -> Iterator[tuple[Curve, float]]:
    slack = 1 - target
    tops = {1 - 0.005 * slack: 0.75, 1 - 0.2 * slack: 0.15, 1 - 0.5 * slack: 0.075}
    if levels == 1:
        # A lone level has to be decided however close it is to the target.
        tops |= {1 - share * slack: 0.02 for share in (0.75, 0.9)}
        tops |= {target - share * min(slack, target / 2): 0.01 for share in (0.1, 0.3, 0.6)}
        tops |= {0.75 * target: 0.025, 0.4 * target: 0.1, 0.0: 0.6}
        yield from ((Curve(top, levels, 0), weight) for top, weight in tops.items())
        return
    # A fault may also make an agent merely unreliable.
    for middle in _places(levels, 17):
        yield Curve(max(tops), middle, 0, 0.8 * target), SAGGING * max(1, (levels + 1) / 17)
    for share in (0.4, 0.75):
        yield Curve(share * target, levels, 0), 0.01 * levels
    for top, top_weight in tops.items():
        yield Curve(top, levels, 0), top_weight * levels / 8
        for width, weight in WIDTHS.items():
            middles = _places(levels, PLACES.get(width, levels + 1))
            for middle in middles:
                curve = Curve(top, middle, width * levels / 16)
                yield curve, top_weight * weight * (levels + 1) / len(middles)


def _places(levels: int, most: int) -> list[float]:
    gaps = min(levels, most - 1)
    return [gap * levels / gaps - 0.5 for gap in range(gaps + 1)]


class Column:
    """Every curve's rate at one level. A pace is the evidence per trial: positive toward holding."""

    def __init__(self, rates: list[float], target: float) -> None:
        self.success = rates
        self.failure = [1 - rate for rate in rates]
        pace = {rate: divergence(rate, target) * (1 if rate > target else -1) for rate in set(rates)}
        self.ranked = sorted(range(len(rates)), key=rates.__getitem__)
        self.paces = [pace[rates[index]] for index in self.ranked]


class Family:
    """The curves that an agent might follow, those that hold the fewest levels first."""

    def __init__(self, levels: int, target: float) -> None:
        self.levels, self.target = levels, target

        def held(curve: Curve) -> int:
            return bisect_left(range(levels), True, key=lambda level: curve.rate(level) <= target)

        ranked = sorted((held(curve), curve, weight) for curve, weight in _priors(levels, target))
        reaches = [reach for reach, _, _ in ranked]
        total = sum(weight for _, _, weight in ranked)
        self.curves = [curve for _, curve, _ in ranked]
        self.prior = [weight / total for _, _, weight in ranked]
        # At each level, the curves before this index are broken and the rest hold.
        self.split = [bisect_left(reaches, level + 1) for level in range(levels)]
        self.column = lru_cache(maxsize=64)(self._column)

    def _column(self, level: int) -> Column:
        floor = self.target / 80
        return Column([max(floor, curve.rate(level)) for curve in self.curves], self.target)


family = lru_cache(maxsize=8)(Family)


@dataclass(frozen=True)
class Belief:
    """A probability for each curve of a family."""

    family: Family
    weights: list[float]

    @classmethod
    def prior(cls, levels: int, target: float) -> "Belief":
        curves = family(levels, target)
        return cls(curves, curves.prior)

    def after(self, level: int, success: bool) -> "Belief":
        column = self.family.column(level)
        weights = list(map(mul, self.weights, column.success if success else column.failure))
        scale = 1 / sum(weights)
        return Belief(self.family, [weight * scale + NEGLIGIBLE for weight in weights])

    def rate(self, level: int) -> float:
        return float(sum(map(mul, self.weights, self.family.column(level).success)))

    def rates_if_holding(self, level: int, premises: range) -> list[float]:
        """The expected rate at `level`, supposing that each level of `premises` holds."""
        weights, rates = self.weights[::-1], self.family.column(level).success[::-1]
        return _means(weights, rates, [len(weights) - self.family.split[premise] for premise in premises])

    def rates_if_broken(self, level: int, premises: range) -> list[float]:
        """The expected rate at `level`, supposing that each level of `premises` is broken."""
        rates = self.family.column(level).success
        return _means(self.weights, rates, [self.family.split[premise] for premise in premises])

    def chance_to_hold(self, level: int, pace: float = 0) -> float:
        """The chance that `level` holds, and yields at least `pace` of evidence a trial."""
        column = self.family.column(level)
        return sum(map(self.weights.__getitem__, column.ranked[bisect_left(column.paces, pace) :]))

    def chance_to_break(self, level: int, pace: float = 0) -> float:
        """The chance that `level` is broken, and yields at least `pace` of evidence a trial."""
        column = self.family.column(level)
        return sum(map(self.weights.__getitem__, column.ranked[: bisect_left(column.paces, -pace)]))

    def last_holding(self) -> int:
        """The last level that more likely holds than not, or -1."""
        broken = [0.0, *accumulate(self.weights)]
        return bisect_left(self.family.split, 0.5, key=broken.__getitem__) - 1


def _means(weights: list[float], rates: list[float], counts: list[int]) -> list[float]:
    """The weighted mean of the first `count` rates, for each count."""
    if not counts:
        return []
    weights = weights[: max(counts)]
    mass, total = list(accumulate(weights)), list(accumulate(map(mul, weights, rates)))
    return [total[count - 1] / mass[count - 1] for count in counts]
