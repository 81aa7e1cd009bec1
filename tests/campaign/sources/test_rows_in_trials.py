"""What of a row reaches a real agent, and what reaches its checks."""

import json
import shutil
import subprocess

import pytest

from tests.support import ROOT, envelope

NEEDS_BWRAP = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
HOSTILE = "-n $(touch pwned) `touch pwned` ${HOME} $${x} {answer} 'a\" \\ é\nnext"
SPY = """
printf %s "$1" > asked
{ env; grep -rs '' . "$HOME"; git cat-file --batch-all-objects --batch; } > "$TMPDIR/seen"
if [ -n "$IS_CONFINED" ]; then cat "$HK_CAMPAIGN_DIR/work/rows.jsonl" >> "$TMPDIR/seen"; fi
cp "$TMPDIR/seen" seen
"""
CHECK = """
import json, os
row = json.load(open(os.environ["HK_TASK"]))
seen = open("seen", errors="replace").read()
assert open("asked").read() == row["question"] and not os.path.exists("pwned")
assert "a public note" in seen and row["answer"] not in seen
assert row["answer"] in open("rows.jsonl").read()
"""


@pytest.mark.slow
@pytest.mark.parametrize("isolation", ["worktree", pytest.param("sandbox", marks=NEEDS_BWRAP)])
def test_the_agent_gets_the_question_as_text_and_never_the_answer(lab, isolation):
    data = lab.write("work/rows.jsonl", json.dumps({"question": HOSTILE, "answer": "open-sesame"}))
    lab.write("work/note.txt", "a public note")
    for step in ("init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm rows"):
        subprocess.run(["git", *step.split()], cwd=data.parent, check=True)
    agent = {
        "command": ["sh", "-c", SPY, "spy", "${HK_PROMPT}"],
        "env": {"IS_CONFINED": "yes" if isolation == "sandbox" else ""},
        "files": [],
    }
    checks = [["${HK_PYTHON}", "-c", CHECK]]
    task_set = {"file": "work/rows.jsonl", "prompt": "{question}", "checks": checks}

    result = lab.run({"workspace": "work", "isolation": isolation, "agent": agent, "task_set": task_set})

    assert {trial["verdict"] for trial in result["trials"] if trial["purpose"] == "control"} == {"pass"}
    assert "open-sesame" not in json.dumps(result)


@pytest.mark.slow
def test_the_example_finds_how_often_its_agent_retries(lab):
    found = envelope(lab.run(ROOT / "campaigns/tickets.yaml"), "throttled")
    assert (found["task"], found["holds_up_to"], found["breaks_at"]) == ("*", 2, 3)
