"""Lessons and a reflex that version 0.1.0 stored for two tasks, of an agent in the workspace."""

import os
import shutil
from pathlib import Path

import pytest
import trio

from hardknock_chaos.dojo.snapshots.snapshot import take_snapshot
from tests.compatibility.test_format_1 import data

KEPT = Path(__file__).with_name("format-1-code")


@pytest.fixture(autouse=True)
def copies(lab, monkeypatch):
    shutil.copytree(KEPT, lab.folder, dirs_exist_ok=True)
    monkeypatch.chdir(lab.folder)
    monkeypatch.setenv("HARDKNOCK_CHAOS_HOME", os.fspath(home := lab.folder / ".hardknock-chaos"))
    home.mkdir()
    shutil.move("evidence.db", home)


def edges():
    return [each for each in data("lessons") if each["kind"] in ("holds", "breaks")]


def test_a_lesson_of_two_tasks_is_split():
    summary = {
        (each["task"], each["condition"].split()[0], each["claim"], len(each["evidence_for"]))
        for each in edges()
    }
    assert summary == {
        ("easy", "rate_limit", "It copes.", 2),
        ("hard", "rate_limit", "It fails.", 2),
        ("easy", "latency", "It copes.", 2),
        ("hard", "latency", "It copes.", 2),
    }
    assert not any(each["contradicted"] or each["evidence_against"] for each in edges())


@pytest.mark.slow
def test_an_unchanged_agent_keeps_its_lessons_and_its_armed_reflex(lab):
    before, [reflex] = edges(), data("reflex", "list")
    lab.write("agent/README.md", "Notes.")
    new = data("run", "campaign.yaml")["run"]
    assert [(each["lesson_id"], each["runs"], each["stale"]) for each in edges()] == [
        (each["lesson_id"], [*each["runs"], new], False) for each in before
    ]
    [after] = data("reflex", "list")
    assert (after["reflex_id"], after["armed"], after["stale"]) == (reflex["reflex_id"], True, False)
    guard = ("guard", "campaign.yaml", "--task", "hard", "--scripted", "--", "true")
    unchanged = lab.cli(*guard)
    assert (unchanged.returncode, "still applying" in unchanged.stderr) == (0, False)
    lab.write("agent/agent.sh", "true")
    assert "code has changed" in lab.cli(*guard).stderr


@pytest.mark.slow
def test_the_snapshot_of_the_old_run_shows_that_the_agent_has_changed(lab):
    trio.run(take_snapshot, lab.folder / "agent")
    before = {each["lesson_id"] for each in edges()}
    lab.write("agent/agent.sh", 'curl -fsS "$HK_LLM_URL/models" > answer; true')
    data("run", "campaign.yaml", "--only", "slow")
    assert {each["lesson_id"] for each in edges() if each["stale"]} == before
    assert data("reflex", "list")[0]["stale"]
