import io
import json

import pytest
import trio

from hardknock_chaos import run_campaign
from hardknock_chaos.analysis.contrast import contrast
from hardknock_chaos.campaign.commands.grading_hashes import judges_of
from hardknock_chaos.campaign.commands.loading import Project
from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.campaign.model.tasks import Task
from hardknock_chaos.reports.terminal.contrast import contrast_blocks
from hardknock_chaos.reports.terminal.layout import render
from hardknock_chaos.results import Caveat, Coverage, Requirement, Trial
from hardknock_chaos.scheduler.pins.code import judge_hashes
from hardknock_chaos.scheduler.pins.present import snapshot_of
from tests.reports.html.parts import gate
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


def test_passes_at_the_first_step_alone_are_no_gain():
    strong, weak = runs(10)
    [found] = strong.envelopes
    points = [found.points[0], found.points[1].model_copy(update={"outcome": "unknown"})]
    unsure = result(envelopes=[found.model_copy(update={"points": points, "holds_up_to": 1})])
    assert contrast(weak, unsure).conditions[1].change == "untested"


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
    assert "the version of naive: 1.0 -> 2.0" in text and "met -> missed" in text


def test_two_gate_runs_lead_with_their_outcomes():
    text = screen(result(gate=gate("steady")), result(gate=gate("regressed")))
    assert text.startswith("First gate: No regression") and "\nSecond gate: Worse" in text.split("\n\n")[0]


def test_a_run_whose_profiles_were_skipped_does_not_read_as_no_different():
    before, _ = runs(10)
    skipped = Caveat(code="controls_failed", text="Every profile was skipped.", unsound=True)
    after = result(envelopes=[envelope(THROTTLED, "times", held(1))], caveats=[skipped])
    answer = " ".join(screen(before, after).partition("From ")[0].split())
    assert "The second run lacks 1 other condition of the first." in answer
    assert answer.endswith("The second run gave no sound answer: Every profile was skipped.")


def test_a_file_that_a_grader_loads_is_part_of_the_checks(lab):
    lab.write("grade.sh", '. "$HK_CAMPAIGN_DIR/rules.sh"')
    task = {"checks": ['sh "$HK_CAMPAIGN_DIR/grade.sh"'], "noop_passes": True}
    content = {"agent": {"command": "true"}, "task": task, "controls": 1}
    ids = []
    for rule in ("false", "true"):
        lab.write("rules.sh", rule)
        ids.append(lab.run(content)["run"])
    found = lab.json("compare", *ids)
    assert [each["pin"] for each in found["changed_pins"]] == ["judges.task.code"]
    assert found["conditions"][0]["why_untested"] == "the runs differ in the task's checks' files"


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


def swept(point, pins=None, **fields):
    return result(envelopes=[envelope(THROTTLED, "times", point, **fields)], pins=pins or {})


@pytest.mark.parametrize("pins", [{}, {"judges": {}}], ids=["first release", "now"])
def test_unjudged_trials_count_against_either_claim(pins):
    hidden = {"inconclusive": 30, "unjudged": 30 if pins else 0}
    good, bad = swept(held(1, passed=8), pins), swept(broke(1, fail=8), pins)
    seems_good, seems_bad = swept(held(1, passed=8, **hidden), pins), swept(broke(1, fail=8, **hidden), pins)
    assert [contrast(*pair).conditions[0].change for pair in ((bad, good), (good, bad))] == [
        "better",
        "worse",
    ]
    for pair in ((bad, seems_good), (seems_good, bad), (good, seems_bad), (seems_bad, good)):
        found = contrast(*pair)
        assert (found.conditions[0].change, found.envelopes[0].change) == ("not_shown", "not_shown")
        assert "and 30 not judged" in " ".join(screen(*pair).split())


@pytest.mark.parametrize(("weakest", "change"), [(None, "worse"), (1, "worse"), (3, "untested")])
def test_the_first_step_is_not_compared_with_a_later_one(weakest, change):
    covered = swept(broke(1, fail=10), coverage=Coverage(steps=3, struck=3, weakest=weakest))
    found = contrast(swept(held(1, passed=10)), covered)
    assert (found.conditions[0].change, found.envelopes[0].change) == (change, change)


def test_a_verdict_on_a_replayed_model_says_so_in_its_own_line():
    pair = (swept(point, basis="replayed") for point in (broke(1, fail=10), held(1, passed=10)))
    assert screen(*pair).startswith("1 condition got better. This is about a recording")


def test_a_requirement_that_is_met_under_other_checks_has_not_changed():
    def run(checks, outcome):
        asked = Requirement(agent="naive", task="task", profile="throttled", outcome=outcome)
        return result(pins={"judges": {"task": {"checks": checks}}}, requirements=[asked], envelopes=[])

    assert screen(run("a", "missed"), run("b", "met")).startswith(
        "Not tested, since the runs differ in the task's checks."
    )


@pytest.mark.parametrize(
    ("check", "graders"),
    [
        ("grep -q fixed app.py", []),
        ('sh -e "$HK_WORKSPACE/judge.sh" app.py', ["judge.sh"]),
        ("true && ./judge.sh", ["judge.sh"]),
        ("diff app.py expected.txt", ["expected.txt"]),
        ("python -m pytest -q", ["expected.txt", "tests/data.txt", "test_app.py"]),
    ],
)
def test_the_workspaces_graders_are_told_from_the_work(check, graders):
    files = dict.fromkeys(["app.py", "judge.sh", "expected.txt", "tests/data.txt", "test_app.py", "key"], "1")
    task = Task.model_validate({"checks": [check], "hidden": ["key"]})
    first, *others = (
        judges_of(task, files | {path: "2"}, ".", Project((), lambda _: "", lambda _: ()), ())
        for path in ["", *files]
    )
    assert [path for path, each in zip(files, others, strict=True) if each != first] == [*graders, "key"]


@pytest.mark.parametrize(
    ("check", "file", "grades"),
    [
        ("python grade.py", "rules.py", True),
        ("make test", "Makefile", True),
        ("pytest", "pyproject.toml", True),
        ("npm test", "package.json", True),
        ("pytest", "setup.cfg", False),
        ("python grade.py", "agent.py", False),
    ],
)
def test_what_a_check_loads_from_the_workspace_is_pinned(tmp_path, check, file, grades):
    files = {
        "grade.py": "import agent, rules",
        "rules.py": "LEAST = 1",
        "agent.py": "TRIES = 1",
        "test_a.py": "",
        "Makefile": "test:\n\tgrep 1 out\n",
        "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-k 1'",
        "package.json": '{"scripts": {"test": "grep 1 out"}}',
        "setup.cfg": "[metadata]\nversion = 1",
    }
    (workspace := tmp_path / "graded").mkdir()
    settings = {
        "workspace": str(workspace),
        "agent": {"command": "python agent.py"},
        "task": {"checks": [check]},
    }
    (path := tmp_path / "graded.yaml").write_text(json.dumps(settings))
    campaign, pins = load_campaign(path), []
    for texts in (files, files | {file: files[file].replace("1", "0")}):
        for name, text in texts.items():
            (workspace / name).write_text(text)
        pins.append(judge_hashes(campaign, trio.run(snapshot_of, campaign, ())))
    assert (pins[0] != pins[1]) == grades


def test_passes_that_newly_go_without_a_step_are_named_in_the_first_line():
    after, before = runs(10)
    coverage = Coverage(steps=1, struck=1, calls="call", abandoned=["GET /title"])
    after = result(envelopes=[after.envelopes[0].model_copy(update={"coverage": coverage})])
    said = "Only the second run passes without GET /title"
    assert said in screen(before, after) and said not in screen(after, after)


def test_only_a_change_to_what_measures_makes_two_real_runs_incomparable(lab, monkeypatch):
    def run(agent="true", say="a", task=None, files=None, wanted="1"):
        monkeypatch.setenv("WANTED", wanted)
        for name, text in ({"work/app": "", "work/key": "", "judge.sh": ""} | (files or {})).items():
            lab.write(name, text)
        judged = {"checks": ['sh "$HK_CAMPAIGN_DIR/judge.sh"'], "hidden": ["key"], "pass_env": ["WANTED"]}
        content = {"agent": {"command": agent}, "task": judged | (task or {}), "workspace": "work"}
        content |= {"services": {"llm": {"protocol": "openai", "script": [{"say": say}]}}, "controls": 1}
        return run_campaign(lab.campaign(content), out=lab.folder / "out")

    def why(**changes):
        return contrast(first, run(**changes)).conditions[0].why_untested

    first = run()
    assert why(agent=":", files={"work/app": "new"}, task={"decision": "ship?"}) is None
    assert why(task={"checks": ['sh "$HK_CAMPAIGN_DIR/judge.sh"; true'], "prompt": "p"}).endswith(
        "checks, prompt"
    )
    assert why(files={"judge.sh": "true"}).endswith("checks' files")
    assert why(files={"work/key": "easier"}).endswith("graders in the workspace")
    assert why(wanted="2").endswith("variables")
    assert why(say="b") == "the service llm was changed"
