"""Every format carries each decision and caveat of the summary."""

import html
import io
import re
from xml.etree import ElementTree

import pytest

from hardknock_chaos.reports.junit import to_junit
from hardknock_chaos.reports.markdown import to_markdown
from hardknock_chaos.reports.model import blocks
from hardknock_chaos.reports.model.summary import summarise
from hardknock_chaos.reports.terminal.layout import render
from hardknock_chaos.reports.terminal.summary import summary_blocks
from tests.reports.html.parts import page_of, required
from tests.reports.kinds import CANDIDATE, RUNS
from tests.reports.samples import result


@pytest.mark.parametrize("basis", ["live", "replayed"])
def test_the_headline_names_a_recording(basis):
    run = result(requirements=[each.model_copy(update={"basis": basis}) for each in required("met")])
    assert ("on 1 recorded conversation" in summarise(run).answer.headline) == (basis == "replayed")


def terminal(run, brief):
    return render(summary_blocks(summarise(run), brief=brief), io.StringIO())


FORMATS = {
    "run": lambda run: terminal(run, brief=True),
    "show": lambda run: terminal(run, brief=False),
    "markdown": lambda run: re.sub(r"\\(.)", r"\1", to_markdown(summarise(run))),
    "html": lambda run: html.unescape(re.sub("<.*?>", "", page_of(run))),
    "junit": lambda run: "\n".join(ElementTree.fromstring(to_junit(run, summarise(run))).itertext()),
}


def sentences(summary, ranks):
    yield from filter(
        None,
        [
            summary.status,
            summary.answer.decision.rstrip("."),
            summary.answer.headline.rstrip("."),
            *summary.scope,
        ],
    )
    yield from (each.text for each in summary.answer.support if not each.is_detail)
    yield from (each.text for each in summary.caveats)
    for block in (block for each in summary.sections if each.rank in ranks for block in each.blocks):
        if isinstance(block, blocks.Statements):
            yield from (
                text for each in block.items for text in (each.text, "" if each.is_explained else each.why)
            )
        elif isinstance(block, blocks.TestedFix):
            yield block.title
        elif isinstance(block, blocks.ProblemList):
            yield from (text for each in block.items for text in (each.title, each.cause))
        elif isinstance(block, blocks.Lines):
            yield from (each.text for each in block.items)
        elif isinstance(block, blocks.Table):
            yield from (row.cells[1] for row in block.rows if row.case)


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.parametrize("form", FORMATS)
def test_each_format_says_every_decision_and_caveat(monkeypatch, name, form):
    monkeypatch.setenv("COLUMNS", "1000")
    run = RUNS[name]()
    ranks = ("answer", "evidence") if form == "run" else ("answer", "evidence", "appendix")
    expected, text = list(sentences(summarise(run), ranks)), FORMATS[form](run).replace("`", "")
    assert len(expected) > 2
    assert [each for each in expected if each.replace("`", "") not in text] == []


@pytest.mark.parametrize("form", FORMATS)
def test_a_supported_fix_keeps_the_limits_of_its_support(monkeypatch, form):
    monkeypatch.setenv("COLUMNS", "1000")
    limit = "It was tried only with no fault and under throttled."
    helps = " ".join(f"Under profile-{at} it helps: won 6, lost 0 of 6 pairs." for at in range(12))
    candidate = CANDIDATE.model_copy(update={"status": "supported", "reason": f"{helps} {limit}"})
    assert limit in FORMATS[form](result(candidates=[candidate]))


def test_a_quiet_gate_is_no_good_news_when_the_harness_had_trouble():
    answer = summarise(RUNS["quiet night that lost its harness"]()).answer
    assert (answer.outcome, answer.headline) == ("unknown", "No sound answer: the harness had trouble.")
    assert answer.support[0].text.startswith("No regression was shown in 1 scenario.")


def test_a_missed_requirement_comes_before_a_doubt_and_before_the_met_ones():
    summary = summarise(result(requirements=required("met", "undecided", "missed"), exit_code=4))
    assert (summary.answer.outcome, summary.answer.headline) == ("broke", "1 of 3 requirements missed.")
    assert "the harness had trouble" in summary.answer.support[0].text
    assert [each.outcome for each in summary.statements("requirements")] == ["missed", "undecided", "met"]


def test_trials_that_were_not_judged_count_against_the_headline():
    demo = RUNS["demo"]()
    card = demo.scorecards[0].model_copy(update={"accepted": 2, "judged": 2, "unjudged": 4})
    assert summarise(result(envelopes=[], scorecards=[card])).answer.headline == "2 of 6 trials accepted."
