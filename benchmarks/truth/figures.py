"""What answers cost and how much they miss, where no risk is stated: python -m benchmarks.truth.figures"""

import argparse
import random
import tempfile
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks.truth.grammar import Agent, Profile, Setup, Step
from benchmarks.truth.simulation import Simulation
from hardknock_chaos.results import RunResult

_REFUSAL = {"kind": "rate_limit", "service": "api"}
_BY_COUNT = Profile((_REFUSAL,), "times", tuple(range(1, 17)), "search")
_BY_CHANCE = Profile((_REFUSAL,), "probability", tuple(n / 20 for n in range(1, 17)), "search")
_DROPS = (0, 0.2)


def _agent(steps: int, retries: int, flake: float = 0, dips: tuple[int, ...] = ()) -> Agent:
    own = (Step(f"call-{n}", retries=retries, wait=0.15, dips=dips) for n in range(steps))
    return Agent(tuple(own), flake=flake)


def _run(setup: Setup, seed: int) -> RunResult:
    with tempfile.TemporaryDirectory(prefix="hardknock-truth-") as folder:
        return Simulation(Path(folder), seed).run(setup).result


def _starts(result: RunResult) -> int:
    return sum(each.purpose != "mutant" for each in result.trials)


def _sharp(steps: int, flake: float, seed: int) -> Setup:
    return Setup({"a": _agent(steps, 1 + seed % 15, flake)}, _BY_COUNT, keys={"limits": {"trials": 150}})


def _gradual(seed: int) -> Setup:
    return Setup({"a": _agent(3, 1 + seed % 4)}, _BY_CHANCE, keys={"limits": {"trials": 150}})


def _search(make: Callable[[int], Setup], seed: int) -> tuple[int, bool]:
    result = _run(make(seed), seed)
    return _starts(result), any(each.certified for each in result.envelopes)


def _misses_a_dip(seed: int) -> bool:
    rng = random.Random(seed)
    edge = rng.randint(6, 13)
    dip = rng.randint(2, edge - 2)
    (envelope,) = _run(Setup({"a": _agent(1, edge, dips=(dip, dip + 1))}, _BY_COUNT), seed).envelopes
    return envelope.certified and (envelope.holds_up_to or 0) >= dip


def _hunt(flake: float, seed: int) -> tuple[int, bool]:
    """Two steps share the one retry. The others repeat their request without it."""
    pair = sorted(random.Random(seed).sample(range(12), 2))
    steps = (
        Step(f"call-{n}", retries=1) if n in pair else Step(f"call-{n}", gives_up="repeat") for n in range(12)
    )
    profile = Profile(tuple(_REFUSAL | {"at": at, "times": 1} for at in range(1, 13)), combine=True)
    result = _run(Setup({"a": Agent(tuple(steps), budget=1, flake=flake)}, profile), seed)
    return _starts(result), [each.faults for each in result.interactions] == [pair]


def _nights(seed: int) -> tuple[list[tuple[int, bool]], dict[float, list[bool]]]:
    """A baseline of 25 agents at 95%, each with a fault and without. Then quiet nights, and ones on which
    the first agent has dropped under its fault."""
    sound = _agent(1, 1, flake=0.05)
    agents = {f"agent-{n}": sound for n in range(25)}
    setup = Setup(agents, Profile((_REFUSAL | {"times": 1},)), keys={"limits": {"trials": 2000}})

    def dropped(rate: float) -> Setup:
        worse = replace(sound, steps=(replace(sound.steps[0], shaky=1 - rate / 0.95),))
        return replace(setup, agents=agents | {"agent-0": worse})

    with tempfile.TemporaryDirectory(prefix="hardknock-truth-") as folder:
        simulation = Simulation(Path(folder), seed)
        simulation.record(setup)

        def nights(tonight: Setup, count: int) -> list[RunResult]:
            return [simulation.run(tonight, against_baseline=True).result for _ in range(count)]

        quiet = [(_starts(each), each.exit_code == 1) for each in nights(setup, 20)]
        return quiet, {rate: [each.exit_code == 1 for each in nights(dropped(rate), 5)] for rate in _DROPS}


def _nights_of_a_set(seed: int) -> dict[str, list[tuple[int, bool]]]:
    """A baseline of 2,000 tasks, a tenth of them unsolvable. Then nights on which a third of the others has
    got worse, or none."""
    sound = _agent(1, 1)
    kinds = {"unsolvable": replace(sound, flake=1)}
    tasks = {"unsolvable": 200, "touched": 600, "plain": 1200}
    setup = Setup({"a": replace(sound, by_kind=kinds)}, Profile((_REFUSAL | {"times": 1},)), tasks=tasks)
    changes = {
        "nothing changes": sound,
        "a third fail with no fault": kinds["unsolvable"],
        "a third fail under the fault": _agent(1, 0),
    }
    with tempfile.TemporaryDirectory(prefix="hardknock-truth-") as folder:
        simulation = Simulation(Path(folder), seed)
        simulation.record(setup)

        def night(touched: Agent) -> tuple[int, bool]:
            tonight = replace(setup, agents={"a": replace(sound, by_kind=kinds | {"touched": touched})})
            result = simulation.run(tonight, against_baseline=True).result
            return _starts(result), result.exit_code != 0

        return {name: [night(touched) for _ in range(4)] for name, touched in changes.items()}


def _row(name: str, outcomes: list[tuple[int, bool]], what: str) -> None:
    trials, counted = zip(*outcomes, strict=True)
    print(
        f"{name}: {sum(counted)} of {len(counted)} {what}; {fmean(trials):.0f} trials, at most {max(trials)}",
        flush=True,
    )


def _searches(pool: Executor) -> None:
    searches = {
        "a sharp edge, 1 step": (partial(_sharp, 1, 0), 60),
        "a sharp edge, 3 steps": (partial(_sharp, 3, 0), 60),
        "a sharp edge, 200 steps": (partial(_sharp, 200, 0), 15),
        "a sharp edge, 3 steps, 95% at best": (partial(_sharp, 3, 0.05), 60),
        "a gradual fall, 3 steps": (_gradual, 60),
    }
    for name, (make, runs) in searches.items():
        _row(f"Search, {name}", list(pool.map(partial(_search, make), range(runs))), "certified")
    print(f"Search, a dip to 50%: {sum(pool.map(_misses_a_dip, range(200)))} of 200 certified past it")


def _hunts(pool: Executor) -> None:
    for flake in (0, 0.05, 0.2):
        hunts = list(pool.map(partial(_hunt, flake), range(60)))
        _row(
            f"Combine, one pair among 12 faults, {flake:.0%} of other trials failing", hunts, "named exactly"
        )


def _gates(pool: Executor) -> None:
    quiet, drops = zip(*pool.map(_nights, range(4)), strict=True)
    _row("Gate, 50 conditions at 95%", [night for own in quiet for night in own], "nights raised an alarm")
    for rate in _DROPS:
        alarms = [alarm for own in drops for alarm in own[rate]]
        print(
            f"Gate, one condition drops to {rate:.0%}: {sum(alarms)} of {len(alarms)} nights raised an alarm"
        )


def _gates_of_a_set(pool: Executor) -> None:
    baselines = list(pool.map(_nights_of_a_set, range(10)))
    for name in baselines[0]:
        _row(f"Gate, 2,000 tasks, {name}", [it for own in baselines for it in own[name]], "nights not green")


def main() -> None:
    parts = {"search": _searches, "combine": _hunts, "gate": _gates, "set": _gates_of_a_set}
    parser = argparse.ArgumentParser(description="Measure what answers cost, and how much they miss.")
    parser.add_argument("--only", action="append", choices=parts)
    chosen = parser.parse_args().only or parts
    with ProcessPoolExecutor() as pool:
        for name in chosen:
            parts[name](pool)


if __name__ == "__main__":
    main()
