from itertools import combinations

from hardknock_chaos.reports.markdown import to_markdown
from hardknock_chaos.reports.model.summary import summarise
from hardknock_chaos.reports.wording.ranking import comparisons
from hardknock_chaos.results import Caveat, Difference
from tests.reports.samples import THROTTLED, broke, envelope, held, result


def test_a_huge_run_fits_a_comment_and_keeps_its_bad_news():
    envelopes = [envelope(THROTTLED, "times", held(1), agent=f"{at}" + "a" * 500) for at in range(500)]
    envelopes.append(envelope(THROTTLED, "times", broke(1), agent="fragile"))
    page = to_markdown(summarise(result(envelopes=envelopes)))
    assert len(page) < 65_536 and "**Broke:** throttled, fragile" in page and "And 471 more" in page


def test_many_agents_that_do_not_differ_take_one_line():
    tie = {"task": "task", "with_faults": False, "basis": "live", "pairs": 3, "wins": [0, 0], "p_value": 1}
    differences = [Difference(agents=two, **tie) for two in combinations("abcdefghijkl", 2)]
    said = list(comparisons(result(envelopes=[], differences=differences), "task"))
    assert said == ["No difference was shown in 66 pairs of agents."]


def test_a_caveat_that_spoils_the_answer_is_not_the_one_left_out():
    caveats = [*[Caveat(code="note", text="minor")] * 30, Caveat(code="note", text="grave", unsound=True)]
    assert "**Reason:** grave" in to_markdown(summarise(result(caveats=caveats)))
