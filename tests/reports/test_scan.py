"""A scan's answer: its order, its advice, and that it leaves no false impression."""

import io
from typing import get_args

import pytest

from hardknock_chaos.analysis.problems import problems
from hardknock_chaos.analysis.remedies import Remedy
from hardknock_chaos.reports.markdown import to_markdown
from hardknock_chaos.reports.model.summary import summarise
from hardknock_chaos.reports.terminal.layout import render
from hardknock_chaos.reports.terminal.summary import summary_blocks
from hardknock_chaos.reports.wording.advice import ADVICE
from hardknock_chaos.results import Caveat, Controls, Reflex
from hardknock_chaos.results.trials import FailedCheck
from tests.reports.scans import careless, profile, scan


def screen(result):
    return render(summary_blocks(summarise(result), brief=True), io.StringIO())


def said(result):
    return " ".join(screen(result).split())


def said_with_a_reflex(**changes):
    (failed,) = trials = profile("llm", "rate_limit", "times", {3: "fail"})
    about = {"agent": "naive", "task": "task", "profile": failed.profile, "service": "llm"}
    found = {
        "status": "supported",
        "provenance": {"trials": [failed.id]},
        "strategy": {},
        "summary": "6 retries",
    }
    reflex = Reflex(reflex_id="x-1", trigger_condition="", basis="replayed", **about, **found | changes)
    return said(scan(trials, reflexes=[reflex]))


def test_the_worst_comes_first_and_profiles_that_fail_alike_share_an_entry():
    found = [(each.harm, each.remedy, len(each.examples)) for each in problems(careless())]
    assert found == [
        ("wrong_result", "check_finish_reason", 2),
        ("duplicate", "send_a_key", 2),
        ("hang", "set_a_timeout", 1),
        ("failure", "retry", 2),
    ]
    text = said(careless())
    assert "Found 1 silent wrong result, 1 duplicated effect, 1 hang and 1 plain failure." in text
    assert "1. Silent wrong result: llm, model call 3 of 3" in text
    assert "2. Duplicated effect: shop, POST /refunds (call 2 of 2)" in text


@pytest.mark.parametrize(("columns", "most"), [(100, 40), (80, 50)])
def test_it_fits_a_screen_with_each_command_whole(monkeypatch, columns, most):
    monkeypatch.setenv("COLUMNS", str(columns))
    result = careless()
    lines = screen(result).splitlines()
    assert len(lines) <= most
    assert max(map(len, lines)) <= columns
    for each in problems(result):
        assert any(line.endswith(f"hardknock-chaos replay {each.examples[0].id}") for line in lines)


def test_a_wrong_result_does_not_hide_behind_a_milder_failure():
    trials = profile("llm", "rate_limit", "times", {1: "pass", 2: "fail", 3: "pass", 5: "silent"})
    first, second = problems(result := scan(trials))
    assert (first.harm, first.remedy, first.examples) == ("wrong_result", "report_failure", [trials[3]])
    assert second.examples == [trials[1]]
    assert "Survives llm: a single 429." in said(result)


def test_only_plain_failures_are_left_off_a_full_screen():
    kinds = ["stop_early", "cut_stream", "corrupt", "tool_error", "drop_tool", "quirk", "rate_limit"]
    text = said(scan(*(profile("llm", kind, "at", {1: "silent", 2: "fail"}) for kind in kinds)))
    assert text.count("Silent wrong result:") == len(kinds)
    assert "7 plain failures: `hardknock-chaos show r-3f9a1c2e`" in text and "Plain failure" not in text


@pytest.mark.parametrize(
    ("endings", "outcome", "headline"),
    [
        (["pass"] * 3, "held", "No problem found in 3 trials with faults, on 1 recorded conversation."),
        (["pass", "pass", "differs"], "unknown", "No full answer: 1 of 3 trials with faults could not be"),
        (["pass", "told", "told"], "unknown", "No answer: 2 of 3 trials with faults could not be judged."),
        (["told", "told", "silent"], "broke", "Found 1 silent wrong result."),
        ([], "unknown", "No answer: no fault was tried."),
    ],
)
def test_the_headline_is_calm_only_if_every_trial_passed(endings, outcome, headline):
    answer = summarise(scan(profile("llm", "stall", "at", dict(enumerate(endings, 1))))).answer
    assert answer.outcome == outcome
    assert answer.headline.startswith(headline)


def test_what_was_not_tested_is_said_with_the_good_news():
    passes = profile("llm", "stall", "at", {1: "pass"})
    assert summarise(scan(passes)).answer.support[0].text == "Only 1 of its 5 calls met a fault."
    flaky = [Controls(agent="naive", task="task", passed=2, fail=1)]
    for doubt in ({"unreached": ["It tried to reach db:5432."]}, {"controls": flaky}):
        assert summarise(scan(passes, **doubt)).answer.headline.startswith("No full answer: ")


def test_a_run_with_no_sound_answer_has_no_calm_headline():
    cut_short = Caveat(code="limit_trials", text="A limit was reached.", unsound=True)
    result = scan(profile("llm", "stall", "at", {1: "pass"}), exit_code=3, caveats=[cut_short])
    assert summarise(result).answer.headline == "No sound answer."
    assert "A limit was reached." in said(result)


def test_a_stop_is_not_survival_and_an_unjudged_trial_is_neither():
    text = said(
        scan(
            profile("llm", "http_error", "at", {1: "stop", 2: "pass", 3: "stop"}, status=503),
            profile("shop", "http_error", "at", {1: "told", 2: "told"}, status=503),
            profile("shop", "rate_limit", "times", {1: "differs", 2: "pass"}),
        )
    )
    assert "Survives" not in text
    assert "exits non-zero. llm: endless 503s." in text
    assert "told the model; `--live` shows what it does next" in text
    assert "it carried on to exit 0, and its result differs (stdout lacks 'Refunded')" in text


def test_survival_says_at_how_many_calls_it_was_tried():
    text = said(scan(profile("llm", "lost_reply", "at", {1: "pass"}, times=1)))
    assert "Survives llm: replies lost (once, at 1 of 3 calls)." in text
    only_reads = profile("shop", "http_error", "times", {1: "pass"}, status=503, match={"method": "GET"})
    assert "Survives shop: a single 503 (GET only)." in said(scan(only_reads))
    assert "1 of its 5 calls met a fault; 33% of the 3 ways" in text


@pytest.mark.parametrize(("keys", "remedy"), [(0, "send_a_key"), (2, "keep_the_key")])
def test_the_fix_of_a_duplicate_follows_from_the_keys_that_were_sent(keys, remedy):
    (problem,) = problems(scan(profile("shop", "lost_reply", "at", {2: "twice"}, keys=keys)))
    assert problem.remedy == remedy


def test_a_duplicate_is_one_problem_whether_or_not_a_check_noticed_it():
    first, second = profile("shop", "lost_reply", "at", {1: "twice", 2: "twice"})
    noticed = second.model_copy(update={"failed_check": FailedCheck(name="one refund")})
    (problem,) = problems(scan([first, noticed]))
    assert len(problem.trials) == 2


@pytest.mark.parametrize(("service", "has_writes"), [("llm", False), ("shop", True)])
def test_advice_to_retry_warns_of_writes_where_there_are_any(service, has_writes):
    text = said(scan(profile(service, "rate_limit", "times", {1: "fail"})))
    assert ("Resend a write only with an Idempotency-Key." in text) == has_writes
    assert "hardknock-chaos baseline" not in text  # Nothing held.


def test_every_remedy_has_words():
    assert set(ADVICE) == set(get_args(Remedy))


@pytest.mark.parametrize(
    ("changes", "is_verified"),
    [
        ({}, True),
        ({"status": "candidate"}, False),
        ({"status": "undecided"}, False),
        ({"status": "contradicted"}, False),
        ({"stale": True}, False),
        ({"provenance": {"trials": ["t-other"]}}, False),
    ],
)
def test_only_a_reflex_that_was_supported_for_this_failure_is_called_verified(changes, is_verified):
    text = said_with_a_reflex(**changes)
    assert ("Verified As a reflex, 6 retries (against 3 consecutive 429s on llm)." in text) == is_verified
    assert ("6 retries" in text) == is_verified


def test_a_file_name_stays_text_in_the_next_command():
    text = to_markdown(summarise(careless(wrote=["my `x`.yaml"])))
    assert "`` hardknock-chaos run 'my `x`.yaml' ``" in text
