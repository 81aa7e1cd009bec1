"""Drives the algorithm of `combine` alone, for one failing pair among 12 faults."""

import random

from hardknock_chaos.studies.envelopes.combine import Combination

FAULTS = 12


def simulate(seed: int, pair_fails: float, others_fail: float) -> tuple[bool, int]:
    """Whether it reported the pair and nothing else, and how many trials it took."""
    chance = random.Random(f"agent {seed}")
    pair = frozenset(chance.sample(range(FAULTS), 2))
    results = {}

    def run(sets):
        for each in sets:
            failed = chance.random() < (pair_fails if pair <= each else others_fail)
            results.setdefault(each, []).append("failure" if failed else "success")
        yield []
        return results

    combination = Combination(FAULTS, seed, 0.95, run)
    list(combination.stages())
    return combination.together == [pair], sum(map(len, results.values()))
