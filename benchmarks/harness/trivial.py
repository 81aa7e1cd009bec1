"""200 graded trials of a trivial agent, beside inspect-ai running the same agent and check."""

import json
from pathlib import Path

from benchmarks.harness.row import Row, peer
from benchmarks.harness.running import (
    JOBS,
    TRIVIAL_AGENT,
    TRIVIAL_CHECK,
    Cost,
    cost_of,
    cost_of_trials,
    scratch,
)

TRIALS = 200
ROUNDS = 3
# Its telemetry is off unless INSPECT_TELEMETRY is set, and it has no update check.
_TASK = f"""
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import CORRECT, INCORRECT, Score, accuracy, scorer
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

@solver
def agent():
    async def solve(state, generate):
        await sandbox().exec(["sh", "-c", {TRIVIAL_AGENT!r}])
        return state
    return solve

@scorer(metrics=[accuracy()])
def check():
    async def score(state, target):
        result = await sandbox().exec(["sh", "-c", {TRIVIAL_CHECK!r}])
        return Score(value=CORRECT if result.success else INCORRECT)
    return score

@task
def trivial():
    samples = [Sample(input="Write the answer.") for _ in range({TRIALS})]
    return Task(dataset=samples, solver=agent(), scorer=check(), sandbox="local")
"""


def _inspect(folder: Path) -> Cost:
    (folder / "task.py").write_text(_TASK)
    inspect = peer("inspect-ai", "inspect")
    limits = ["--max-samples", str(JOBS), "--max-subprocesses", str(JOBS)]
    cost = cost_of([inspect, "eval", "task.py", "--model", "none", "--display", "none", *limits], folder)
    (log,) = (folder / "logs").glob("*.eval")
    cost_of([inspect, "log", "dump", "--header-only", str(log)], folder)
    results = json.loads((folder / "output.log").read_text())["results"]
    if (results["completed_samples"], results["scores"][0]["metrics"]["accuracy"]["value"]) != (TRIALS, 1):
        raise SystemExit(f"inspect-ai did not pass every sample: {results}")
    return cost


def _round() -> tuple[Cost, Cost]:
    with scratch() as ours, scratch() as theirs:
        return cost_of_trials(ours, TRIALS), _inspect(theirs)


def measure() -> list[Row]:
    sides = zip(*(_round() for _ in range(ROUNDS)), strict=True)
    ours, theirs = (sorted(costs, key=lambda cost: cost.seconds)[ROUNDS // 2] for costs in sides)
    ratio = ours.seconds / theirs.seconds
    return [
        Row(
            f"{TRIALS} graded trials of a trivial agent, whole command",
            f"{ours.seconds:.1f} s ({ours.cpu_seconds:.1f} s of CPU)",
            f"inspect-ai: {theirs.seconds:.1f} s ({theirs.cpu_seconds:.1f} s of CPU)",
            ratio,
            "0.5x",
            ratio <= 0.5,
        )
    ]
