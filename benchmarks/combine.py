"""How often `combine` finds the exact pair among 12 faults: python -m benchmarks.combine"""

import contextlib
import random
import statistics

from hardknock_chaos.studies.combination import Combination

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


def main(runs: int = 2000) -> None:
    print("| The pair fails | Other sets fail | Exact pair | Mean trials |\n|---|---|---|---|")
    for pair_fails, others_fail in ((1, 0), (0.9, 0), (0.9, 0.02), (0.9, 0.05), (0.7, 0.02)):
        exact, trials = zip(*(simulate(seed, pair_fails, others_fail) for seed in range(runs)), strict=True)
        found, cost = sum(exact) / runs, statistics.mean(trials)
        print(f"| {pair_fails:.0%} | {others_fail:.0%} | {found:.1%} | {cost:.0f} |")


if __name__ == "__main__":
    main()
