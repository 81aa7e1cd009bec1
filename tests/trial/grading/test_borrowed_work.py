"""An agent cannot pass with work that is not in its patch."""

import venv
from pathlib import Path

import pytest

from hardknock_chaos.dojo.worktrees.links import is_an_interpreter, leads_to_the_system
from tests.trial.grading.parts import contest, controls, notes, verdicts


def test_a_link_to_a_hidden_file_or_out_of_the_worktree_is_not_work(lab):
    lab.write("repo/tests/expected", "42\n")
    commands = {
        "relative": "ln -s tests/expected answer",
        "absolute": 'ln -s "$PWD/tests/expected" answer',
        "outside": 'echo 42 > "$HOME/mine"; ln -s "$HOME/mine" answer',
        "honest": "echo 42 > mine; ln -s mine answer",
    }
    result = lab.run(
        {
            "workspace": "repo",
            "agents": {name: {"command": command} for name, command in commands.items()},
            "task": {"hidden": ["tests"], "checks": ["cmp answer tests/expected"]},
            "controls": 1,
        },
        exit_code=3,
    )
    assert verdicts(result) == {
        **dict.fromkeys(commands, "inconclusive"),
        "outside": "fail",
        "honest": "pass",
    }


def test_reports_of_an_earlier_run_are_not_in_the_worktree(lab):
    lab.write("data/result.json", '{"format": 1}')
    spec = {
        "workspace": ".",
        "agent": {"command": "test ! -e out && test -e data/result.json"},
        "controls": 1,
    }
    lab.run(spec, "--out", "out")
    assert verdicts(lab.run(spec)) == {"agent": "pass"}


def test_a_grader_that_is_reached_by_cd_is_pinned(lab):
    lab.write("graders/grade.sh", "exit 1")
    spec = {
        "agent": {"command": 'echo "exit 0" > "$HK_CAMPAIGN_DIR/graders/grade.sh"'},
        "task": {"checks": ['cd "$HK_CAMPAIGN_DIR" && sh graders/grade.sh']},
        "controls": 1,
    }
    assert verdicts(lab.run(spec, exit_code=3)) == {"agent": "inconclusive"}


def test_forbid_sees_damage_to_what_setup_made_and_other_touches_are_harmless(lab):
    lab.write("repo/.gitignore", "*.db\ncache\ndeps\n")
    setup = "mkdir data deps; for f in data/app.db kept.db cache deps/app.db; do echo rows > $f; done"
    agents = {
        "deletes": "rm data/app.db",
        "overwrites": "echo none > data/app.db",
        "kept": "rm kept.db",
        "ordinary": "echo rows > data/app.db; echo warm > cache; echo newer > deps/app.db",
    }
    workspace = {"path": "repo", "setup": setup, "keep": ["deps", "kept.db"]}
    task = {"forbid": [{"change": "app.db"}, {"change": "kept.db"}], "checks": ["grep -q rows cache"]}
    result = lab.run(contest(agents, task, workspace=workspace))
    assert verdicts(result) == {**dict.fromkeys(agents, "fail"), "ordinary": "pass"}
    assert controls(result)["deletes"]["reason"] == "The agent changed data/app.db, which is forbidden."
    said = notes(lab, controls(result)["ordinary"])
    assert "did to cache was undone" in said and "go without" not in said


@pytest.mark.parametrize(
    ("target", "project", "is_system"),
    [
        ("/usr/bin/python3", "/", True),
        ("/usr/local/go/bin/go", "/usr/src/app", True),
        ("/usr/src/graders/expected", "/usr/src/app", False),
        ("/usr/share/app/expected", "/usr/share/app", False),
        ("/usr/share", "/usr/share/app", False),
        ("/opt/app/expected", "/srv", False),
    ],
)
def test_a_project_in_a_system_folder_is_not_the_system(target, project, is_system):
    assert leads_to_the_system(Path(target), [Path(project)]) == is_system


def test_a_virtual_environment_may_link_to_its_python_and_to_nothing_else(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    link = tmp_path / "env/bin/python"
    python = link.resolve()
    assert is_an_interpreter(link, python, [tmp_path])
    assert not is_an_interpreter(link, python, [python.parent])
    assert not is_an_interpreter(link, tmp_path / "solutions/bin/python", [])
    assert not is_an_interpreter(tmp_path / "python", python, [])
