"""A scan of the same agent on a task of 100 calls, whose conversation grows with each."""

from dataclasses import replace

from benchmarks.harness.row import Row
from benchmarks.scan.measuring import scanned
from benchmarks.scanned.cases import CASES, ORDER, POLICY


def measure() -> list[Row]:
    case = CASES["openai"]
    return [scanned(replace(case, script=(ORDER, POLICY) * 23 + case.script), target=600)]
