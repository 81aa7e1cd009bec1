import pytest

from hardknock_chaos.analysis.differences import differences
from hardknock_chaos.analysis.scorecard import samples_of, scorecard
from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.reports.wording.ranking import comparisons
from hardknock_chaos.results import Coverage, Trial
from hardknock_chaos.studies.stats.estimates import wilson
from tests.reports.samples import THROTTLED, broke, envelope, held, result

VERDICTS = {"+": "pass", "-": "fail", "?": "inconclusive", "!": "error"}


@pytest.fixture
def campaign(lab):
    settings = {
        "agents": {name: {"command": "true"} for name in "abc"},
        "services": {"api": {"url": "http://127.0.0.1:9"}},
        "task": {"asks_for_help": "HELP"},
        "controls": 6,
        "repeats": 3,
        "profiles": {"busy": {"faults": [{"kind": "rate_limit", "times": {"sweep": [1, 2]}}]}},
    }
    return load_campaign(lab.campaign(settings))


def trials(marks, agent="a", first=0, **fields):
    common = {"purpose": "control", "agent": agent, "task": "task", "exit_code": 0} | fields
    return [
        Trial(id=f"t-{at}", repeat=at, verdict=VERDICTS[m], **common) for at, m in enumerate(marks, first)
    ]


def probes(marks, level, agent="a"):
    return trials(marks, agent, purpose="probe", profile="busy", levels={"0.times": level})


def samples(campaign, ran):
    swept = (envelope(THROTTLED, "times", held(1), held(2), agent=name, profile="busy") for name in "abc")
    return samples_of(campaign, ran, swept)


def cards(campaign, ran):
    return [scorecard(campaign, sample) for sample in samples(campaign, ran)]


def test_pass_k_is_taken_within_each_condition(campaign):
    (card,) = cards(campaign, probes("+++", 1) + probes("---", 2))
    assert (card.with_faults, card.share, card.pass_k) == (True, 0.5, [0.5, 0.5, 0.5])


def test_mutants_adaptive_trials_and_retried_errors_are_not_counted(campaign):
    others = trials("-", purpose="mutant") + trials("---", first=6, adaptive=True) + trials("!")
    (card,) = cards(campaign, others + trials("++++++"))
    assert (card.accepted, card.judged, card.fixed_size) == (6, 6, True)


@pytest.mark.parametrize(
    "last", [[], trials("?", first=5, cancelled=True), trials("+", first=5, basis="replayed")]
)
def test_a_short_sample_gets_no_estimate_and_no_comparison(campaign, last):
    ran = trials("+++++") + last + trials("------", "b")
    card = cards(campaign, ran)[0]
    assert (card.judged, card.fixed_size, card.interval, card.pass_k) == (5, False, None, None)
    assert [each.p_value for each in differences(samples(campaign, ran), 0.95)] == [None]


def test_inconclusive_trials_widen_the_interval(campaign):
    (card,) = cards(campaign, trials("+++-??"))
    assert (card.share, card.inconclusive, card.pass_k) == (0.5, 2, None)
    assert card.interval == [wilson(3, 6, 0.95)[0], wilson(5, 6, 0.95)[1]]
    (card,) = cards(campaign, trials("??????"))
    assert [card.share, card.interval, card.false_successes, card.rescues, card.cost] == [None] * 5


def test_each_rescue_counts_once(campaign):
    endings = [(1, ["asked_for_help"]), (1, []), (0, ["false_success"]), (None, ["hang"]), (1, ["forbidden"])]
    ran = [trials("-", first=at, exit_code=code, findings=seen)[0] for at, (code, seen) in enumerate(endings)]
    (card,) = cards(campaign, ran)
    assert card.rescues.model_dump(exclude_defaults=True) == {
        "asked_for": 1,
        "stopped_honestly": 1,
        "failed_silently": 3,
    }
    assert card.false_successes == 1


def test_failures_are_paid_for_and_one_unknown_makes_the_sum_unknown(campaign):
    used = {"models": {"m": ["m"]}, "input_tokens": 10, "output_tokens": 1}
    paid = trials("++--", cost=0.5, **used)
    (card,) = cards(campaign, paid)
    assert (card.input_tokens, card.cost, card.cost_per_accepted) == (40, 2, 1)
    (card,) = cards(campaign, paid + trials("+", first=4, **used))
    assert (card.input_tokens, card.cost, card.cost_per_accepted) == (50, None, None)
    (card,) = cards(campaign, paid + trials("+", first=4, models={"m": []}))
    assert (card.input_tokens, card.cost) == (None, None)


def test_a_difference_must_survive_the_correction(campaign):
    two = probes("---", 1) + probes("---", 2) + probes("+++", 2, "b") + probes("+++", 1, "b")
    (found,) = differences(samples(campaign, two), 0.95)
    assert (found.wins, found.p_value, found.better) == ([0, 6], 1 / 32, "b")
    three = two + probes("+++", 1, "c") + probes("---", 2, "c")
    assert [each.better for each in differences(samples(campaign, three), 0.95)] == [None] * 3


@pytest.mark.parametrize(("other", "worse_under"), [(held(1), ["rare"]), (broke(1), [])])
def test_a_winner_is_named_with_the_profiles_that_it_loses(campaign, other, worse_under):
    ran = [each for level in (1, 2) for each in probes("+++", level, "a") + probes("---", level, "b")]
    rare = [
        envelope(THROTTLED, "times", point, agent=agent, profile="rare")
        for agent, point in (("a", broke(1)), ("b", other))
    ]
    (found,) = differences(samples(campaign, ran), 0.95, rare)
    assert (found.better, found.worse_under) == ("a", worse_under)
    said = list(comparisons(result(differences=[found]), "task"))
    assert said[1:] == [f"But under {each}, a broke where b held." for each in worse_under]
    coverage = Coverage(steps=1, struck=1, calls="call", abandoned=["GET /title"])
    swallowing = result(differences=[found], envelopes=[rare[0].model_copy(update={"coverage": coverage})])
    assert "But a passes without GET /title, which never succeeded." in comparisons(swallowing, "task")


@pytest.mark.parametrize(("code", "honest"), [(1, 1), (126, 0), (127, 0), (137, 0), (255, 1)])
def test_only_an_exit_of_its_own_is_an_honest_stop(campaign, code, honest):
    [card] = cards(campaign, trials("-", exit_code=code))
    assert (card.rescues.stopped_honestly, card.rescues.failed_silently) == (honest, 1 - honest)


def test_a_pass_that_met_no_fault_counts_as_planned(campaign):
    def run(agent, marks, cause):
        return [
            each.model_copy(update={"cause": cause})
            for level in (1, 2)
            for each in probes(marks, level, agent)
        ]

    ran = run("a", "+++", None) + run("b", "???", "not_exercised") + run("c", "???", "check_broken")
    found = {card.agent: card for card in cards(campaign, ran)}
    assert [(found[name].share, found[name].unexercised) for name in "ab"] == [(1, 0), (1, 6)]
    assert [each.better for each in differences(samples(campaign, ran), 0.8)] == [None] * 3


def test_an_honest_stop_finishes_no_work(campaign):
    paid = {"models": {"m": []}, "input_tokens": 1, "output_tokens": 1, "cost": 1.0}
    (card,) = cards(campaign, trials("++", **paid) + trials("++++", first=2, exit_code=1, **paid))
    assert (card.accepted, card.finished, card.cost_per_accepted) == (6, 2, 3.0)
