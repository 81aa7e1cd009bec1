"""What `clock: skip` costs an agent that never waits, and so gains nothing from it."""

import shlex
import statistics
import sys

from benchmarks.clock.running import CLOCKS, trials_of
from benchmarks.harness.row import Row
from benchmarks.harness.running import scratch

_ROUNDS, _TRIALS = 9, 2
_COMPUTE = """
import json, time
for number in range(100_000):
    json.loads(json.dumps({"at": time.time(), "words": [str(number)] * 20}))
"""
_AGENTS = {
    "computes, and reads the time at each step": shlex.join([sys.executable, "-IS", "-c", _COMPUTE]),
    "starts 500 short programs": "for n in $(seq 500); do cat /dev/null; done",
}


def measure() -> list[Row]:
    return [_row(work, command) for work, command in _AGENTS.items()]


def _row(work: str, command: str) -> Row:
    """The clocks take turns, and each figure is the median of the agent's own wall times."""
    times: dict[str, list[float]] = {clock: [] for clock in CLOCKS}
    with scratch() as folder:
        for clock in CLOCKS * _ROUNDS:
            trials = trials_of(
                command, clock, folder, llm={"script": [{"say": "42"}]}, trials=_TRIALS, jobs=1
            )
            times[clock] += (trial["wall_ms"] for trial in trials)
    real, skip = (statistics.median(times[clock]) for clock in CLOCKS)
    beside = f"`clock: real`: {real:.0f} ms"
    return Row(f"An agent that {work}", f"{skip:.0f} ms", beside, skip / real, "1.03x", skip <= 1.03 * real)
