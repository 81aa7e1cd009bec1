"""Estimates and tests. Each is valid only for a sample whose size was fixed in advance."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist


def wilson(successes: int, trials: int, confidence: float) -> tuple[float, float]:
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    centre = successes + z * z / 2
    reach = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4)
    low, high = (centre - reach) / (trials + z * z), (centre + reach) / (trials + z * z)
    return 0.0 if successes == 0 else low, 1.0 if successes == trials else high


def pass_k(successes: int, trials: int, k: int) -> float:
    """The unbiased estimate of the chance that k trials of one condition all succeed."""
    return math.comb(successes, k) / math.comb(trials, k)


def percentile(values: Sequence[float], percent: int) -> float | None:
    """The percentile by nearest rank, so always a value that was seen."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1] if values else None


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value of matched pairs (McNemar's test). Ties say nothing."""
    pairs, ways, tail = wins + losses, 1, 0
    for count in range(min(wins, losses) + 1):
        tail += ways
        ways = ways * (pairs - count) // (count + 1)
    return min(1.0, 2 * tail / (1 << pairs))


@cache
def is_clearly_most(part: int, whole: int) -> bool:
    """Whether a sample shows, at a risk of 5%, that more than half of all are like its `part`."""
    return 2 * part > whole and sign_test(part, whole - part) < 0.1


def fisher(successes_before: int, trials_before: int, successes: int, trials: int) -> float:
    """Fisher's one-sided p-value: the chance of so few successes now, or fewer, if nothing has changed."""
    passes, total = successes_before + successes, trials_before + trials
    as_few = range(max(0, passes - trials_before), successes + 1)
    ways = sum(math.comb(passes, now) * math.comb(total - passes, trials - now) for now in as_few)
    return ways / math.comb(total, trials)


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values with Holm's correction for multiple tests, in the same order."""
    corrected, highest = list(p_values), 0.0
    for rank, position in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, p_values[position] * (len(p_values) - rank)))
        corrected[position] = highest
    return corrected


def rank_sum(before: Sequence[float], now: Sequence[float]) -> float:
    """The exact one-sided p-value of Wilcoxon's rank-sum test, with ties: the chance of values so high now,
    if nothing has changed. It holds for any distribution, however heavy its tail."""
    pooled = sorted([*before, *now])
    rank = {value: bisect_left(pooled, value) + bisect_right(pooled, value) for value in pooled}
    # ways[k] counts the choices of k values by their sum of ranks: one digit of a long number for each sum.
    digit, ways = len(pooled) + 1, [1] + [0] * len(now)
    for value in pooled:
        for chosen in range(len(now), 0, -1):
            ways[chosen] += ways[chosen - 1] << digit * rank[value]
    as_high = ways[-1] >> digit * sum(rank[value] for value in now)
    return (
        as_high % ((1 << digit) - 1) / math.comb(len(pooled), len(now))
    )  # The remainder adds up the digits.
