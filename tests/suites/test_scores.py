"""Which of Inspect's scores count as solved."""

import pytest

from hardknock_chaos.campaign.sources.suites.scripts.hk_scores import verdict

OUTCOMES = {
    "accepted": ["C", True, 1, 1.0, "1", "Yes", {"a": "C", "b": 1}, [True, "C"]],
    "rejected": ["I", "P", "N", False, 0, 0.99, "no", {"a": "C", "b": 0}, ["C", "P"], {"a": 0, "tokens": 90}],
    "not judged": [None, float("nan"), 7, -1, "good", "", {}, [], {"a": "C", "b": None}],
}


@pytest.mark.parametrize(("outcome", "values"), OUTCOMES.items())
def test_only_full_marks_are_accepted(outcome, values):
    assert [value for value in values if verdict({"s": {"value": value}})[0] != outcome] == []


def test_every_scorer_must_accept():
    right, wrong, broken = {"value": "C"}, {"value": "I", "explanation": "Too late."}, {"error": "KeyError()"}

    assert verdict({"a": right, "b": wrong}) == ("rejected", "The scorer b gave 'I'. Too late.")
    assert verdict({"a": right, "b": broken}) == ("not judged", "The scorer b failed: KeyError()")
    assert verdict({"a": broken, "b": wrong})[0] == "rejected"
    assert verdict({})[0] == "not judged"
