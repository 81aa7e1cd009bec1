"""The first screen of every kind of run: its decision, its order, its length and its words."""

import io
import re
from dataclasses import replace

import pytest

from hardknock_chaos.analysis.problems import problems
from hardknock_chaos.reports.junit import to_junit
from hardknock_chaos.reports.markdown import to_markdown
from hardknock_chaos.reports.model.blocks import LabelledLine, Lines, Section
from hardknock_chaos.reports.model.prose import spans_of
from hardknock_chaos.reports.model.summary import summarise
from hardknock_chaos.reports.terminal.layout import render
from hardknock_chaos.reports.terminal.summary import summary_blocks
from hardknock_chaos.reports.wording.envelopes import level_outcome
from hardknock_chaos.reports.wording.phrases import tone_of
from hardknock_chaos.results import Caveat, Point
from tests.reports.html.parts import page_of, required
from tests.reports.kinds import CHECK, NO_FAULT, PASSED, RUNS, WRONG, bare, night, rivals, verified
from tests.reports.samples import FAILED, THROTTLED, envelope, held, result

JARGON = re.compile(r"\b(gates?|pairs?|controls?|pins?|conditions?|mutants?)\b|pass\^", re.IGNORECASE)
DECISIONS = {
    "demo": "hardened wins.",
    "regression": "Do not ship.",
    "quiet night that lost its harness": "Cannot tell whether to ship.",
    "missed": "Do not ship.",
    "killed": "Cannot tell whether to ship.",
    "fixes": "Measured only: nothing was required.",
    "scan": "The agent needs fixing.",
    "replayed search": "Measured only: nothing was required.",
    "green night": "Nothing here blocks shipping.",
    "red night": "Do not ship.",
    "night of many regressions": "Do not ship.",
    "night on which all fails": "Do not ship.",
    "met": "Nothing here blocks shipping.",
    "missed by a check": "Do not ship.",
    "clean scan": "Measured only: nothing was required.",
    "winner": "a wins.",
    "leader": "a leads, but that may be chance.",
    "baseline": "The baseline was recorded.",
    "baseline with gaps": "The baseline was recorded.",
    "replay that fails": "The failure came back.",
    "replay that passes": "The failure did not come back.",
    "supported reflex": "The fix helps.",
    "contradicted reflex": "Do not use the fix.",
    "experiment": "Do not use the fix.",
    "good change": "The change helps.",
    "harmful change": "Do not ship the change.",
}


def only_the_answer(run):
    summary = summarise(run)
    caveats = [each for each in summary.caveats if each.unsound]
    rest = {"scope": [], "footer": [], "reflex_hint": None}
    return replace(summary, sections=summary.ranked("answer"), caveats=caveats, **rest)


def first_screen(run):
    return render(summary_blocks(only_the_answer(run), brief=True), io.StringIO())


def said(run):
    return " ".join(first_screen(run).split())


@pytest.fixture(autouse=True)
def _wide_as_a_log(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")


@pytest.mark.parametrize("name", RUNS)
def test_it_leads_with_the_decision_in_plain_words(name):
    run = RUNS[name]()
    screen, markdown = first_screen(run), to_markdown(only_the_answer(run))
    assert DECISIONS[name] in screen.splitlines()[1:3]
    assert JARGON.findall(screen + markdown) == []
    assert "| --- |" not in markdown
    # What next may run on, but it starts on the first screen.
    assert len(screen.partition("\nWhat next\n")[0].splitlines()) < 24


def test_a_red_night_says_what_got_worse_then_why_then_what_next():
    run = night("outage")
    assert [each.title for each in summarise(run).ranked("answer")] == ["What got worse", "Why", "What next"]
    check = f"the check '{CHECK.name}' failed: {CHECK.message}"
    assert check in said(run)
    message = re.search(r'<failure message="(.*?)"', to_junit(run, summarise(run)))[1]
    assert check in message and "1.4 -&gt; 1.5" in message


def test_a_missed_requirement_names_its_check():
    (row,) = summarise(RUNS["missed by a check"]()).statements("requirements")
    assert CHECK.name in row.why and CHECK.message in row.why


def test_every_regression_is_a_test_case_however_few_the_first_screen_shows():
    run = RUNS["night of many regressions"]()
    assert said(run).count("REGRESSED") == 3 and "And 5 more scenarios" in said(run)
    assert to_junit(run, summarise(run)).count("<failure ") == 8


def test_no_fault_is_blamed_for_what_fails_without_one():
    run = night(None, "throttled", "outage")
    (problem,) = problems(run)
    assert not problem.has_fault and len(problem.trials) == 3
    assert "fails even with no fault" in said(run) and "429" not in said(run)


def test_no_one_fault_is_blamed_when_all_are_worse():
    assert "no one fault is to blame" in said(night("throttled", "outage"))
    assert "to blame" not in said(night("outage"))


def test_a_rare_failure_with_no_fault_does_not_excuse_the_faults():
    plain = {"purpose": "control", **NO_FAULT}
    controls = [each.model_copy(update=plain) for each in (WRONG, PASSED, PASSED)]
    assert sorted(each.has_fault for each in problems(bare(trials=[*controls, WRONG]))) == [False, True]


def test_trials_that_fail_different_checks_are_different_problems():
    other = WRONG.model_copy(update={"failed_check": CHECK.model_copy(update={"name": "lint"})})
    assert [len(each.trials) for each in problems(bare(trials=[WRONG, other, WRONG]))] == [2, 1]


def test_failures_that_the_baseline_has_too_do_not_explain_a_night():
    run = night("outage")
    old = FAILED.model_copy(update={"profile": "never-held"})
    assert "Plain failure" not in said(run.model_copy(update={"trials": [old, *run.trials]}))


@pytest.mark.parametrize(
    "run", [rivals(7), rivals(3, p_value=None, weaker_later="a")], ids=["a tie", "weaker at a later step"]
)
def test_no_winner_is_named_without_a_fair_lead(run):
    assert summarise(run).answer.decision == "No winner was shown."


def test_a_failure_of_another_kind_has_not_come_back():
    answer = summarise(bare(kind="replay", original=WRONG, trials=[FAILED])).answer
    assert answer.decision == "It failed again, in another way."


def test_a_supported_reflex_says_how_to_use_it_unless_its_test_was_cut_short():
    assert "hardknock-chaos reflex arm x-10c0ffee" in said(verified("supported", "helps"))
    assert summarise(verified("supported", "helps", status="stopped")).answer.outcome == "unknown"


def test_nothing_is_green_beside_a_break():
    answer = summarise(result(requirements=required("met"))).answer
    assert tone_of(answer.outcome) == "plain" and "broke beyond what is required" in answer.support[0].text
    assert tone_of(summarise(RUNS["met"]()).answer.outcome) == "good"
    assert tone_of(summarise(bare(requirements=required("met"), trials=[WRONG])).answer.outcome) == "plain"


def test_holding_is_not_said_without_the_failures():
    measured = bare(envelopes=[envelope(THROTTLED, "times", held(1))], trials=[WRONG, PASSED])
    assert summarise(measured).answer.headline.endswith("in 1 profile, but 1 of 2 trials failed.")
    met = bare(requirements=required("met"), trials=[WRONG, PASSED])
    assert summarise(met).answer.support[0].text == "But 1 of 2 trials failed."


def test_holding_is_not_said_without_the_trials_that_were_not_judged():
    unjudged = FAILED.model_copy(update={"verdict": "inconclusive", "findings": []})
    point = held(1).model_copy(update={"inconclusive": 2, "example": unjudged.id})
    summary = summarise(bare(envelopes=[envelope(THROTTLED, "times", point)], trials=[unjudged]))
    assert summary.answer.headline.endswith("but 2 trials could not be judged.")
    assert "one trial could not be judged: " in summary.statements("envelopes")[0].why


def test_a_replay_that_passes_other_checks_does_not_say_that_the_failure_is_gone():
    run = bare(kind="replay", original=WRONG, trials=[PASSED.model_copy(update={"contract": "other"})])
    assert summarise(run).answer.decision == "It passed, but the task or its checks may have changed."


def test_met_requirements_do_not_clear_a_silent_wrong_result():
    def decision(trial):
        return summarise(bare(requirements=required("met"), trials=[trial])).answer.decision

    assert decision(WRONG) == "Read the failures below before you ship."
    assert decision(FAILED) == "Nothing here blocks shipping."


def test_a_failure_is_not_followed_by_no_sound_answer():
    text = said(RUNS["missed"]())
    assert "Also in doubt: A limit was reached" in text and "No sound answer" not in text


def test_a_reason_is_given_once():
    run = night("throttled", "outage")
    assert said(run).count(CHECK.message) == 1
    assert to_markdown(summarise(run)).count(CHECK.message) == 1


def test_a_level_that_was_not_tried_and_a_slow_one_have_outcomes_of_their_own():
    slow = held(1, degraded=2)
    assert [level_outcome(each) for each in (held(1), slow, Point(level=9, outcome="broke"))] == [
        "held",
        "degraded",
        "untried",
    ]
    (row,) = summarise(result(envelopes=[envelope(THROTTLED, "times", slow)])).statements("envelopes")
    assert row.outcome == "degraded"


def test_our_code_is_marked_and_what_users_wrote_is_not():
    check = CHECK.model_copy(update={"message": "expected `refund` in <b>"})
    caveat = Caveat(code="note", text="It said: expected `refund` in <b>", fix="Raise `timeout`.")
    run = bare(trials=[WRONG.model_copy(update={"failed_check": check})], caveats=[caveat])
    assert [each.text for each in spans_of(summarise(run).caveats[0].text) if each.is_code] == ["timeout"]
    assert r"expected \`refund\` in \<b\>. Raise `timeout`." in to_markdown(summarise(run))
    assert "expected `refund` in &lt;b&gt;. Raise <code>timeout</code>." in page_of(run)


@pytest.mark.slow
def test_a_real_check_is_named_by_the_run_the_baseline_and_the_replay(lab):
    check = {"name": "says hello", "run": "grep -q hello out || { echo no greeting; exit 1; }"}
    agents = {name: {"command": f"echo {name} > out"} for name in ("hello", "bye")}
    agents["quits"] = {"command": "exit 1"}
    found = lab.run({"agents": agents, "task": {"checks": [check]}, "controls": 1})
    trials = {each["agent"]: each for each in found["trials"] if each["purpose"] == "control"}
    assert {agent: each["failed_check"] for agent, each in trials.items()} == {
        "hello": None,
        "bye": {"name": "says hello", "message": "no greeting"},
        "quits": None,
    }
    assert lab.cli("replay", trials["bye"]["id"]).stdout.startswith("The failure came back.")
    lab.campaign({"agent": agents["bye"], "task": {"checks": [check]}, "controls": 1})
    text = " ".join(lab.cli("baseline", "campaign.yaml", "--file", "b.json").stdout.split())
    assert "No baseline was recorded." in text and "the check 'says hello' failed: no greeting" in text


def test_markdown_gives_a_shared_label_once():
    lines = Lines([LabelledLine("Commits", "one"), LabelledLine("Commits", "two")])
    summary = replace(summarise(bare()), sections=[Section("why", "Why", "answer", [lines])])
    assert "- **Commits:**\n  - one\n  - two\n" in to_markdown(summary)
