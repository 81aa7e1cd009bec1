"""The memory that an agent costs by printing a great deal."""

from benchmarks.harness.row import Row
from benchmarks.harness.running import TRIVIAL_AGENT, cost_of_trials, scratch

_LINE = "step 1234 of the build finished, and here is a line about it that fills the width"


def _peak_mb(printed: int) -> float:
    agent = f"yes '{_LINE}' | head -c {printed}; {TRIVIAL_AGENT}"
    with scratch() as folder:
        return cost_of_trials(folder, 1, agent=agent).peak_mb


def measure() -> list[Row]:
    quiet = _peak_mb(1000)
    more = _peak_mb(10**9) - quiet
    beside = f"1 KB of output: {quiet:.0f} MB"
    return [
        Row("1 GB of agent output, peak memory", f"{more:.0f} MB more", beside, None, "100 MB", more < 100)
    ]
