"""CPython's own tests of time, signals and threads pass on a skipping clock."""

import importlib.util
import os
import re
import sys

import pytest

MODULES = [
    "time",
    "select",
    "poll",
    "epoll",
    "selectors",
    "signal",
    "threadsignals",
    "queue",
    "sched",
    "thread",
]


@pytest.mark.slow
@pytest.mark.parametrize("module", MODULES)
def test_cpython(skipping, module):
    if not (importlib.util.find_spec("test") and importlib.util.find_spec("test.test_time")):
        pytest.skip("needs CPython's own tests: on Debian, the package libpython3-testsuite")
    python = os.path.realpath(sys.executable)  # A virtual environment's start-up hooks would upset some.
    run = skipping(python, "-m", "unittest", f"test.test_{module}", timeout=200)
    assert run.exit_code == 0, run.output[-4000:]
    assert int(re.search(r"^Ran (\d+) tests", run.output, re.MULTILINE)[1]) > 0
    if module in (
        "time",
        "select",
        "poll",
        "selectors",
        "signal",
        "threadsignals",
    ):  # these sleep for seconds
        assert run.skipped > 0.2
