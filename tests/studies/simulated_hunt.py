"""Drives the hunt of `combine` alone, for one failing pair among 12 faults."""

import contextlib
import random

from hardknock_chaos.studies.envelopes.combine import Combination

FAULTS = 12


def simulate(seed: int, pair_fails: float, others_fail: float) -> tuple[bool, int]:
    """Whether it reported the pair and nothing else, and how many trials it took."""
    chance = random.Random(f"agent {seed}")
    pair = frozenset(chance.sample(range(FAULTS), 2))
    combination, trials = Combination(FAULTS, seed, 0.95), 0
    steps = combination.steps()
    sets = next(steps)
    with contextlib.suppress(StopIteration):
        while True:
            trials += len(sets)
            failed = (chance.random() < (pair_fails if pair <= each else others_fail) for each in sets)
            sets = steps.send(["failure" if each else "success" for each in failed])
    return combination.together == [pair], trials
