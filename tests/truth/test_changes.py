"""A slice of the cases of `run --against`."""

import pytest

from benchmarks.truth import changes
from benchmarks.truth.cases import Ticket, try_case

QUICK = ("better, an honest stop", "same, fragile", "harmful, behind a failure", "harmful, a duplicate")


@pytest.mark.parametrize("name", QUICK)
def test_a_clear_change_gets_its_answer(name):
    seed = changes.FIRST_SEED + changes.SCENARIOS.index(f"against: {name}, replayed")
    (answer,) = try_case(Ticket(seed)).answers
    assert answer.is_sound and answer.is_whole, answer
