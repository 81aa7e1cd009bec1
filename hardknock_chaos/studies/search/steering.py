"""Which level to try next. No choice made here can make a claim wrong more often."""

from bisect import bisect_left
from collections.abc import Callable, Collection
from math import log

from hardknock_chaos.studies.stats.belief import divergence
from hardknock_chaos.studies.stats.e_process import EProcess, Side

# A bound is not pursued when the chance of certifying it within the budget is under this.
LONG_SHOT = 0.05
# Aim at the furthest level that keeps this share of the nearest level's chance.
REACH = 0.4
# How much more a level that holds is worth than one that is broken.
HOLD_WORTH = 2.0


def next_level(e_process: EProcess, budget: int, given_up: Collection[int]) -> tuple[int, Side] | None:
    """The most useful level and the bound to move, or None if `budget` trials are unlikely to move one."""
    if budget <= 0:
        return None
    levels = [level for level in e_process.unknown if level not in given_up]
    target = e_process.target

    def to_hold(level: int, trials: float) -> float:
        return e_process.pessimistic.chance_to_hold(level, e_process.need_to_hold(level) / trials)

    def to_break(level: int, trials: float) -> float:
        return e_process.optimistic.chance_to_break(level, e_process.need_to_break(level) / trials)

    # Breaking is cheap where it is clear, so look first where a part of the budget would do.
    brisk = min(budget, max(budget / 4, 3 * e_process.break_bar / -log(1 - target)))
    low = _furthest(levels, to_hold, budget, budget)
    high = _furthest(levels[::-1], to_break, budget, brisk)
    if low is None:
        return None if high is None else (high, "break")
    if high is None:
        return low, "hold"
    low_rate, high_rate = e_process.pessimistic.rate(low), e_process.optimistic.rate(high)
    hold_pace = divergence(max(low_rate, target), target) / e_process.need_to_hold(low)
    break_pace = divergence(min(high_rate, target), target) / e_process.need_to_break(high)
    holding = HOLD_WORTH * (low - e_process.held) * hold_pace
    return (low, "hold") if holding > (e_process.broken - high) * break_pace else (high, "break")


def _furthest(
    levels: list[int], chance: Callable[[int, float], float], budget: int, trials: float
) -> int | None:
    if not levels or (nearest := chance(levels[0], budget)) < LONG_SHOT:
        return None
    enough = REACH * nearest
    return levels[bisect_left(levels, True, lo=1, key=lambda level: chance(level, trials) < enough) - 1]
