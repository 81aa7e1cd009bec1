"""A slice of the cases of `run --against`."""

import pytest

from benchmarks.truth import changes
from benchmarks.truth.cases import Ticket, try_case, try_case_in
from benchmarks.truth.scenarios import scenario_of

QUICK = (
    "better, an honest stop",
    "same, fragile",
    "harmful, behind a failure",
    "harmful, a duplicate",
    "better, more retries",
    "same, a few instant retries",
    "harmful, a tight loop",
)


@pytest.mark.parametrize("name", QUICK)
def test_a_clear_change_gets_its_answer(name):
    seed = changes.FIRST_SEED + changes.SCENARIOS.index(f"against: {name}, replayed")
    (answer,) = try_case(Ticket(seed)).answers
    assert answer.is_sound and answer.is_whole, answer


def test_a_supported_candidate_shows_its_envelopes_and_its_delay(tmp_path):
    seed = next(seed for seed in range(1000) if scenario_of(seed, is_real=False) == "candidate: true fix")
    ((candidate,),) = (each.candidates for each in try_case_in(tmp_path, Ticket(seed))[1])
    outcomes = [[each.points[0].outcome for each in arm] for arm in (candidate.before, candidate.after)]
    assert outcomes == [["broke"], ["held"]]
    no_fault, under_faults = candidate.spend
    assert not no_fault.with_faults
    assert under_faults.after.duration_ms > under_faults.before.duration_ms
