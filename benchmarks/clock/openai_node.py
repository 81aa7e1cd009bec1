"""The npm openai SDK under a stall. Node's fetch has a timer that ticks twice a second meanwhile."""

from benchmarks.clock.clients import speed_up
from benchmarks.field.cells import NO_REPLY
from benchmarks.harness.row import Row


def measure() -> list[Row]:
    return speed_up("openai-node", "three stalls", NO_REPLY, tries=3, target=40, rounds=3)
