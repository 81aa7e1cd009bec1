"""A task set is one envelope, and every claim about it says which tasks it rests on."""

import io
import re

import pytest

from hardknock_chaos.reports.junit import to_junit
from hardknock_chaos.reports.markdown import to_markdown
from hardknock_chaos.reports.model.summary import summarise
from hardknock_chaos.reports.terminal.layout import render
from hardknock_chaos.reports.terminal.summary import summary_blocks
from hardknock_chaos.reports.wording.task_sets import tried
from hardknock_chaos.results import Candidate, Comparison, Pair, Requirement, TaskCounts
from tests.reports.html.parts import MARKUP, gate, page_of
from tests.reports.samples import SET_COUNTS, of_a_set

TRIED = "40 of 2,000 tasks tried, 4 set aside for failing with no fault"


def terminal(run, *, brief):
    return " ".join(render(summary_blocks(summarise(run), brief=brief), io.StringIO()).split())


@pytest.mark.parametrize(
    ("form", "listed", "rest"),
    [
        (lambda run: terminal(run, brief=True), 3, "57 more tasks"),
        (lambda run: terminal(run, brief=False), 60, ""),
        (lambda run: to_markdown(summarise(run)), 3, "57 more tasks"),
        (lambda run: to_junit(run, summarise(run)), 50, "10 more"),
        (page_of, 60, "57 more tasks"),
    ],
)
def test_each_format_lists_the_tasks_that_broke(form, listed, rest):
    text = form(of_a_set(60))
    lines = re.findall(
        r"task row(\d+): failed at 3: gave up\W+(?:a> <code>|gt; )?hardknock-chaos replay t-(\d+)", text
    )
    assert [(int(row), int(trial)) for row, trial in lines] == [(at, at) for at in range(listed)]
    assert (TRIED in text, rest in text, "/ *" in text) == (True, True, False)


def test_a_rows_id_stays_text():
    run = of_a_set(1, name=MARKUP)
    assert "<img" not in page_of(run) + to_junit(run, summarise(run))
    assert "\\<img" in to_markdown(summarise(run))


def test_every_claim_says_how_many_tasks_were_tried():
    run = of_a_set(2)
    screened = gate("regressed").conditions[0]
    screened = screened.model_copy(
        update={"tasks": SET_COUNTS, "condition": screened.condition.model_copy(update={"task": "*"})}
    )
    pairs = [Pair(treated=each.id, untreated=None, gain=1) for each in run.trials]
    own = {"agent": "naive", "task": "*"}
    fix = {"name": "c", "basis": "live", "status": "undecided", "reason": ""}
    more = {
        "gate": gate().model_copy(update={"conditions": [screened]}),
        "requirements": [Requirement(**own, profile="throttled", outcome="met", tasks=SET_COUNTS)],
        "candidates": [Candidate(**own, **fix, comparisons=[Comparison(check="gain", pairs=pairs)])],
    }
    summary = summarise(run.model_copy(update=more))
    claims = [summary.statements(section)[0] for section in ("baseline", "requirements", "envelopes")]
    assert all(TRIED in each.text and "*" not in each.case for each in claims)
    assert summary.answer.headline.endswith(f"{TRIED}.")
    (fixes,) = (each for each in summary.sections if each.id == "fixes")
    assert fixes.blocks[0].title.endswith("(2 of 2,000 tasks tried, none set aside)")


def test_a_task_with_weak_checks_is_not_said_to_fail():
    (said,) = tried(TaskCounts(total=9, tried=5, set_aside=2, unchecked=2))
    assert said == "5 of 9 tasks tried, 2 set aside for checks that prove nothing"
