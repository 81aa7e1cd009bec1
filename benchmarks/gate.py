"""False alarms, catches and cost of the nightly gate, simulated: python -m benchmarks.gate"""

import random
import statistics
from collections.abc import Sequence

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.results import Trial
from hardknock_chaos.results.gate import Condition
from hardknock_chaos.studies.agenda import Brief
from hardknock_chaos.studies.gate import night as nightly

CONDITIONS, BASELINE_TRIALS, TARGET = 50, 30, 0.8
_ENDS = {
    verdict: Trial(id="t", purpose="gate", agent="a", task="t", verdict=verdict)
    for verdict in ("pass", "fail", "inconclusive")
}


def recorded(name: int, rate: float, chance: random.Random) -> Condition:
    """Drawn until it holds, since only such conditions are in a baseline."""
    while (
        successes := sum(chance.random() < rate for _ in range(BASELINE_TRIALS))
    ) < TARGET * BASELINE_TRIALS:
        pass
    return Condition(agent=str(name), task="t", successes=successes, trials=BASELINE_TRIALS)


def outcomes(
    seed: int, before: Sequence[float], now: Sequence[float], otherwise: str = "fail"
) -> tuple[list[str], int]:
    """Each condition's outcome, and the trials that it took. Each night has a fresh baseline."""
    chance = random.Random(seed)
    conditions = [recorded(name, rate, chance) for name, rate in enumerate(before)]

    brief = Brief(Campaign.model_construct(), "simulated", seed, int)
    watches, trials = [nightly.Watch(condition, brief) for condition in conditions], 0
    for study in (study for stage in nightly.night(watches) for study in stage):
        while orders := list(iter(study.ask, None)):
            trials += len(orders)
            for order in orders:
                passes = chance.random() < now[int(order.subject.agent)]
                study.tell(order, _ENDS["pass" if passes else otherwise])
    return [each.screened().outcome for each in watches], trials


def night(seed: int, before: Sequence[float], first_now: float | None = None) -> tuple[set[int], int]:
    """The conditions that raise an alarm, and the trials that it took."""
    found, trials = outcomes(seed, before, [before[0] if first_now is None else first_now, *before[1:]])
    return {name for name, outcome in enumerate(found) if outcome == "regressed"}, trials


UNJUDGED = {
    "5% in all": [0.95] * CONDITIONS,
    "70% in one": [0.3] + [1.0] * (CONDITIONS - 1),
    "90% in one": [0.1] + [1.0] * (CONDITIONS - 1),
}


def share_unknown(judged: Sequence[float], nights: int) -> float:
    found = (outcomes(seed, [1.0] * CONDITIONS, judged, "inconclusive")[0] for seed in range(nights))
    return sum("unknown" in each for each in found) / nights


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
    print("\n| Unjudged trials, of 50 conditions at 1 | Nights with an `unknown` |\n|---|---|")
    for name, judged in UNJUDGED.items():
        print(f"| {name} | {share_unknown(judged, nights):.1%} |")


if __name__ == "__main__":
    main()
