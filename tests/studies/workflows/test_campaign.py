import pytest
import yaml

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.history import History
from hardknock_chaos.results import Trial
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.planning.plan import plan_campaign
from hardknock_chaos.studies.workflows.campaign import CampaignWorkflow

ENDS = {
    "p": {"verdict": "pass"},
    "d": {"verdict": "degraded"},
    "f": {"verdict": "fail"},
    "u": {"verdict": "fail", "faults_fired": 0, "fired": [0]},
    "s": {"verdict": "pass", "faults_fired": 0, "fired": [0]},
    "n": {
        "verdict": "inconclusive",
        "faults_fired": 0,
        "fired": [0],
        "findings": ["not_exercised"],
        "cause": "not_exercised",
    },
    "i": {"verdict": "inconclusive"},
    "c": {"verdict": "inconclusive", "cancelled": True},
    "e": {"verdict": "error"},
}
SWEEP = {"kind": "rate_limit", "times": {"sweep": [1, 2, 3]}}


@pytest.fixture
def simulate(tmp_path):
    def simulate(ends, fault=SWEEP, steps=None, **keys):
        """Each letter is how a trial ends, in the order of asking, and all must be asked for."""
        content = {"agent": {"command": "true"}, "services": {"api": {"stdio": "cat"}}, "controls": 0}
        content["task"] = {"checks": ["true"], "noop_passes": True}
        content |= {"profiles": {"p": {"faults": [fault]}}, **keys}
        (file := tmp_path / "campaign.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
        context = WorkflowContext(campaign := load_campaign(file), "r", 0, lambda: 500)
        workflow, left = CampaignWorkflow(context), list(ends.replace(" ", ""))
        assert len(left) <= plan_campaign(campaign).up_to
        for stage in workflow.stages():
            for study in stage:
                while request := study.ask():
                    fields = {"faults_fired": 1, "fired": [1], "duration_ms": 500, **ENDS[left.pop(0)]}
                    if fields["fired"] == [1]:
                        fields["fired"] = [request.levels.get("0.times", 1)]
                    fields |= {"steps": {"api": 1} if steps is None else steps, "levels": request.levels}
                    trial = Trial(id="t", purpose=request.purpose, agent="agent", task="task", **fields)
                    workflow.observe(trial.model_copy(update={"profile": request.profile}), History())
                    study.tell(request, trial)
        assert not left
        return workflow

    return simulate


@pytest.mark.parametrize(
    ("ends", "holds_up_to", "breaks_at", "dips"),
    [
        ("ppp pdp ddd", 3, None, []),
        ("ppp ppp fff", 2, 3, []),
        ("ppf fff fff", None, 1, []),
        ("ppp pff ppp", 1, 2, [2]),
        ("ppp iie fff", 1, 3, []),
        ("ppp iii ppp", 1, None, []),
        ("ppp ppu ppp", 1, None, []),
        ("ppp ppc ccc", 1, None, []),
        ("sss sss sss", None, None, []),
    ],
)
def test_how_a_sweep_is_read(simulate, ends, holds_up_to, breaks_at, dips):
    workflow = simulate(ends)
    [envelope] = workflow.envelopes()
    assert (envelope.holds_up_to, envelope.breaks_at, envelope.dips) == (holds_up_to, breaks_at, dips)
    assert not envelope.certified
    assert workflow.is_complete == ("c" not in ends)


def test_a_share_equal_to_the_target_holds(simulate):
    [envelope] = simulate("ppppf pppff fffff", repeats=5).envelopes()
    assert [(each.passed, each.outcome) for each in envelope.points] == [
        (4, "held"),
        (3, "broke"),
        (0, "broke"),
    ]


def test_each_value_of_another_sweep_has_its_own_envelope(simulate):
    envelopes = simulate("ppf pff", {"at": {"sweep": [1, 5]}, **SWEEP}, repeats=1).envelopes()
    assert [(each.fixed, each.holds_up_to) for each in envelopes] == [({"0.at": 1}, 2), ({"0.at": 5}, 1)]


@pytest.mark.parametrize(
    ("ends", "said", "unsound"),
    [
        ("nnn", "never fired: no request matched", True),
        ("sss", "no draw of its probability hit", True),
        ("nnu", "never fired", False),
        ("iii", "could be judged", True),
    ],
)
def test_a_profile_that_tested_nothing_says_so(simulate, ends, said, unsound):
    [caveat] = simulate(ends, repeats=1).caveats()
    assert said in caveat.text
    assert caveat.unsound == unsound


@pytest.mark.parametrize("controls", ["ppf", "pff ppp", "fff ppp"])
def test_profiles_run_unless_most_controls_fail(simulate, controls):
    workflow = simulate(controls + "ppp", controls=3, repeats=1)
    assert workflow.envelopes()[0].points[0].slowdown == 1
    assert workflow.caveats() == []


@pytest.mark.parametrize(
    ("ends", "steps", "said"),
    [
        ("pff ffp", None, "4 of 6 trials failed"),
        ("eee", None, "no trial could be judged"),
        ("ppp", {}, "no trial without faults used api"),
        ("ppp", {"api": 0}, "no trial without faults used api"),
    ],
)
def test_profiles_are_skipped_when_controls_show_them_pointless(simulate, ends, steps, said):
    workflow = simulate(ends, steps=steps, controls=3)
    [caveat] = workflow.caveats()
    assert said in caveat.text
    assert caveat.unsound
    assert workflow.envelopes() == []


@pytest.mark.parametrize(
    "fault",
    [{"kind": "drop_tool", "tool": "x"}, {"kind": "rate_limit", "match": {"method": "resources/read"}}],
)
def test_a_service_whose_tools_are_never_called_can_still_be_struck(simulate, fault):
    assert len(simulate("p p", fault, steps={"api": 0}, controls=1, repeats=1).envelopes()) == 1


def test_without_profiles_failing_controls_are_a_result(simulate):
    workflow = simulate("fff", controls=3, profiles={})
    assert (workflow.findings()["controls"][0].fail, workflow.caveats()) == (3, [])
