"""Drives the nights of a gate alone, on conditions that are a success rate each."""

import random
from collections.abc import Sequence

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.results import Trial
from hardknock_chaos.results.gate import Condition
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.regression import check as nightly

BASELINE_TRIALS, TARGET = 30, 0.8
_ENDS = {
    verdict: Trial(id="t", purpose="gate", agent="a", task="t", verdict=verdict)
    for verdict in ("pass", "fail")
}


def recorded(name: int, rate: float, chance: random.Random) -> Condition:
    """Drawn until it holds, since only such conditions are in a baseline."""
    while (
        successes := sum(chance.random() < rate for _ in range(BASELINE_TRIALS))
    ) < TARGET * BASELINE_TRIALS:
        pass
    return Condition(agent=str(name), task="t", successes=successes, trials=BASELINE_TRIALS)


def outcomes(seed: int, before: Sequence[float], now: Sequence[float]) -> tuple[list[str], int]:
    """Each condition's outcome, and the trials that it took. Each night has a fresh baseline."""
    chance = random.Random(seed)
    conditions = [recorded(name, rate, chance) for name, rate in enumerate(before)]

    context = WorkflowContext(Campaign.model_construct(), "simulated", seed, int)
    watches, trials = [nightly.RegressionCheck(condition, context) for condition in conditions], 0
    for study in (study for stage in nightly.gate_stages(watches) for study in stage):
        while requests := list(iter(study.ask, None)):
            trials += len(requests)
            for request in requests:
                passes = chance.random() < now[int(request.subject.agent)]
                study.tell(request, _ENDS["pass" if passes else "fail"])
    return [each.screened().outcome for each in watches], trials


def night(seed: int, before: Sequence[float], first_now: float | None = None) -> tuple[set[int], int]:
    """The conditions that raise an alarm, and the trials that it took."""
    found, trials = outcomes(seed, before, [before[0] if first_now is None else first_now, *before[1:]])
    return {name for name, outcome in enumerate(found) if outcome == "regressed"}, trials


MIXED = [0.95] * 15 + [0.9] * 5 + [1.0] * 30
