"""More files that version 0.1.0 wrote, from the campaigns beside them. They too are never edited."""

import json
import os
import shutil
import socket
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from tests.compatibility.test_format_1 import data, printed

KEPT = Path(__file__).with_name("format-1-steps")
SEARCH, GATE, TROUBLE, BROKEN, CUT = "r-a137792d", "r-8655ef79", "r-ebdcc774", "r-b7e257f3", "r-d61a7105"


@pytest.fixture(autouse=True)
def copies(lab, monkeypatch):
    shutil.copytree(KEPT, lab.folder, dirs_exist_ok=True)
    monkeypatch.chdir(lab.folder)
    home = Path(os.environ["HARDKNOCK_CHAOS_HOME"])
    home.mkdir()
    shutil.copy(KEPT / "evidence.db", home)


def rows(query):
    """As they were stored, from a copy that no migration has touched."""
    with closing(sqlite3.connect("evidence.db")) as connection:
        return connection.execute(query).fetchall()


def lost(stored, shown, where=""):
    """The places of the stored values that are not shown as they are."""
    if isinstance(stored, dict) and isinstance(shown, dict):
        return [at for key in stored for at in lost(stored[key], shown.get(key, ...), f"{where}.{key}")]
    if isinstance(stored, list) and isinstance(shown, list) and len(stored) == len(shown):
        return [at for pair in zip(stored, shown, strict=True) for at in lost(*pair, f"{where}[]")]
    return [] if stored == shown else [where]


def test_every_run_opens_whole(lab):
    listed = printed("runs")
    for run, text in rows("SELECT id, result FROM runs"):
        trials = rows(f"SELECT trial FROM trials WHERE run = '{run}' ORDER BY position")
        stored = json.loads(text) | {"trials": [json.loads(each) for (each,) in trials]}
        assert lost(stored, data("show", run)) == []
        assert run in listed and run in printed("show", run)
        printed("report", run, "--out", run)
        assert lost(stored, json.loads((lab.folder / run / "result.json").read_text())) == []
        assert run in (lab.folder / run / "report.html").read_text()
    assert data("show", SEARCH)["requirements"][0]["outcome"] == "met"
    assert len(data("show", GATE)["gate"]["conditions"]) == 3
    trouble = data("show", TROUBLE)
    assert trouble["interactions"] and any(
        each["unjudged"] for each in trouble["candidates"][0]["comparisons"]
    )
    assert data("show", BROKEN)["trials"][0]["verdict"] == "error"
    assert data("show", CUT)["status"] == "interrupted"


@pytest.mark.slow
def test_every_trial_opens_whole():
    stored = rows("SELECT id, trials.trial, history FROM trials JOIN artifacts ON artifacts.trial = id")
    assert len(stored) == 120
    for id, text, history in stored:
        events = [json.loads(line) for line in zlib.decompress(history).splitlines()]
        assert lost(json.loads(text) | {"history": events}, data("show", id)) == []
        assert id in printed("show", id)


def test_every_lesson_opens_whole():
    shown = {each["lesson_id"]: each for each in data("lessons")}
    stored = rows("SELECT id, record FROM lessons")
    assert len(stored) == len(shown) > 0
    for id, text in stored:
        record = json.loads(text)
        if record["kind"] == "holds":
            record["claim"] = "It copes at its first step; later steps were not tried."
        assert lost(record | {"task": "task"}, shown[id]) == []
        assert id in printed("lessons", id)


def test_the_runs_are_compared_with_each_other_and_with_a_new_one(lab):
    for run in (SEARCH, GATE, TROUBLE, BROKEN, CUT):
        assert run in printed("compare", SEARCH, run)
        assert {each["change"] for each in data("compare", run, run)["conditions"]} <= {
            "not_shown",
            "untested",
        }
    found = data("compare", SEARCH, lab.run(lab.folder / "steps.yaml")["run"])
    assert (found["conditions"][0]["change"], found["requirements"]) == ("not_shown", [])


@pytest.mark.slow
def test_the_baseline_passes_the_same_agent_and_fails_one_that_lost_a_retry(lab):
    def outcomes(exit_code):
        result = lab.json("run", "steps.yaml", "--baseline", "baseline.json", exit_code=exit_code)
        return [each["outcome"] for each in result["gate"]["conditions"]]

    assert outcomes(0) == ["steady"] * 3
    lab.write("steps.yaml", (KEPT / "steps.yaml").read_text().replace("try in 1 2 3", "try in 1 2"))
    assert outcomes(1) == ["steady", "steady", "regressed"]


@pytest.mark.parametrize(
    ("cassette", "model", "exit_code"),
    [("passed-key.json", "m", 0), ("passed-model.json", "acme-large-2", 3)],
)
def test_a_cassette_replays_with_a_new_key_unless_its_model_was_redacted(
    lab, monkeypatch, cassette, model, exit_code
):
    shutil.copy(cassette, "passed.json")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MODEL_URL", f"http://127.0.0.1:{refusing.getsockname()[1]}/v1")
        monkeypatch.setenv("MODEL", model)
        monkeypatch.setenv("API_KEY", "another-key")
        [control] = lab.run(lab.folder / "passed.yaml", exit_code=exit_code)["trials"]
    assert control["basis"] == "replayed"
    if exit_code:
        assert "0.1.0 wrote [redacted]" in control["reason"] and "delete passed.json" in control["reason"]
