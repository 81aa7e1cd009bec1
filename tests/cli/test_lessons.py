import json
import shutil
import subprocess

import pytest

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.scheduler.lessons import RunLessons
from tests.support.lab import Lab

CAMPAIGN = """
workspace: project
agent: {command: sh export.sh}
task: {prompt: Export., checks: [test -s built]}
controls: 1
candidates:
  fix: {patch: fix.patch, hypothesis: The export is truncated as the row limit is too low.}
"""
AGENT = """
grep -q rows=500 settings.ini || { echo "ExportError: ledger stops at $(head -1 settings.ini)" >&2; exit 1; }
echo done > built
"""


def diff(new):
    return f"--- a/settings.ini\n+++ b/settings.ini\n@@ -1 +1 @@\n-rows=10\n+{new}\n"


@pytest.mark.slow
def test_a_lesson_is_found_by_its_error_in_another_checkout(lab, monkeypatch):
    monkeypatch.delenv("HARDKNOCK_CHAOS_HOME", raising=False)
    a, b = Lab(lab.folder / "a"), Lab(lab.folder / "deeper/b")
    a.write("project/export.sh", AGENT)
    a.write("project/settings.ini", "rows=10\n")
    a.write("fix.patch", diff("rows=500"))
    a.campaign(CAMPAIGN)
    shutil.copytree(a.folder, b.folder)
    shared = lab.folder / "lessons.json"

    def learn(where):
        [lesson] = where.json("run", "campaign.yaml")["lessons"]
        return lesson

    helped = learn(a)
    a.write("fix.patch", diff("rows=20"))
    failed = learn(a)
    assert (failed["kind"], failed["lesson_id"] != helped["lesson_id"]) == ("no_gain", True)
    assert failed["errors_with_fix"][0]["text"] == "ExportError: ledger stops at rows=20"
    a.json("prune", "--older-than", "1ms")
    a.json("lessons", "export", shared)

    assert b.json("lessons", "import", shared)["new"] == 2
    found = b.json("lessons", "--search", "ExportError: ledger stops at rows=10")
    assert [(each["kind"], each["imported"]) for each in found] == [("helps", True), ("no_gain", True)]
    shown = b.cli("lessons", helped["lesson_id"]).stdout
    assert all(words in shown for words in ("row limit is too low", "ledger stops", "+rows=500", "elsewhere"))

    again = learn(b)
    b.json("lessons", "export", shared)
    assert a.json("lessons", "import", shared) == {
        "file": str(shared),
        "new": 0,
        "updated": 1,
        "unchanged": 1,
    }
    both = a.json("lessons", again["lesson_id"])
    assert sorted(both["evidence_for"]) == sorted(helped["evidence_for"] + again["evidence_for"])
    assert (both["imported"], both["trials_elsewhere"]) == (False, len(again["evidence_for"]))

    patch = b.cli("lessons", helped["lesson_id"], "--patch").stdout
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=b.folder / "project", check=True)
    assert (b.folder / "project/settings.ini").read_text() == "rows=500\n"


def change_of(lab, patch, file="fix.patch", **fields):
    lab.write(file, patch)
    candidates = {"fix": {"patch": str(lab.folder / file), **fields}}
    content = {"agent": {"command": "true"}, "task": {"prompt": "p", "checks": ["true"]}}
    campaign = load_campaign(lab.write("in/c.yaml", json.dumps(content | {"candidates": candidates})))
    return RunLessons(campaign)._change(campaign.candidates["fix"], "")


def test_a_lesson_keeps_no_secret_of_its_candidate(lab, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "k7Qp2Lx9Zr4Vb8Nw")
    new = "--- /dev/null\n+++ b/db.yaml\n@@ -0,0 +1 @@\n+password: tr0ub4dor-x\n"
    patch = "k7Qp2Lx9Zr4Vb8Nw is the key\n" + diff("k7Qp2Lx9Zr4Vb8Nw").replace("settings.ini", "a.py") + new
    change = change_of(
        lab, patch, hypothesis="Use tr0ub4dor-x.", env={"DB_PASSWORD": "s3cr3t-Value", "N": "8"}
    )
    assert not any(each in str(change) for each in ("7Qp2Lx9", "tr0ub4dor", "s3cr3t"))
    assert ["a.py" in change.patch_notes[0], "db.yaml" in change.patch_notes[1]] == [True, True]
    assert change.patch.startswith("# The stored patch has [redacted]")
    assert "env N=8" in change.settings


def test_a_long_patch_is_not_kept_in_part(lab):
    change = change_of(lab, diff("row " * 30_000))
    assert (change.patch, "was not kept" in change.patch_notes[0]) == (None, True)


def test_a_patch_outside_the_campaigns_folder_is_known_by_its_content(lab):
    cases = [("rows=1", "one"), ("rows=1", "two"), ("rows=2", "one")]
    first, moved, other = (change_of(lab, diff(line), file).identity for line, file in cases)
    assert first == moved != other


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "workspace"), [('sh "$HK_CAMPAIGN_DIR/agent.sh"', None), ("sh agent.sh", ".")]
)
def test_the_working_tree_leaves_its_diff_in_its_lesson(lab, command, workspace):
    def git(*arguments, **options):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *arguments], cwd=lab.folder, check=True, text=True, **options)

    lab.write(".gitignore", ".hardknock-chaos\nreports\n")
    lab.write("agent.sh", "echo the ledger is short >&2; exit 1\n")
    git("init", "-q")
    git("add", "--all")
    git("commit", "-qm", "Start")
    keys = {
        "agent": {"command": command},
        "task": {"checks": ["test -s out"]},
        "controls": 1,
        "confidence": 0.2,
    }
    lab.campaign(keys | ({"workspace": workspace} if workspace else {}))
    fixed = lab.write("agent.sh", "echo 42 > out\n").read_text()
    lab.json("run", "campaign.yaml", "--against", "HEAD")
    [lesson] = lab.json("lessons", "--search", "ledger is short")
    assert (lesson["kind"], "campaign.yaml" in lesson["patch"]) == ("helps", False)
    git("checkout", "-q", "agent.sh")
    git("apply", input=lesson["patch"])
    assert (lab.folder / "agent.sh").read_text() == fixed
