"""Whether many waiting agents take longer than their waits."""

from benchmarks.harness.row import Row
from benchmarks.harness.running import TRIVIAL_AGENT, cost_of_trials, scratch

TRIALS, AT_ONCE, SLEEP = 256, 64, 5


def measure() -> list[Row]:
    with scratch() as folder:
        ours = cost_of_trials(folder, TRIALS, agent=f"sleep {SLEEP}; {TRIVIAL_AGENT}", jobs=AT_ONCE).seconds
    ideal = TRIALS / AT_ONCE * SLEEP
    work = f"{TRIALS} trials of an agent that sleeps {SLEEP} s, {AT_ONCE} at a time"
    return [
        Row(work, f"{ours:.1f} s", f"the ideal: {ideal:.0f} s", ours / ideal, "1.3x", ours / ideal <= 1.3)
    ]
