import io

import pytest

from hardknock_chaos.reports.contrast import contrast_blocks
from hardknock_chaos.reports.layout import render
from hardknock_chaos.results import Requirement, Trial
from hardknock_chaos.studies.contrast import contrast
from tests.html.parts import gate
from tests.reports.samples import THROTTLED, broke, envelope, held, result


def runs(trials, **after):
    strong = envelope(THROTTLED, "times", held(1), held(2, passed=trials))
    weak = envelope(THROTTLED, "times", held(1), broke(2, fail=trials), **after)
    return result(envelopes=[strong]), result(envelopes=[weak])


def screen(before, after):
    return render(contrast_blocks(contrast(before, after), before, after), io.StringIO())


@pytest.mark.parametrize(
    ("trials", "after", "change"),
    [(3, {}, "not_shown"), (10, {}, "worse"), (10, {"basis": "live"}, "untested")],
)
def test_a_difference_is_called_only_on_evidence(trials, after, change):
    found = contrast(*runs(trials, **after))
    assert (found.conditions[1].change, found.envelopes[0].change) == (change, change)
    assert ("WORSE" in screen(*runs(trials, **after))) == (change == "worse")


def test_the_order_of_the_runs_is_the_direction():
    assert screen(*reversed(runs(10))).startswith("1 condition got better.")


def test_searches_differ_by_their_certificates_and_not_their_counts():
    def searched(run):
        (found,) = run.envelopes
        return result(envelopes=[found.model_copy(update={"method": "search", "certified": True})])

    found = contrast(*map(searched, runs(10)))
    assert (found.conditions[1].change, found.envelopes[0].change) == ("untested", "worse")


def test_pins_and_requirements_are_named():
    def run(version, outcome):
        asked = Requirement(agent="naive", task="task", profile="throttled", outcome=outcome)
        return result(pins={"agents": {"naive": {"version": version}}}, requirements=[asked])

    text = " ".join(screen(run("1.0", "met"), run("2.0", "missed")).split())
    assert "agents.naive.version: 1.0 -> 2.0" in text and "met -> missed" in text


def test_two_gate_runs_lead_with_their_outcomes():
    first, second = screen(result(gate=gate("steady")), result(gate=gate("regressed"))).splitlines()[:2]
    assert first.startswith("First gate: No regression") and second.startswith("Second gate: Worse")


@pytest.mark.parametrize(("planned", "change"), [(3, "untested"), (10, "worse")])
def test_levels_to_which_a_require_added_trials_are_not_tested(planned, change):
    def required(run):
        [found] = run.envelopes
        where = {"agent": found.agent, "task": found.task, "profile": found.profile}
        trial = {**where, "id": "t", "purpose": "probe", "levels": {found.axis: 2}, "verdict": "pass"}
        trials = [Trial(**trial, adaptive=repeat >= planned) for repeat in range(10)]
        return run.model_copy(
            update={"requirements": [Requirement(**where, outcome="met")], "trials": trials}
        )

    assert contrast(*map(required, runs(10))).conditions[1].change == change


def test_a_profile_that_is_named_like_a_pin_was_not_edited():
    before, after = (
        run.model_copy(update={"pins": {run.envelopes[0].profile: value}})
        for run, value in zip(runs(10), "ab", strict=True)
    )
    assert contrast(before, after).conditions[1].change == "worse"
