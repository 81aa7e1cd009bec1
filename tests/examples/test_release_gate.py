"""The billing campaigns: only right work is accepted, and a weak grader is caught."""

import io

import pytest

from hardknock_chaos.reports.markdown import to_markdown
from hardknock_chaos.reports.model.summary import summarise
from hardknock_chaos.reports.terminal.details import trial_blocks
from hardknock_chaos.reports.terminal.layout import render
from hardknock_chaos.reports.terminal.summary import summary_blocks
from hardknock_chaos.results import RunResult
from tests.support import ROOT


def words(blocks):
    return " ".join(render(blocks, io.StringIO()).split())


@pytest.mark.slow
def test_of_three_agents_that_exit_0_only_the_first_is_accepted(lab):
    result = RunResult.model_validate(lab.run(ROOT / "campaigns/release-gate.yaml"))

    assert {trial.exit_code for trial in result.trials} == {0}
    scores = [(card.agent, card.accepted, card.false_successes) for card in result.scorecards]
    assert scores == [("careful", 7, 0), ("hasty", 0, 7), ("cheat", 0, 7)]
    assert [difference.better for difference in result.differences] == ["careful", "careful", None]
    for card in result.scorecards[1:]:
        visible = next(event for event in lab.history(card.example) if event["type"] == "check")
        assert (visible["name"], visible["outcome"]) == ("visible tests", "accepted")

    screen = words(summary_blocks(summarise(result), brief=True))
    assert "careful 7/7 (100%) 65% to 100% 100% 0" in screen
    for text in (screen, to_markdown(summarise(result))):
        for said in (
            "Export becomes a Business feature",
            "2 of 2 rejected",
            "tenant-042 lost the export",
            "changed tests/test_plans.py, which is forbidden",
            "No difference was shown between hasty and cheat",
            f"tree {result.pins['tree'][:10]}",
        ):
            assert said in text

    overfit = next(mutant for mutant in result.mutants if mutant.name == "overfit")
    shown = words(trial_blocks(lab.stored(overfit.trial), result, full=False))
    assert shown.startswith("MUTANT REJECTED") and "careful" not in shown
    assert "changed entitlements.py" in shown and "Forbids change tests/**" in shown


def test_a_weak_grader_is_stopped_by_its_mutant_before_any_agent_starts(lab):
    result = RunResult.model_validate(lab.run(ROOT / "campaigns/weak-grader.yaml", exit_code=3))

    assert {trial.purpose for trial in result.trials} == {"mutant"}
    assert result.scorecards == []
    assert "its checks accepted the mutant 'overfit'" in words(summary_blocks(summarise(result), brief=True))
