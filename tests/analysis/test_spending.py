import pytest

from hardknock_chaos.analysis.spending import spending_in, with_the_lower_named
from hardknock_chaos.results import Difference, Trial


def trial(cost, verdict="pass"):
    return Trial(id="t", purpose="control", agent="a", task="t", verdict=verdict, cost=cost)


def lower(pairs, *, is_whole=True):
    keys = {"task": "t", "with_faults": False, "basis": "live", "pairs": 0, "wins": [0, 0], "p_value": 1}
    difference = Difference(agents=["a", "b"], spending=list(spending_in(pairs, is_whole=is_whole)), **keys)
    return [each.lower for each in with_the_lower_named([difference], 0.95)[0].spending]


@pytest.mark.parametrize(
    ("costs", "named"),
    [
        ([(1, 2)] * 6, ["a"]),
        ([(2, 1)] * 6, ["b"]),
        ([(1, 2)] * 5, [None]),
        ([(1, 1.05)] * 30, [None]),
        ([(1, 2)] * 29 + [(500, 2)], [None]),
        ([(1, 2)] * 29 + [(None, 2)], []),
    ],
)
def test_which_agent_is_shown_to_be_cheaper(costs, named):
    assert lower([(trial(one), trial(other)) for one, other in costs]) == named


def test_failing_cheaply_or_a_partial_sample_shows_nothing():
    assert lower([(trial(1, "fail"), trial(2))] * 30) == []
    assert lower([(trial(1), trial(2))] * 30, is_whole=False) == [None]
