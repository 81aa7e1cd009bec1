import pytest

from hardknock_chaos.results import ReflexUse
from hardknock_chaos.studies.fixes.candidate import CandidateStudy, FixCondition
from hardknock_chaos.studies.fixes.merging import merged
from hardknock_chaos.studies.fixes.reflex import ReflexStudy
from hardknock_chaos.studies.study import Subject
from tests.studies.fixes.simulation import (
    check_of,
    context_in,
    cure,
    drive,
    except_in,
    proposal,
    record,
    trial_for,
    verified,
)

PASS, FAIL = {"verdict": "pass"}, {"verdict": "fail"}


@pytest.fixture
def context(tmp_path):
    return context_in(tmp_path)


def test_a_cure_is_supported_by_the_fewest_trials(context):
    study = ReflexStudy(proposal(), context, 500, lambda treatment: None)
    requests = drive(study, cure)
    reflex = study.result()
    assert (reflex.status, reflex.added_ms, len(requests)) == ("supported", 200, 12 + 3 + 12 + 1)
    [timed] = record(reflex, "timed").faults
    assert (timed["times"], timed["duration"]) == (None, "1s")
    twins = list(zip(requests[:12:2], requests[1:12:2], strict=True))
    assert all(first.repeat == second.repeat and first.faults == second.faults for first, second in twins)
    assert {first.treatment is None for first, _ in twins} == {True, False}


def test_rivals_raise_the_bar(context):
    assert record(verified(context, reflex=proposal(rivals=3)), "gain").wins == 8


def test_pairs_count_in_the_order_of_their_launch(context):
    study = ReflexStudy(proposal(), context, None, lambda treatment: None)
    first, *others = iter(study.ask, None)
    for request in others:
        study.tell(request, trial_for(request, cure))
    assert (study.result().status, study.ask()) == ("candidate", None)
    study.tell(first, trial_for(first, cure))
    assert record(study.result(), "gain").wins == (len(others) + 1) / 2


@pytest.mark.parametrize(
    ("check", "ending", "status", "words"),
    [
        ("gain", lambda o: {} if o.treatment else {"verdict": "inconclusive"}, "undecided", "won 0"),
        ("gain", lambda o: {} if o.treatment else {"verdict": "error"}, "undecided", "not judged"),
        ("gain", lambda o: {"reflex": ReflexUse()}, "contradicted", "won 0"),
        ("gain", lambda o: FAIL, "contradicted", "gains less"),
        ("gain", lambda o: FAIL if o.treatment else PASS, "contradicted", "won 0, lost 5"),
        ("gain", lambda o: FAIL | {"reflex": ReflexUse(refused=1)}, "undecided", "safe_to_repeat"),
        ("gain", lambda o: {"findings": ["duplicate_effect"] * bool(o.treatment)}, "contradicted", "duplic"),
        ("timed", lambda o: FAIL, "contradicted", "Against the clock"),
        ("no_fault", lambda o: FAIL if o.treatment else {}, "contradicted", "With no fault it does harm"),
        ("no_fault", lambda o: {"verdict": "inconclusive"}, "undecided", "With no fault"),
        ("permanent", lambda o: {"reflex": ReflexUse(fired=3)}, "contradicted", "cannot pass"),
        ("permanent", lambda o: {"faults_fired": 0}, "undecided", "spent quota"),
        ("permanent", lambda o: {"verdict": "error"}, "undecided", "spent quota"),
    ],
)
def test_each_check_can_withhold_support(context, check, ending, status, words):
    reflex = verified(context, except_in(check, ending))
    assert reflex.status == status
    assert words in reflex.reason


def test_a_refresh_that_the_service_never_accepted_wins_nothing(context):
    reflex = verified(context, reflex=proposal(strategy={"algorithm": "refresh_credential_and_resend"}))
    assert (reflex.status, record(reflex, "gain").wins) == ("contradicted", 0)


def test_no_limit_gives_support_before_the_last_check(context):
    assert {verified(context, limit=limit).status for limit in range(28)} == {"candidate", "undecided"}


def test_an_even_match_is_undecided_at_sixty_pairs(context):
    wins_three_in_five = except_in(
        "gain", lambda o: PASS if (o.repeat % 5 < 3) == bool(o.treatment) else FAIL
    )
    reflex = verified(context, wins_three_in_five)
    assert (reflex.status, len(record(reflex, "gain").pairs)) == ("undecided", 60)


def test_pairs_add_up_over_verifications_with_fresh_schedules(context):
    half = verified(context, limit=6)
    study = ReflexStudy(half, context, 500, lambda treatment: None)
    repeats = {request.repeat for request in drive(study, cure) if check_of(request) == "gain"}
    assert (half.status, study.result().status, record(study.result(), "gain").wins) == (
        "undecided",
        "supported",
        6,
    )
    assert sorted(repeat % 10 for repeat in repeats) == [3, 4, 5]


def test_a_later_success_never_erases_a_contradiction(context):
    refuted = verified(
        context, except_in("gain", lambda o: FAIL), verified(context, reflex=proposal(armed=True))
    )
    assert (refuted.status, refuted.armed) == ("contradicted", False)
    assert verified(context, reflex=refuted).status == "contradicted"


def test_a_failed_control_is_cleared_only_by_pairs(context):
    failing = except_in("no_fault", lambda o: FAIL)
    supported = verified(context)
    doubted = verified(context, failing, supported, limit=28)
    assert doubted.status == "undecided"
    assert merged(supported, doubted).status == merged(doubted, verified(context)).status == "undecided"
    assert verified(context, reflex=doubted, limit=28).status == "undecided"
    cleared = verified(context, reflex=doubted)
    assert cleared.status == merged(doubted, cleared).status == "supported"
    assert sum(bool(pair.untreated) for pair in record(cleared, "no_fault").pairs) > 10


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        (cure, "supported"),
        (except_in("gain", lambda o: FAIL), "contradicted"),
        (except_in("no_fault", lambda o: FAIL if o.treatment else {}), "contradicted"),
        (except_in("no_fault", lambda o: {"verdict": "inconclusive"}), "undecided"),
    ],
)
def test_a_candidate_must_help_somewhere_and_harm_nowhere(tmp_path, ending, status):
    context = context_in(tmp_path, candidates={"fix": {"env": {"A": "1"}}})
    drive(
        study := CandidateStudy(
            "fix", Subject("agent", "task"), [FixCondition(None, {}), FixCondition("p", {})], context
        ),
        ending,
    )
    assert study.result().status == status
