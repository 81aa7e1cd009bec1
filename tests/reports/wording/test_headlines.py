import pytest

from hardknock_chaos.reports.model.envelopes import counts
from hardknock_chaos.reports.wording.headlines import headline
from tests.reports.samples import THROTTLED, broke, envelope, held, result, unknown


def searched(*points, **fields):
    return envelope(THROTTLED, "times", *points, **{"method": "search", "certified": True} | fields)


CASES = {
    "survives a single 429; breaks at 2 (certified: S)": searched(held(1), broke(2), broke(3)),
    "survives a single 429; breaks at 8 (certified: S); undecided from 2 to 4": searched(
        held(1), unknown(2), unknown(4), broke(8)
    ),
    "survives 2 consecutive 429s; never broke, and nothing harder tried (certified: S)": searched(
        held(1), held(2)
    ),
    "breaks at a single 429, the mildest level (certified: S)": searched(broke(1), broke(2)),
    "survives a single 429 (certified: S); a dip: breaks at 2, though a harder level passed": searched(
        held(1), broke(2), unknown(3), breaks_at=None, dips=[2]
    ),
    "not certified: no failure in 9 trials; best guess: holds with 429s on up to 2 requests; "
    "needs 7 more passes": searched(
        unknown(1), unknown(2, passed=9), certified=False, best_guess=2, passes_needed=7
    ),
    "breaks at 2 consecutive 429s (certified: S); undecided at 1; best guess: holds at 1; "
    "needs 9 more passes": searched(unknown(1), broke(2), best_guess=1, passes_needed=9),
    "not certified: no trial ran": searched(unknown(1), certified=False, best_guess=1, passes_needed=16),
    "fragile at steps 2 to 4 with 429s; holds at steps 1, 5; unknown at step 6": envelope(
        THROTTLED, "at", held(1), broke(2), broke(3), broke(4), held(5), unknown(6)
    ),
}


@pytest.mark.parametrize("words", CASES)
def test_each_outcome_has_its_words(words):
    assert headline(CASES[words], "S") == words


def test_untried_levels_give_no_counts_and_no_times():
    points = (
        held(1, example="t-1"),
        held(2, passed=0, slowdown=None),
        broke(3),
        broke(4, fail=0, example=None),
    )
    [row] = counts(result(envelopes=[searched(*points)]), "evidence", controls=False).blocks[0].rows
    assert (row.cells[2], row.cells[4]) == ("1:3/3  3:0/3", "2.3x")


def test_a_level_whose_passes_all_escaped_the_fault_says_so():
    lucky = envelope(THROTTLED, "times", held(1).model_copy(update={"unstruck": held(1).successes}))
    assert "the passes counted at that level met no fault" in headline(lucky, "S")
