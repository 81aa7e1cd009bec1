"""A scan of an agent with 5 model calls and 3 tool calls."""

from benchmarks.harness.row import Row
from benchmarks.scan.measuring import scanned
from benchmarks.scanned.cases import CASES


def measure() -> list[Row]:
    return [scanned(CASES["openai"], target=120)]
