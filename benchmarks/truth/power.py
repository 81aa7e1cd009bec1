"""How often a night catches a fall, beside what its baseline says and what `--detect` promises."""

import gc
import random
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import trio

from benchmarks.truth.binomial import at_least
from benchmarks.truth.grammar import Agent, Profile, Setup, Step
from benchmarks.truth.nights import FALSE_ALARMS
from benchmarks.truth.simulation import SimulatedRun, Simulation
from hardknock_chaos import api
from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.history import History
from hardknock_chaos.results import RunResult, Trial
from hardknock_chaos.results.gate import Condition
from hardknock_chaos.studies.regression.sensitivity import Night
from hardknock_chaos.studies.study import TrialRequest

_PROMISED = 0.9
_SIGNIFICANCE = 0.001
_SOUND = 0.95
_KEYS = {"limits": {"trials": 100_000, "duration": "24h"}}
_REFUSAL = Profile(({"kind": "rate_limit", "service": "api", "times": 1},))


@dataclass(frozen=True)
class Fall:
    """A campaign, and the same after one of its conditions has fallen from 95% to `detect`, or to 50%."""

    name: str
    before: Setup
    after: Setup
    detect: float | None
    baselines: int
    nights: int
    """After the fall, for each baseline. A quarter as many are quiet."""

    def is_in(self, condition: Condition) -> bool:
        return condition.agent == "agent-0" and bool(condition.faults) == bool(self.before.profile)


def _among(conditions: int, detect: float | None, baselines: int, nights: int) -> Fall:
    agents = {f"agent-{n}": Agent((), flake=1 - _SOUND) for n in range(conditions)}
    before = Setup(agents, keys=_KEYS | {"controls": 0})
    after = replace(before, agents=agents | {"agent-0": Agent((), flake=1 - (detect or 0.5))})
    return Fall(f"1 of {conditions} conditions", before, after, detect, baselines, nights)


def _at_one_step(name: str, budget: int | None, baselines: int, nights: int) -> Fall:
    """With one retry for all its steps, the agent can be struck at only one in a trial."""
    steps = tuple(Step(f"call-{n}", retries=1) for n in range(3))
    sound = Agent(steps, budget, flake=1 - _SOUND)
    worse = replace(sound, steps=(steps[0], replace(steps[1], shaky=1 - 0.5 / _SOUND), steps[2]))
    before, after = (Setup({"agent-0": each}, _REFUSAL, keys=_KEYS) for each in (sound, worse))
    return Fall(f"1 of 3 steps, {name}", before, after, 0.5, baselines, nights)


def _of_a_set(baselines: int, nights: int) -> Fall:
    sound = Agent((Step("call", retries=1),), flake=1 - _SOUND)
    worse = replace(sound, steps=(replace(sound.steps[0], shaky=1 - 0.5 / _SOUND),))
    tasks = {"plain": 100}
    before, after = (Setup({"agent-0": each}, _REFUSAL, keys=_KEYS, tasks=tasks) for each in (sound, worse))
    return Fall("a set of 100 tasks", before, after, 0.5, baselines, nights)


FALLS = (
    _among(50, 0.5, baselines=7, nights=24),
    _among(50, None, baselines=10, nights=8),
    _among(5, 0.7, baselines=4, nights=12),
    _at_one_step("struck together", None, baselines=3, nights=12),
    _at_one_step("struck alone", 1, baselines=3, nights=12),
    _of_a_set(baselines=2, nights=12),
)


class _TossedRun(SimulatedRun):
    """An agent with no steps needs no gateway. Its trial is one draw, so that many nights can be run."""

    async def run(self, request: TrialRequest, scope: trio.CancelScope) -> Trial:
        if request.mutant:
            return await super().run(request, scope)
        self._launches += 1
        agent, task = request.subject.agent, request.subject.task
        fails = random.Random(self._luck(request)).random() < self._setup.agents[agent].flake
        trial = Trial(
            id=f"t-{self._launches}",
            purpose=request.purpose,
            agent=agent,
            task=task,
            repeat=request.repeat,
            verdict="fail" if fails else "pass",
        )
        self._state.add(trial, History())
        return trial


class Nights(Simulation):
    """A simulation in which an agent with no steps takes next to no time."""

    def nights(self, setup: Setup, count: int) -> list[RunResult]:
        """They load their campaign once, since that takes as long as hundreds of trials."""
        with patch.object(api, "load_campaign", cache(load_campaign)):
            return [self.run(setup, against_baseline=True).result for _ in range(count)]

    def _run_of(self, setup: Setup, seed: int) -> SimulatedRun:
        return super()._run_of(setup, seed) if setup.agent.steps else _TossedRun(setup, seed, None)


@dataclass(frozen=True)
class Seen:
    """One baseline and its nights."""

    trials: int
    stated: float
    stated_trials: int
    caught: list[bool]
    false_alarms: list[bool]
    """For every night, quiet or not, whether a condition that had not fallen regressed."""
    quiet_trials: list[int]


def seen(fall: Fall, seed: int) -> Seen:
    with tempfile.TemporaryDirectory(prefix="hardknock-truth-") as folder:
        simulation, conditions = Nights(Path(folder), seed), list[Condition]()
        while not any(map(fall.is_in, conditions)):  # What a baseline leaves out, it promises nothing of.
            recorded = simulation.record(fall.before, fall.detect)
            conditions = recorded.recorded.held if recorded.recorded and recorded.exit_code == 0 else []
        trials, night = len(recorded.trials), Night(conditions)
        fallen = simulation.nights(fall.after, fall.nights)
        quiet = simulation.nights(fall.before, fall.nights // 4)

    def alarms(result: RunResult) -> list[bool]:
        assert result.gate
        return [fall.is_in(each.condition) for each in result.gate.regressions]

    chances = night.chances(next(filter(fall.is_in, conditions)))
    return Seen(
        trials,
        stated=chances.first if chances.later is None else chances.later,
        stated_trials=night.quiet_trials,
        caught=[each.exit_code == 1 and any(alarms(each)) for each in fallen],
        false_alarms=[not all(alarms(each)) for each in fallen] + [each.exit_code == 1 for each in quiet],
        quiet_trials=[len(each.trials) for each in quiet],
    )


def problems(fall: Fall, all_seen: Sequence[Seen]) -> list[str]:
    caught = [night for each in all_seen for night in each.caught]
    alarms = [night for each in all_seen for night in each.false_alarms]
    stated, nights, count = fmean(each.stated for each in all_seen), len(caught), sum(caught)
    p_values = {
        "it catches less than it says": at_least(nights - count, nights, 1 - stated),
        "it catches more than it says": at_least(count, nights, stated),
        "it catches less than it promises": at_least(nights - count, nights, 1 - _PROMISED)
        if fall.detect
        else 1,
        "too many false alarms": at_least(sum(alarms), len(alarms), FALSE_ALARMS),
    }
    return [problem for problem, p_value in p_values.items() if p_value < _SIGNIFICANCE]


def _row(fall: Fall, all_seen: Sequence[Seen]) -> list[str]:
    caught = [night for each in all_seen for night in each.caught]
    alarms = [night for each in all_seen for night in each.false_alarms]
    quiet = fmean(trials for each in all_seen for trials in each.quiet_trials)
    return [
        fall.name,
        str(fall.detect or "none"),
        f"{sum(caught)} of {len(caught)} ({fmean(caught):.0%})",
        f"{fmean(each.stated for each in all_seen):.0%}",
        f"{sum(alarms)} of {len(alarms)}",
        f"{fmean(each.trials for each in all_seen):,.0f}",
        f"{quiet:.0f} ({fmean(each.stated_trials for each in all_seen):.0f})",
    ]


def holds(first_seed: int, jobs: int) -> bool:
    """Print the table, and return whether no row is red."""
    began, red = time.monotonic(), []
    rows = [["Fall in", "--detect", "Caught", "Stated", "False alarms", "Baseline", "Quiet night (stated)"]]
    # With the default threshold, the collector goes through a night's trials many times over.
    with ProcessPoolExecutor(jobs, initializer=gc.set_threshold, initargs=(100_000,)) as pool:
        for fall in FALLS:
            seeds = range(first_seed, first_seed + fall.baselines)
            all_seen = list(pool.map(seen, [fall] * len(seeds), seeds))
            rows.append(_row(fall, all_seen))
            red += [f"RED {fall.name}, --detect {fall.detect}: {it}" for it in problems(fall, all_seen)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    print(f"The gate's power: {time.monotonic() - began:.0f} s\n", *table, *red, "", sep="\n", flush=True)
    return not red
