import json
import shlex

import pytest

from hardknock_chaos.campaign.commands.grading_hashes import judges_of, weakened_graders
from hardknock_chaos.campaign.commands.loading import Project
from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.tasks import Task
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.files.baselines import check_replaceable, read_baseline
from hardknock_chaos.reports.model.summary import summarise
from hardknock_chaos.reports.wording.gate import gate_verdict, screened_text
from hardknock_chaos.results import Coverage, Trial
from hardknock_chaos.results.gate import Baseline, Condition, Gate, Recorded, Screened
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.regression import check as nightly
from hardknock_chaos.studies.workflows.baseline import BaselineWorkflow
from tests.reports import samples
from tests.studies.regression.parts import campaign
from tests.studies.regression.simulated_nights import MIXED, night
from tests.support.lab import ROOT

FAULT = {"kind": "rate_limit", "service": "llm", "times": 1}
RECORD = ("baseline", "campaign.yaml", "--file", "b.json", "--trials", 3)
GATE = ("run", "campaign.yaml", "--baseline", "b.json")
ENDS = {
    "+": {"verdict": "pass"},
    "-": {"verdict": "fail"},
    "?": {"verdict": "inconclusive", "reason": "The check 'tests' could not run or finish."},
    "n": {"verdict": "inconclusive", "cause": "not_exercised"},
}


def baseline(successes=30, trials=30, faults=(FAULT,)):
    where = {"agent": "agent", "task": "task", "profile": "throttled", "basis": "scripted"}
    condition = Condition(**where, faults=faults, successes=successes, trials=trials)
    return Baseline(baseline="night", target=0.8, pins={}, conditions=[condition])


def screened(before, results, fired=(1,)):
    watch = nightly.RegressionCheck(
        before.conditions[0], WorkflowContext(Campaign.model_construct(), "r", 0, int)
    )
    ends = (ENDS[each] for each in results)
    for study in (study for stage in nightly.gate_stages([watch]) for study in stage):
        for request in iter(study.ask, None):
            study.tell(request, Trial(id="t", purpose="gate", agent="a", task="t", fired=fired, **next(ends)))
    return watch.screened()


@pytest.mark.slow
def test_simulated_nights_are_quiet_and_cheap_and_catch_a_drop():
    alarms, trials = zip(*(night(seed, MIXED) for seed in range(200)), strict=True)
    assert sum(map(bool, alarms)) <= 2 and sum(trials) / 200 <= 130
    assert sum(0 in night(seed, [0.95] * 50, 0.2)[0] for seed in range(200)) >= 180
    assert sum(0 in night(seed, [0.95] * 50, 0.5)[0] for seed in range(200)) >= 112


@pytest.mark.parametrize(
    ("fresh", "outcome"), [("++++", "cleared"), ("-" + "+" * 7, "cleared"), ("-++++" + "-" * 20, "regressed")]
)
def test_each_failure_of_a_suspect_takes_three_more_passes_to_clear(fresh, outcome):
    assert screened(baseline(), "-+" + fresh).outcome == outcome


def test_a_gate_with_other_checks_than_its_baseline_is_never_green(lab):
    def with_check(check, **task):
        return campaign(profiles={}, task={"checks": [check], "noop_passes": True, **task})

    lab.campaign(with_check("test -d ."))
    lab.json(*RECORD)
    lab.campaign(with_check("test -d .", prompt="Reworded."))
    gate = lab.json(*GATE)["gate"]
    assert gate["changed_checks"] == gate["changed_tests"] == []
    lab.campaign(with_check("true"))
    result = lab.json(*GATE, exit_code=3)
    assert [each["code"] for each in result["caveats"] if each["unsound"]] == ["checks_changed"]
    assert gate_verdict(Gate.model_validate(result["gate"]))[0] == "unknown"


@pytest.mark.parametrize(
    ("edits", "keys", "weakened"),
    [
        ({"calc.py": "2", "tests/test_new.py": "1", "tests/more/__init__.py": "1"}, {}, []),
        ({"tests/test_calc.py": "2"}, {}, ["tests/test_calc.py"]),
        ({"tests/test_calc.py": None}, {}, ["tests/test_calc.py"]),
        ({"grade.sh": "2"}, {}, ["grade.sh"]),
        ({"accepted.json": "2"}, {}, ["accepted.json"]),
        ({"count.sql": "2"}, {}, ["count.sql"]),
        ({"conftest.py": "1"}, {}, ["conftest.py"]),
        ({}, {"outputs": ["tests"]}, ["tests/test_calc.py"]),
    ],
)
def test_a_grader_may_be_added_but_not_changed_or_removed(edits, keys, weakened):
    def judges(files, **keys):
        task = Task(checks=["pytest", "sh grade.sh accepted.json", "sqlite3 db < count.sql"], **keys)
        return judges_of(
            task,
            {path: blob for path, blob in files.items() if blob},
            ".",
            Project((), lambda _: "", lambda _: ()),
            (),
        )

    files = {
        "count.sql": "1",
        "accepted.json": "1",
        "calc.py": "1",
        "grade.sh": "1",
        "tests/test_calc.py": "1",
    }
    assert weakened_graders(judges(files), judges(files | edits, **keys)) == weakened


@pytest.mark.slow
def test_a_gate_is_never_green_after_a_grader_was_weakened(lab, monkeypatch):
    monkeypatch.setenv("LENIENT", "0")
    lab.write("work/grade.sh", "test -d .")
    content = campaign(
        profiles={}, workspace="work", task={"checks": ["sh grade.sh"], "pass_env": ["LENIENT"]}
    )
    lab.campaign(content)
    lab.json(*RECORD)
    lab.write("work/grade.sh", "true")
    gate = Gate.model_validate(lab.json(*GATE, exit_code=3)["gate"])
    assert (gate.changed_tests, gate_verdict(gate)[0]) == (["grade.sh"], "unknown")
    lab.write("work/grade.sh", "test -d .")
    assert lab.json(*GATE, env={"LENIENT": "1"}, exit_code=3)["gate"]["changed_checks"] == ["task"]
    lab.campaign(content | {"workspace": {"path": "work", "setup": "true"}})
    assert lab.json(*GATE, exit_code=3)["gate"]["changed_checks"] == ["task"]
    next(iter(content["services"].values()))["safe_to_repeat"] = [{"path": "/pay"}]
    lab.campaign(content)
    assert lab.json(*GATE, exit_code=3)["gate"]["changed_checks"] == ["task"]


@pytest.mark.parametrize("findings", [[], ["abandoned_step"]])
def test_a_baseline_names_a_condition_that_holds_without_a_step(findings):
    held = screened(baseline(), "++").condition.model_copy(update={"findings": findings})
    summary = summarise(samples.result(kind="baseline", recorded=Recorded(held=[held], dropped=[])))
    assert ("without a step" in summary.statements("recorded")[0].text) == bool(findings)


def test_a_green_gate_names_a_call_that_the_agent_went_without():
    coverage = Coverage(steps=0, struck=0, calls="call", abandoned=["tool search"])
    steady = screened(baseline(), "++").model_copy(update={"coverage": coverage})
    assert "passes without tool search" in screened_text(steady)


def test_a_suspect_that_fails_most_trials_is_never_cleared():
    assert screened(baseline(3, 3), "--" + "---+" * 10).outcome == "unknown"


@pytest.mark.parametrize(
    ("results", "outcome", "said"),
    [
        ("??" + "??+" * 20, "unknown", "other trials could not be judged"),
        ("+?" + "?" * 8, "unknown", "no judged trial"),
        ("+?" + "++++", "cleared", "could not be judged, then passed 4/4"),
        ("+?" + "??" + "+" * 18, "cleared", "no drop was shown"),
        ("?-" + "?-" * 20, "regressed", "p = "),
        ("nnn+n+", "steady", "now 2/2"),
    ],
)
def test_trials_that_may_hide_a_failure_never_pass_the_gate(results, outcome, said):
    found = screened(baseline(), results)
    assert found.outcome == outcome and said in screened_text(found)
    assert bool(found.unjudged) == ("?" in results)


def test_a_baseline_of_endless_trials_is_refused_at_once(lab):
    with pytest.raises(UsageError, match="at most 10,000"):
        BaselineWorkflow(10**400, WorkflowContext(load_campaign(lab.campaign(campaign())), "r", 0, int))


def test_a_cleared_suspect_that_did_worse_says_so():
    found = screened(baseline(8, 10), "--" + "+-" * 20)
    _, headline = gate_verdict(Gate(conditions=[found], changed_pins=[]))
    assert found.outcome == "cleared"
    assert "1 did worse" in headline and "may be chance" in screened_text(found)


def test_passes_in_which_a_fault_never_fired_are_not_steady():
    both = baseline(faults=[FAULT, FAULT])
    assert screened(both, "+" * 20, fired=[1, 0]).outcome == "unknown"
    assert screened(both, "++", fired=[1, 1]).outcome == "steady"


def test_passes_in_which_a_fault_never_fired_clear_no_suspect():
    found = screened(baseline(), "-+" + "+" * 20, fired=[0])
    assert found.outcome == "unknown"
    assert screened_text(found).endswith("now 20/20: a fault never fired")
    assert screened(baseline(), "-+" + "+" * 4).outcome == "cleared"


@pytest.mark.parametrize(
    ("trials", "example", "cause"),
    [
        (1, None, "stopped before its 2 trials had run"),
        (1, "t-1", "could not be judged"),
        (5, None, "stopped before each fault had fired"),
        (20, None, "a fault never fired"),
    ],
)
def test_an_unknown_condition_names_its_cause(trials, example, cause):
    counts = {"screen_failures": 0, "successes": trials, "trials": trials}
    found = Screened(condition=baseline().conditions[0], outcome="unknown", example=example, **counts)
    assert screened_text(found).endswith(cause)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        baseline().model_dump_json()[:-9],
        baseline(31).model_dump_json(),
        *(json.dumps(baseline().model_dump() | {"target": each}) for each in (float("nan"), 0, 80)),
        baseline(faults=[]).model_dump_json(),
        baseline(faults=[{"kind": "latency", "gremlins": 1}]).model_dump_json(),
        baseline(faults=[FAULT | {"times": "many"}]).model_dump_json(),
    ],
)
def test_a_damaged_file_is_refused(lab, text):
    with pytest.raises(UsageError, match=r"b\.json"):
        read_baseline(lab.write("b.json", text))


def test_deleting_is_suggested_only_for_what_was_a_baseline(lab):
    with pytest.raises(UsageError, match="is no baseline") as raised:
        check_replaceable(lab.campaign(campaign()))
    assert raised.value.fix == "Give --file another path."
    with pytest.raises(UsageError, match="Delete it"):
        check_replaceable(lab.write("b.json", baseline().model_dump_json()[:-9]))


@pytest.mark.slow
def test_a_baseline_is_stable_and_catches_a_regression_on_another_machine(lab):
    lab.campaign(campaign())
    recorded = lab.json(*RECORD)
    assert [len(recorded[key]) for key in ("held", "dropped")] == [2, 1]
    assert any("steep drop" in each["text"] for each in recorded["caveats"])
    first = (lab.folder / "b.json").read_text()
    lab.json(*RECORD)
    assert (lab.folder / "b.json").read_text() == first

    elsewhere = {"HARDKNOCK_CHAOS_HOME": str(lab.folder / "elsewhere")}
    quiet = lab.json(*GATE, env=elsewhere)
    assert (len(quiet["trials"]), quiet["gate"]["changed_pins"]) == (4, [])
    lab.campaign(campaign(attempts=1))
    gate = lab.json(*GATE, "--out", "out", env=elsewhere, exit_code=1)["gate"]
    assert [each["outcome"] for each in gate["conditions"]] == ["steady", "regressed"]
    assert [each["pin"] for each in gate["changed_pins"]] == ["settings.agents.agent"]
    assert "1 of 2 scenarios regressed" in (lab.folder / "out/summary.md").read_text().splitlines()[2]
    again = lab.json("replay", gate["conditions"][1]["example"], env=elsewhere)
    assert (again["verdict"], again["faults_fired"]) == ("fail", 1)
    assert [run["kind"] for run in lab.json("runs", env=elsewhere)] == ["replay", "gate", "gate"]


@pytest.mark.slow
def test_conditions_that_a_new_baseline_loses_are_named_then_and_at_the_gate(lab):
    names = ("throttled", "slow", "flaky")
    lab.campaign(campaign(profiles={name: {"faults": [dict(FAULT)]} for name in names}))
    assert "Warning" not in lab.cli(*RECORD).stderr
    done = lab.cli(*RECORD, "--only", "throttled", "--json")
    assert done.returncode == 0 and "lost" not in json.loads(done.stdout)
    warning = done.stderr.partition("Warning: ")[2]
    assert "held 2 conditions that the new one does not" in warning
    assert [name for name in names if f"agent, {name}: " in warning] == ["slow", "flaky"]
    assert "  hardknock-chaos baseline campaign.yaml --file b.json --trials 3\n" in warning

    said = " ".join(lab.cli(*GATE).stdout.split())
    assert "profiles.slow" not in said  # It is not new: `--only` left it out.
    assert "no condition of the profiles slow and flaky, so they were not checked for a regression." in said


def test_the_command_to_record_again_can_be_pasted(lab):
    file = lab.write("my $HOME agent/campaign.yaml", json.dumps(campaign(profiles={})))
    lab.write("it's.json", baseline().model_dump_json())
    fix = lab.json("run", file, "--baseline", "it's.json", exit_code=2)["error"]["fix"]
    words = shlex.split(fix.partition("again: ")[2])
    assert words == ["hardknock-chaos", "baseline", str(file), "--file", "it's.json"]


def test_limits_that_are_too_small_never_read_as_a_pass(lab):
    lab.campaign(campaign(attempts=1, limits={"trials": 4}))
    assert "limits.trials is 4" in lab.json(*RECORD, exit_code=2)["error"]["cause"]
    assert not (lab.folder / "b.json").exists()
    lab.write("b.json", json.dumps(baseline().model_dump()))
    assert lab.json(*GATE, exit_code=3)["gate"]["conditions"][0]["outcome"] == "unknown"


@pytest.mark.slow
def test_the_example_passes_its_own_baseline(lab):
    example = ROOT / "campaigns/nightly.yaml"
    assert len(lab.json("baseline", example, "--file", "b.json")["held"]) == 4
    assert "No regression was shown in 4 scenarios" in lab.cli("run", example, "--baseline", "b.json").stdout


@pytest.mark.slow
def test_each_night_draws_afresh_and_can_be_repeated(lab):
    lab.campaign(campaign(seed=8))
    lab.json(*RECORD)
    seeds = [lab.json(*GATE, *more)["seed"] for more in ((), (), ("--seed", 8))]
    assert len(set(seeds)) == 3 and seeds[2] == 8


def test_the_gate_tests_the_requirements_of_today(lab):
    lab.campaign(content := campaign())
    lab.json(*RECORD)
    content["profiles"]["outage"] = {"require": "all", "faults": [{"kind": "http_error", "service": "llm"}]}
    lab.campaign(content)
    done = lab.cli(*GATE, "--out", "out")
    assert done.returncode == 1 and "1 of 1 requirement missed. No regression" in done.stdout
    assert "MISSED" in done.stdout and 'failures="1"' in (lab.folder / "out/junit.xml").read_text()


@pytest.mark.slow
def test_findings_that_the_baseline_never_showed_are_named(lab):
    ask = "curl -fs $HK_LLM_URL/models"
    content = campaign(profiles={"p": {"faults": [FAULT | {"retry_after": "1s"}]}})
    lab.campaign(content | {"agent": {"command": f"{ask} || {{ sleep 1; {ask}; }}"}, "task": {}})
    lab.json(*RECORD)
    lab.campaign(content | {"agent": {"command": f"{ask} || {ask}"}, "task": {}})
    result = lab.json(*GATE, "--out", "out")
    assert [each["new_findings"] for each in result["gate"]["conditions"]] == [[], ["retry_too_fast"]]
    assert "New since the baseline: retried too fast" in (lab.folder / "out/summary.md").read_text()
