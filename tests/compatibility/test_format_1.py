"""Files that version 0.1.0 wrote. Every later version must open them, so they are never edited."""

import json
import os
import shutil
import socket
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from hardknock_chaos.cli.group import group
from tests.support import envelope
from tests.support.servers import serving

KEPT = Path(__file__).with_name("format-1")
RUN, REFLEX, FAILURE = "r-d66c6368", "x-98130acc20", "t-54d2e22c6cc6"


@pytest.fixture(autouse=True)
def copies(lab, monkeypatch):
    shutil.copytree(KEPT, lab.folder, dirs_exist_ok=True)
    monkeypatch.chdir(lab.folder)


@pytest.fixture
def evidence():
    home = Path(os.environ["HARDKNOCK_CHAOS_HOME"])
    home.mkdir()
    shutil.copy(KEPT / "evidence.db", home)


def printed(*arguments):
    """In this process, since there are many commands to try."""
    done = CliRunner().invoke(group, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def data(*arguments):
    return json.loads(printed(*arguments, "--json"))


def test_the_run_and_every_trial_of_it_open(evidence, lab):
    assert RUN in printed("runs")
    result = data("show", RUN)
    assert envelope(result, "throttled")["breaks_at"] == 1
    trials = [data("show", trial["id"]) for trial in result["trials"]]
    assert Counter(trial["verdict"] for trial in trials) == {"fail": 17, "pass": 24}
    for trial in trials:
        assert trial["history"]
        if trial["verdict"] == "pass":
            assert (trial["stdout"], "Paris." in trial["patch"]) == ("answered\n", True)
    assert "429" in printed("show", FAILURE)
    printed("report", RUN, "--out", "report")
    assert FAILURE in (lab.folder / "report/report.html").read_text()


def test_its_trials_get_causes_and_its_caveats_codes(evidence):
    starved = "Raise that limit to certify more. `run --resume` keeps the trials so far."
    caveats = [{"text": "caf\udce9 é", "fix": None}, {"text": "A search stopped short.", "fix": starved}]
    unrun = {"duration_ms": None, "acted": False}
    edits = [
        {"verdict": "inconclusive", "reason": "The fault latency was not exercised."},
        {"verdict": "inconclusive", "reason": "The check 'x' could not run or finish. It said: caf\udce9"},
        {"verdict": "error", "reason": "The service db did not listen on HK_PORT within 1s.", **unrun},
        {"verdict": "error", "reason": "The service db exited with 1."},
        {"verdict": "error", "reason": "Its worker was lost 3 times in a row.", **unrun},
    ]
    with closing(sqlite3.connect(Path(os.environ["HARDKNOCK_CHAOS_HOME"], "evidence.db"))) as db, db:
        [(run,)] = db.execute("SELECT result FROM runs")
        db.execute("UPDATE runs SET result = ?", [json.dumps(json.loads(run) | {"caveats": caveats})])
        for (id, trial), edit in zip(
            db.execute("SELECT id, trial FROM trials").fetchall(), edits, strict=False
        ):
            db.execute("UPDATE trials SET trial = ? WHERE id = ?", [json.dumps(json.loads(trial) | edit), id])
            edit["id"] = id
    result = data("show", RUN)
    assert [each["code"] for each in result["caveats"]] == ["unclassified", "search_starved"]
    assert result["caveats"][0]["text"] == caveats[0]["text"]
    trials = {trial["id"]: trial for trial in result["trials"]}
    assert [
        (each["cause"], each["agent_started"]) for each in (trials.pop(edit["id"]) for edit in edits)
    ] == [
        ("not_exercised", True),
        ("check_broken", True),
        ("service_failed", False),
        ("service_failed", True),
        ("worker_lost", True),
    ]
    untouched = {(each["verdict"], each["cause"], each["agent_started"]) for each in trials.values()}
    assert untouched == {("pass", None, True), ("fail", "nonzero_exit", True)}


def test_its_reflex_and_lessons_open(evidence):
    assert FAILURE in printed("reflex", "show", REFLEX)
    [exported] = data("reflex", "export")["reflexes"]
    [kept] = json.loads((KEPT / "reflexes.json").read_text())["reflexes"]
    assert exported.items() >= kept.items()
    lessons = data("lessons")
    assert sorted(lesson["kind"] for lesson in lessons) == ["breaks", "helps", "holds"]
    for lesson in lessons:
        assert lesson["evidence_for"][0] in printed("lessons", lesson["lesson_id"])


def test_its_lessons_get_the_errors_of_their_trials(evidence):
    found = data("lessons", "--search", "curl: (22) The requested URL returned error: 429")
    assert {each["kind"] for each in found if each["errors"]} == {"breaks", "helps"}
    assert data("lessons", "--search", "KeyError: 'customer'") == []


def test_a_new_run_adds_to_its_lessons(evidence):
    new = data("run", "campaign.yaml", "--only", "slow")["run"]
    lessons = data("lessons")
    assert [lesson["runs"] for lesson in lessons if lesson["kind"] == "holds"] == [[RUN, new]]
    assert not any(lesson["stale"] for lesson in lessons)


def test_the_campaign_with_every_key_is_planned():
    plan = printed("plan", "every-key.yaml")
    assert all(name in plan for name in ("café audit", "naïve", "throttled", "slow", "together", "combine"))


def test_the_baseline_gates_a_run():
    result = data("run", "campaign.yaml", "--baseline", "baseline.json")
    assert [condition["outcome"] for condition in result["gate"]["conditions"]] == ["steady"] * 3


def test_the_cassette_answers_for_a_service_that_is_gone(lab, monkeypatch):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MODEL_URL", f"http://127.0.0.1:{refusing.getsockname()[1]}/v1")
        result = lab.run(lab.folder / "replayed.yaml")
    [control] = (trial for trial in result["trials"] if trial["purpose"] == "control")
    assert (control["verdict"], control["basis"]) == ("pass", "replayed")


def test_guard_applies_the_exported_reflex(lab):
    answers = iter([429, 200])
    with serving(lambda request: (next(answers), "{}")) as model:
        text = (KEPT / "campaign.yaml").read_text()
        lab.campaign(text.replace("script: [{say: Paris.}]", f'url: "{model.url}/v1"'))
        ask = 'curl -fsS "$HK_LLM_URL/chat/completions" -d {}'
        done = lab.cli("guard", "campaign.yaml", "--reflexes", "reflexes.json", "--", "sh", "-c", ask)
    assert (done.returncode, len(model.seen)) == (0, 2), done.stderr


@pytest.mark.parametrize("ending", [" listed in", " made harmless to repeat, and listed in"])
def test_a_reflex_gets_the_unsafe_calls_that_its_sentence_named(evidence, ending):
    needs = f"POST /pay{ending} `services.api.safe_to_repeat`"
    with closing(sqlite3.connect(Path(os.environ["HARDKNOCK_CHAOS_HOME"], "evidence.db"))) as copy, copy:
        copy.execute("UPDATE reflexes SET record = json_set(record, '$.needs', ?)", [needs])
    assert data("reflex", "show", REFLEX)["unsafe_calls"] == ["POST /pay"]
