import random
from itertools import combinations

import pytest

from hardknock_chaos.studies.regression.doubling import Doubling
from hardknock_chaos.studies.stats.estimates import rank_sum


@pytest.mark.parametrize("seed", range(5))
def test_the_rank_test_is_exact_with_ties(seed):
    draws = random.Random(seed)
    pooled = [draws.randint(1, 4) for _ in range(9)]
    ranks = [sum((other < each) + (other <= each) for other in pooled) for each in pooled]
    sums = [sum(chosen) for chosen in combinations(ranks, 4)]
    expected = sum(each >= sum(ranks[5:]) for each in sums) / len(sums)
    assert rank_sum(pooled[:5], pooled[5:]) == pytest.approx(expected)


@pytest.mark.slow
def test_heavy_tails_raise_no_more_alarms_than_the_risk():
    draws = random.Random(1)

    def spent(trials):
        return [draws.paretovariate(1.1) * draws.lognormvariate(0, 0.5) for _ in range(trials)]

    findings = [Doubling(spent(30), risk=0.01).finding(spent(40)) for _ in range(2000)]
    assert 0 < findings.count("regressed") <= 20


@pytest.mark.parametrize(
    ("before", "now", "finding"),
    [
        ([1] * 30, [2] * 5, "regressed"),
        ([1] * 30, [2] * 4, None),
        ([1] * 30, [1.5] * 5, "cleared"),
        ([1] * 29 + [500], [2] * 10, "regressed"),
        ([1] * 30, [500] + [1] * 39, "cleared"),
        ([0] * 30, [0] * 5, "cleared"),
        ([1] * 30, [None] * 5, "unknown"),
        ([1] * 30, [None] + [1] * 39, "unknown"),
        ([1] * 30, [None] + [10] * 9, "regressed"),
        ([1] * 2, [10] * 40, "unknown"),
    ],
)
def test_what_fresh_trials_show(before, now, finding):
    assert Doubling(before, risk=0.001).finding(now) == finding
