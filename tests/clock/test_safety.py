"""A slice of `python -m benchmarks.clock.safety`."""

import pytest

from benchmarks.clock.safety import guards
from benchmarks.clock.safety.cases import CASES
from benchmarks.clock.safety.measure import Count, measure

TRIALS = 6
# What the second look catches is a race, which a few trials need not meet.
CERTAIN = [case for case in CASES if guards.second_look not in case.needs]

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_sleep_is_skipped_and_work_is_not(case, lab):
    assert measure(case, TRIALS, lab.folder, jobs=2) == Count(TRIALS, false_timeouts=0, skipped=TRIALS)


@pytest.mark.parametrize("case", CERTAIN, ids=lambda case: case.name)
def test_without_its_guard_a_case_times_out(case, lab):
    assert any(
        measure(case, TRIALS, lab.folder, jobs=2, without=case.needs).false_timeouts for _ in range(20)
    )
