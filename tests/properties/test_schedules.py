"""A request a second. Each letter is a step, and a repeated letter a retry."""

from hypothesis import given
from hypothesis import strategies as st

from tests.faults.test_schedule import pattern

PATHS = st.text("abcde", max_size=20)
SEEDS = st.integers(0, 2**32)


@given(PATHS, st.integers(1, 6), st.integers(0, 20), st.integers(0, 8))
def test_hits_begin_when_both_at_and_after_are_met_and_end_after_times(paths, at, after, times):
    steps = list(dict.fromkeys(paths))
    due = (second for second, path in enumerate(paths) if steps.index(path) + 1 >= at and second >= after)
    expected = ("." * next(due, len(paths)) + "x" * times).ljust(len(paths), ".")[: len(paths)]
    assert pattern(paths, at=at, after=f"{after}s", times=times) == expected


@given(PATHS, st.integers(0, 4))
def test_each_step_has_a_count_of_its_own(paths, times):
    expected = "".join("x" if paths[:index].count(path) < times else "." for index, path in enumerate(paths))
    assert pattern(paths, per="step", times=times) == expected


@given(PATHS, SEEDS, st.floats(0, 1), st.floats(0, 1))
def test_a_higher_probability_only_adds_hits(paths, seed, one, other):
    mild, harsh = (pattern(paths, seed=seed, probability=each) for each in sorted((one, other)))
    assert all(later == "x" for earlier, later in zip(mild, harsh, strict=True) if earlier == "x")


@given(PATHS, SEEDS)
def test_retries_do_not_shift_the_draws_of_other_steps(paths, seed):
    steps = "".join(dict.fromkeys(paths))
    with_retries = pattern(paths, seed=seed, probability=0.5)
    assert "".join(with_retries[paths.index(step)] for step in steps) == pattern(
        steps, seed=seed, probability=0.5
    )
