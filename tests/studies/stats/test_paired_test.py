import random

import pytest

from hardknock_chaos.studies.stats import paired_test


def exactly(gains):
    return (paired_test.Gain(gain, gain) for gain in gains)


@pytest.mark.parametrize(("wins", "losses"), [(6, 0), (10, 1), (12, 2)])
def test_the_scores_that_are_just_enough(wins, losses):
    gains = list(exactly([-1] * losses + [1] * wins))
    assert paired_test.answer(gains, "gain", 0.05) == "helps"
    assert paired_test.answer(gains[:-1], "gain", 0.05) is None
    assert paired_test.answer(list(exactly([1] * losses + [-1] * wins)), "gain", 0.05) == "harms"


def test_a_useless_fix_is_rarely_said_to_help_however_often_one_looks():
    draw, runs = random.Random(1).random, 300

    def first_answer(treated, untreated):
        gains = ((draw() < treated) - (draw() < untreated) for _ in range(paired_test.MAX_PAIRS))
        return next(paired_test.rounds(exactly(gains), "gain", 0.05))[1]

    assert sum(first_answer(0.5, 0.5) == "helps" for _ in range(runs)) / runs < 0.04
    assert sum(first_answer(0.9, 0.2) == "helps" for _ in range(runs)) / runs > 0.97
