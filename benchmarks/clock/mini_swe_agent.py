"""mini-swe-agent through its whole back-off. It draws a spinner every 80 ms meanwhile."""

from benchmarks.clock.clients import speed_up
from benchmarks.field.cells import ALWAYS_500
from benchmarks.harness.row import Row


def measure() -> list[Row]:
    return speed_up("mini-swe-agent", "its whole back-off", ALWAYS_500, tries=30, target=15, rounds=1)
