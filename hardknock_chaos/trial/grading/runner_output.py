"""What a test runner's output says."""

import re

_FAILED_TEST = re.compile(
    r"\b[1-9]\d* (failed|errors?)\b.* in [\d.]+s|^FAILED \(\w+=|^--- FAIL|^\S fail [1-9]|Tests:? +\d+ failed"
    r"|\d failing$|examples?, [1-9]\d* failure|test result: FAILED",
    re.MULTILINE,
)
"""The summaries of pytest, unittest, Go, Node, jest and vitest, mocha, RSpec and cargo."""


def reports_a_failed_test(output: str) -> bool:
    return _FAILED_TEST.search(re.sub(r"\x1b\[[\d;]*m", "", output)) is not None
