"""A check that lacks the checkout's ignored dependencies says how to get them."""

import pytest

from hardknock_chaos.trial.grading.checks import missing_dependencies


@pytest.mark.parametrize(
    ("output", "folder"),
    [
        ("/bin/sh: 1: .: cannot open .venv/bin/activate: No such file", ".venv"),
        ("/bin/sh: 1: .venv/bin/python: not found", ".venv"),
        ("ModuleNotFoundError: No module named 'yaml'", ".venv"),
        ("Error: Cannot find module 'left-pad'\n\nNode.js v20", "node_modules"),
        ("sh: 1: jest: not found", "node_modules"),
        ("Error: Cannot find module './calc'", None),
        ("ModuleNotFoundError: No module named 'calc'", None),
        ("/home/a/.venv/lib/site-packages/a.py:1: AssertionError", None),
    ],
)
def test_only_what_the_checkout_has_and_the_worktree_lacks_is_named(tmp_path, output, folder):
    for path in (".venv/lib/python3/site-packages/yaml", "node_modules/left-pad", "node_modules/.bin/jest"):
        (tmp_path / path).mkdir(parents=True)
    hint = missing_dependencies(output, tmp_path, tmp_path / "worktree", ".")
    assert (hint and hint.partition(",")[0]) == (folder and f"Your checkout has {folder}")
    assert missing_dependencies(output, tmp_path, tmp_path, ".") is None
    assert missing_dependencies(output, tmp_path, tmp_path / "worktree", ".", [folder or "a"]) is None


@pytest.mark.slow
@pytest.mark.parametrize("first", ["true", "test -e answer"])
def test_the_run_has_no_answer_and_names_setup(lab, first):
    lab.write("repo/.gitignore", ".venv\n")
    lab.write("repo/.venv/bin/activate", "")
    task = {"checks": [f"{first} && . .venv/bin/activate && test -e answer"]}
    content = {"workspace": "repo", "agent": {"command": "touch answer"}, "task": task, "controls": 1}
    result = lab.run(content, exit_code=3)
    assert [each["cause"] for each in result["trials"] if each["purpose"] == "control"] == ["check_broken"]
    assert any("`workspace.setup`" in each["text"] for each in result["caveats"])
