import io

import pytest

from hardknock_chaos.reports.files import write_reports
from hardknock_chaos.reports.model.summary import summarise
from hardknock_chaos.reports.terminal.details import trial_list_blocks
from hardknock_chaos.reports.terminal.layout import render
from hardknock_chaos.reports.terminal.progress import PlainProgress
from hardknock_chaos.reports.wording.trials import what_happened
from tests.reports.samples import FAILED, result

REASON = "The check 'grade' could not run or finish. It said: grade: not found"
CONTROL = {"purpose": "control", "profile": None, "levels": {}}
UNJUDGED = FAILED.model_copy(
    update={"id": "t-1", "verdict": "inconclusive", "reason": REASON, "findings": ["retry_too_fast"]}
)


def test_a_side_finding_does_not_hide_why_a_trial_was_not_judged():
    assert what_happened(UNJUDGED) == REASON


def test_a_control_that_was_not_judged_is_not_shown_as_the_agents_failure(tmp_path):
    unjudged, failed = (trial.model_copy(update=CONTROL) for trial in (UNJUDGED, FAILED))
    write_reports(result(trials=[unjudged]), tmp_path)
    assert '</span> inconclusive</span> <span class="subject">' in (tmp_path / "report.html").read_text()
    summary = summarise(result(trials=[unjudged, failed]))
    assert [each.trial for each in summary.statements("controls")] == [unjudged.id]
    assert summary.ranked("answer")[0].blocks[0].items[0].trials == [failed.id]


def test_progress_does_not_call_an_idle_mutant_rejected():
    idle = FAILED.model_copy(update={"purpose": "mutant", "mutant": "lazy", "exit_code": 0, "acted": False})
    PlainProgress(log := io.StringIO()).trial_ended(idle, "")
    assert " idle " in log.getvalue()


def test_trials_are_listed_at_any_width(monkeypatch):
    for width in range(1, 12):
        monkeypatch.setenv("COLUMNS", str(width))
        text = render(trial_list_blocks(result(trials=[UNJUDGED, FAILED])), io.StringIO())
        assert all(len(line) <= width for line in text.splitlines())


@pytest.mark.parametrize(("width", "lines"), [(80, 3), (160, 2)])
def test_a_listed_trials_reason_is_not_squeezed(monkeypatch, width, lines):
    monkeypatch.setenv("COLUMNS", str(width))
    text = render(trial_list_blocks(result(trials=[UNJUDGED])), io.StringIO())
    assert REASON in text and len(text.splitlines()) == lines
