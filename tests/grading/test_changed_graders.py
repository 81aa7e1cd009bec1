import pytest

from hardknock_chaos.campaign.loader import load_campaign
from hardknock_chaos.campaign.scripts import scripts_run_by
from hardknock_chaos.history import Changed, History
from hardknock_chaos.results import Trial
from hardknock_chaos.studies.grading import ChangedGraders


@pytest.mark.parametrize(
    ("command", "scripts"),
    [
        ("python grade.py answer.txt", ["grade.py"]),
        (("${HK_PYTHON}", "-B", "-W", "error", "my grader.py"), ["my grader.py"]),
        ('A=1 timeout 60 bash -e "$HK_WORKSPACE/tests/run.sh" >log 2>&1 || exit 1', ["tests/run.sh"]),
        ("cd tests && ./run.sh\nnode check.js", ["tests/run.sh", "tests/check.js"]),
        (("sh", "-ec", "test -f out && . ./env.sh"), ["env.sh"]),
        ("uv run pytest -q -k fast tests/test_a.py::test_b more", ["tests/test_a.py", "more"]),
        ("python3 -m checks.grade", ["checks/grade.py", "checks/grade/__main__.py"]),
        ("grep -q 42 answer.txt && cat grade.py | wc -l", []),
        ('python -c "import grade" && /usr/bin/python "$HK_CAMPAIGN_DIR/grade.py" && sh ../x.sh', []),
        ("echo it's", []),
    ],
)
def test_which_files_a_command_runs(command, scripts):
    assert scripts_run_by(command) == scripts


@pytest.mark.parametrize(
    ("task", "verdict", "path", "is_said"),
    [
        ({}, "pass", "app/grade.py", True),
        ({}, "fail", "app/grade.py", False),
        ({}, "pass", "grade.py", False),
        ({"hidden": ["app/*.py"]}, "pass", "app/grade.py", False),
        ({"files": ["work/app/grade.py"]}, "pass", "app/grade.py", False),
    ],
)
def test_only_a_success_that_could_have_graded_itself_is_named(lab, task, verdict, path, is_said):
    lab.write("work/app/grade.py", "")
    content = {"agent": {"command": "true"}, "workspace": {"path": "work", "cwd": "app"}}
    graders = ChangedGraders(
        load_campaign(lab.campaign(content | {"task": {"checks": ["python grade.py"], **task}}))
    )
    trial = Trial(id="t", purpose="control", agent="agent", task="task", verdict=verdict)
    graders.observe(trial, History([Changed(paths=[path])]))
    assert [path in each.text for each in graders.caveats()] == [True] * is_said


def test_a_run_names_the_rewritten_grader_and_plan_forgets_the_run_once_the_agent_changes(lab):
    lab.write("work/grade.sh", "exit 1")
    lab.write("agent.sh", "echo true > grade.sh")
    content = {"agent": {"command": 'sh "$HK_CAMPAIGN_DIR/agent.sh"'}, "workspace": "work", "controls": 1}
    lab.campaign(content | {"task": {"checks": ["sh grade.sh"], "forbid": [{"change": "a, b"}]}})
    result = lab.json("run", "campaign.yaml")
    grader, rule = result["caveats"]
    assert "grade.sh" in grader["text"] and "`hidden`" in grader["fix"] and "never match" in rule["text"]
    assert result["controls"][0]["pass"] == 1

    assert lab.json("plan", "campaign.yaml")["estimate"]["run"] == result["run"]
    lab.write("agent.sh", "sleep 60")
    plan = lab.json("plan", "campaign.yaml")
    assert plan["estimate"] is None and "version of the agent 'agent'" in plan["caveats"][-1]["text"]
