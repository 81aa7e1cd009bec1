"""The Python openai SDK waits 600 s for a reply, three times."""

from benchmarks.clock.clients import speed_up
from benchmarks.field.cells import NO_REPLY
from benchmarks.harness.row import Row


def measure() -> list[Row]:
    return speed_up("openai", "three stalls", NO_REPLY, tries=3, target=500, rounds=3)
