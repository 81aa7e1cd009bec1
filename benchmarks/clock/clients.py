"""Agent time over wall time, for a known client at its default settings."""

import sys

from benchmarks.field.cells import Cell, named
from benchmarks.field.measure import obstacle, run_cells, version
from benchmarks.harness.row import Row
from benchmarks.harness.running import scratch
from hardknock_chaos import Trial
from hardknock_chaos.common.units import rough_duration


def speed_up(name: str, work: str, cell: Cell, *, tries: int, target: int, rounds: int) -> list[Row]:
    """The median of `rounds` trials, one at a time. In each the client must give up after `tries`."""
    if reason := obstacle():
        sys.exit(f"{name} cannot run: {reason}.")
    client = named(name)
    with scratch() as folder:
        result = run_cells(
            client, [cell], folder, repeats=rounds, limits={"concurrency": 1, "duration": "10m"}
        )
    trials = [trial for trial in result.trials if trial.purpose == "probe"]
    if [(trial.faults_fired, trial.exit_code) for trial in trials] != [(tries, 1)] * rounds:
        sys.exit(f"{name} did not give up after {tries} tries: {[trial.reason for trial in trials]}")
    median = sorted(trials, key=_ratio)[rounds // 2]
    ours = f"{rough_duration(median.duration_ms / 1000)} of agent time"
    beside = f"{rough_duration(median.wall_ms / 1000)} of wall time"
    ratio = _ratio(median)
    return [
        Row(f"{name} {version(client)}, {work}", ours, beside, ratio, f"{target}x or more", ratio >= target)
    ]


def _ratio(trial: Trial) -> float:
    return trial.duration_ms / trial.wall_ms
