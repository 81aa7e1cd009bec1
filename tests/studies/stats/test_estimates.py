import math

import pytest

from hardknock_chaos.studies.stats.estimates import holm, pass_k, percentile, sign_test, wilson


def test_the_statistics_give_known_values():
    assert wilson(81, 263, 0.95) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert sign_test(9, 1) == sign_test(1, 9) == 22 / 1024
    assert sign_test(0, 0) == sign_test(2500, 2500) == 1
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])
    assert [percentile(range(20, 0, -1), percent) for percent in (50, 95)] == [10, 19]


def test_pass_k_is_unbiased():
    mean = sum(math.comb(8, s) * 0.7**s * 0.3 ** (8 - s) * pass_k(s, 8, 3) for s in range(9))
    assert mean == pytest.approx(0.7**3)
