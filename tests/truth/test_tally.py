"""When a row is red."""

from benchmarks.truth.answers import Answer, Side
from benchmarks.truth.cases import Cost, Outcome, Ticket
from benchmarks.truth.scenarios import scenario_of
from benchmarks.truth.tally import Tally

SEED, OTHER = 0, next(n for n in range(9) if scenario_of(n, is_real=False) != scenario_of(0, is_real=False))


def outcome(answers, seed=SEED, cost=None):
    return Outcome(Ticket(seed), answers, 0, cost)


def claims(false, total, risk=0.05):
    return [Answer("search", True, Side(risk, "too good" if n < false else None)) for n in range(total)]


def test_a_false_rate_is_red_only_when_significantly_over_its_risk():
    assert not Tally([outcome(claims(13, 100))]).problems()
    (problem,) = Tally([outcome(claims(14, 100))]).problems()["search"]
    assert "14 false favourable of 100" in problem
    assert problem.endswith("python -m benchmarks.truth --case 0")


def test_one_false_claim_is_red_where_no_risk_is_stated():
    assert Tally([outcome(claims(1, 1000, risk=0))]).problems()


def test_easy_scenarios_do_not_dilute_a_hard_one():
    assert Tally([outcome(claims(8, 20)), outcome(claims(0, 1000), OTHER)]).problems()


def test_unknown_everywhere_is_red():
    unknown = Answer("search", is_made=False, favourable=Side(0.05), is_whole=False)
    assert "20 of 20 clear-cut" in Tally([outcome([unknown] * 20)]).problems()["search"][0]


def test_a_search_must_be_certified_within_its_goal():
    costs = Cost(40, 40, True), Cost(41, 40, True), Cost(10, 40, False)
    assert [bool(Tally([outcome([], cost=each)]).problems()) for each in costs] == [False, True, True]
