"""The binomial tail, apart from the product's own statistics."""

from math import exp, fsum, lgamma, log


def at_least(count: int, trials: int, chance: float) -> float:
    if count <= 0 or (chance >= 1 and count <= trials):
        return 1.0
    if chance <= 0 or count > trials:
        return 0.0
    ways = lgamma(trials + 1)
    logs = (
        ways - lgamma(k + 1) - lgamma(trials - k + 1) + k * log(chance) + (trials - k) * log(1 - chance)
        for k in range(count, trials + 1)
    )
    return min(1.0, fsum(map(exp, logs)))
