"""A slice of `python -m benchmarks.clock.safety`."""

import pytest

from benchmarks.clock.safety import guards
from benchmarks.clock.safety.cases import CASES
from benchmarks.clock.safety.measure import Count, measure

TRIALS = 10
# What the second look catches is a race, which a few trials need not meet.
CERTAIN = [case for case in CASES if guards.second_look not in case.needs]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def library_compiled_once(private_state, cache, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_sleep_is_skipped_and_work_is_not(case, tmp_path):
    assert measure(case, TRIALS, tmp_path, jobs=2) == Count(TRIALS, false_timeouts=0, skipped=TRIALS)


@pytest.mark.parametrize("case", CERTAIN, ids=lambda case: case.name)
def test_without_its_guard_a_case_times_out(case, tmp_path):
    assert any(measure(case, TRIALS, tmp_path, jobs=2, without=case.needs).false_timeouts for _ in range(5))
