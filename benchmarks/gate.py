"""False alarms, catches and cost of the nightly gate, simulated: python -m benchmarks.gate"""

import random
import statistics
from collections.abc import Sequence

from hardknock_chaos.results import Trial
from hardknock_chaos.results.gate import Baseline, Condition
from hardknock_chaos.studies.gate.screening import Night
from hardknock_chaos.studies.gate.series import Series

CONDITIONS, BASELINE_TRIALS, TARGET = 50, 30, 0.8
_ENDS = {
    passed: Trial(id="t", purpose="gate", agent="a", task="t", verdict="pass" if passed else "fail")
    for passed in (True, False)
}


def recorded(name: int, rate: float, chance: random.Random) -> Condition:
    """Drawn until it holds, since only such conditions are in a baseline."""
    while (
        successes := sum(chance.random() < rate for _ in range(BASELINE_TRIALS))
    ) < TARGET * BASELINE_TRIALS:
        pass
    return Condition(agent=str(name), task="t", successes=successes, trials=BASELINE_TRIALS)


def night(seed: int, before: Sequence[float], first_now: float | None = None) -> tuple[set[int], int]:
    """The conditions that raise an alarm, and the trials that it took. Each night has a fresh baseline."""
    chance = random.Random(seed)
    conditions = [recorded(name, rate, chance) for name, rate in enumerate(before)]
    rates = [before[0] if first_now is None else first_now, *before[1:]]

    def run(stage: Sequence[Series]) -> int:
        for series in stage:
            while orders := list(iter(series.ask, None)):
                for order in orders:
                    series.tell(order, _ENDS[chance.random() < rates[int(order.subject.agent)]])
        return sum(len(series.trials) for series in stage)

    gate = Night(Baseline(baseline="simulated", target=TARGET, pins={}, conditions=conditions))
    trials = run(gate.screens) + run(gate.confirming())
    return {int(each.condition.agent) for each in gate.screened() if each.outcome == "regressed"}, trials


MIXED = [0.95] * 15 + [0.9] * 5 + [1.0] * 30


def main(nights: int = 2000) -> None:
    print("| Conditions | Nights with a false alarm | Trials on a quiet night: mean, p95 |\n|---|---|---|")
    suites = {"30 at 1, 15 at 0.95, 5 at 0.9": MIXED, "all at 0.95": [0.95] * 50, "all at 0.85": [0.85] * 50}
    for name, rates in suites.items():
        alarms, trials = zip(*(night(seed, rates) for seed in range(nights)), strict=True)
        cost = f"{statistics.mean(trials):.0f}, {sorted(trials)[nights * 95 // 100]}"
        print(f"| {name} | {sum(map(bool, alarms)) / nights:.2%} | {cost} |")
    print("\n| One of 50 conditions at 0.95 drops to | Caught |\n|---|---|")
    for rate in (0, 0.2, 0.5, 0.7):
        caught = sum(0 in night(seed, [0.95] * CONDITIONS, rate)[0] for seed in range(nights))
        print(f"| {rate} | {caught / nights:.1%} |")


if __name__ == "__main__":
    main()
