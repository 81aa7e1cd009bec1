import pytest

from hardknock_chaos.campaign.model.tasks import Budget
from hardknock_chaos.reflexes.backoff import Backoff
from hardknock_chaos.reflexes.symptoms import Symptom
from hardknock_chaos.results import Trial
from hardknock_chaos.studies.fixes.restraint import objection, restrained


@pytest.mark.parametrize(
    ("attempts", "fields", "budget", "retries"),
    [
        (3, {}, None, 6),
        (12, {}, None, 4),
        (200, {}, None, 1),
        (12, {"retry_rounds": 4}, None, None),
        (3, {}, {"attempts": 12}, 3),
        (3, {}, {"attempts": 5}, None),
        (1, {"duration_ms": 500}, {"duration": "2s"}, 4),
        (1, {"duration_ms": 2500}, {"duration": "2s"}, None),
        (1, {"cost": 2}, {"cost": 1}, None),
    ],
)
def test_the_retries_that_are_proposed(attempts, fields, budget, retries):
    trial = Trial(id="t", purpose="probe", agent="a", task="t", verdict="fail", **fields)
    seen, budget = [(trial, Symptom("llm", "503", attempts))], budget and Budget(**budget)
    strategy = restrained(Backoff.fit([seen[0][1]]), seen, budget)
    assert (None if objection(strategy, seen, budget) else strategy.max_retries) == retries
