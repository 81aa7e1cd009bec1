"""The search against simulated agents."""

from itertools import cycle

import pytest

from hardknock_chaos.studies.planning.rows import trials_for_a_step
from hardknock_chaos.studies.search.search import Search
from tests.studies.search.simulated_search import ROWS


def step(last):
    return lambda level: "success" if level <= last else "failure"


def drive(search, agent, budget=120):
    history = []
    while ticket := search.ask(budget - len(history)):
        history.append((ticket.about.level, agent(ticket.about.level)))
        search.tell(ticket, history[-1][1])
    return history


@pytest.mark.parametrize(
    ("name", "runs", "limits"),
    [
        ("step", 30, {"wrong": 0, "before audit": 28, "trials": 35, "unknown": 0}),
        ("step, 8 in flight", 20, {"wrong": 0, "trials": 45, "unknown": 0}),
        ("steep", 40, {"wrong": 5, "before audit": 60, "unknown": 1.2}),
        ("dip to 0.1", 50, {"wrong": 6}),
        # So few runs can only show a gross error.
        ("0.799 throughout, late failures", 30, {"wrong": 14}),
    ],
)
def test_simulated_agents(name, runs, limits):
    got = next(row for row in ROWS if row.name == name).measure(runs)
    assert {figure: got[figure] for figure, most in limits.items() if got[figure] > most} == {}


@pytest.mark.parametrize(("levels", "last"), [(1, 0), (1, -1), (2, 0), (16, -1), (16, 15), (1000, 612)])
def test_a_step_is_bracketed_exactly(levels, last):
    search = Search(levels, 0.8, 0.95)
    drive(search, step(last))
    claim = search.claim()
    assert claim.holds_up_to == (last if last >= 0 else None)
    assert claim.breaks_at == (last + 1 if last + 1 < levels else None)
    assert claim.certified
    assert search.is_settled


def test_a_search_resumes_from_its_results():
    first, second = Search(16, 0.8, 0.95), Search(16, 0.8, 0.95)
    for level, result in drive(first, step(9), budget=20):
        second.recall(level, result)
    assert second.claim() == first.claim()
    assert not first.is_settled
    assert drive(first, step(9)) == drive(second, step(9))
    assert second.claim().holds_up_to == 9


@pytest.mark.parametrize("result", ["unjudged", "unprovoked"])
def test_unclear_results_claim_nothing_and_are_given_up(result):
    search = Search(16, 0.8, 0.95)
    assert len(drive(search, lambda level: result)) <= 15
    claim = search.claim()
    assert (claim.holds_up_to, claim.breaks_at, claim.certified) == (None, None, False)


def test_an_unclear_level_is_not_claimed():
    search = Search(16, 0.8, 0.95)
    drive(search, lambda level: "unjudged" if level == 2 else step(9)(level))
    assert search.claim().holds_up_to == 1
    assert search.claim().dips == ()


@pytest.mark.parametrize("budget", [40, 120])
def test_a_level_is_not_claimed_while_its_own_trials_fall_short(budget):
    shaky = cycle(["failure", "success", "success"])
    search = Search(16, 0.8, 0.95)
    drive(search, lambda level: next(shaky) if level == 2 else step(9)(level), budget)
    assert search.claim().holds_up_to == 1


def test_plan_quotes_what_a_search_takes():
    assert trials_for_a_step(16, 0.8, 0.95) == len(drive(Search(16, 0.8, 0.95), step(9)))
