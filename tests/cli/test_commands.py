import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import trio

from hardknock_chaos._version import __version__
from hardknock_chaos.cli.failure import report_failure
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.evidence.store import open_evidence
from hardknock_chaos.history import Exited, History, Printed
from tests.reports.samples import FAILED, result

PATCH = b"diff --git a/x b/x\n+\xff\x1b\r\n"


@pytest.fixture
def cli(tmp_path):
    def call(*arguments, stdout=subprocess.PIPE, **env):
        env = {"PATH": os.environ["PATH"], "XDG_CACHE_HOME": str(tmp_path / "cache"), **env}
        command = [sys.executable, "-m", "hardknock_chaos", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=env, stdout=stdout, stderr=subprocess.PIPE)

    return call


@pytest.fixture
def stored(tmp_path):
    async def save():
        history = History([Printed(stream="stderr", text="caf\u00e9 [/x]\n"), Exited(exit_code=1)])
        async with open_evidence(tmp_path / ".hardknock-chaos") as evidence:
            await evidence.save_run(result(), Path("campaign.yaml"))
            await evidence.save_trial(result().run, FAILED, Artifacts(history, b"out\n", b"err\n", PATCH))

    trio.run(save)


def test_help_imports_nothing_heavy(cli):
    done = cli("--help", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert b"Run a campaign" in done.stdout and "click" in imported
    assert not imported & {"pydantic", "trio", "rich"}
    assert cli("--version").stdout.decode() == f"hardknock-chaos {__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["rnu"], "Did you mean 'run'?"),
        (["my $HOME.yaml"], "`hardknock-chaos run 'my $HOME.yaml'`"),
        (["run", "c.yaml", "--jobs", "0"], "--jobs"),
        (["plan", "missing.yaml"], "missing.yaml"),
        (["show", "last"], "there is no run"),
    ],
)
def test_bad_usage_is_exit_2_with_one_json_document(cli, tmp_path, arguments, words):
    done = cli(*arguments, "--json")
    assert done.returncode == json.loads(done.stdout)["exit_code"] == 2
    assert words in done.stdout.decode() and words in done.stderr.decode()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "cause", "fix"),
    [
        (["replay", "last"], "the newest run, and this command takes a trial", "show last --trials`"),
        (["replay", "r-3f"], "id of a run, and this command takes a trial", "show r-3f --trials`"),
        (["report", FAILED.id], "id of a trial, and this command takes a run", f"show {FAILED.id}`"),
        (["reflex", "show", "l-1"], "id of a lesson, and this command takes a reflex", "lessons l-1`"),
    ],
)
def test_an_id_of_the_wrong_kind_is_not_called_missing(cli, stored, arguments, cause, fix):
    done = cli(*arguments, "--json")
    error = json.loads(done.stdout)["error"]
    assert done.returncode == 2 and cause in error["cause"] and fix in error["fix"]


def test_reflex_alone_asks_for_a_command(cli):
    done = cli("reflex")
    assert done.returncode == 2 and done.stderr.startswith(b"error: Missing command.")


@pytest.mark.slow
def test_stored_evidence_is_listed_and_shown(cli, stored):
    assert b"r-3f9a1c2e  quickstart" in cli("runs").stdout
    assert json.loads(cli("runs", "--json").stdout)[0]["trials"] == 1
    assert b"survives 2 consecutive 429s; breaks at 3" in cli("show", "last").stdout
    assert json.loads(cli("show", "3f", "--json").stdout) == result().model_dump()
    assert b"base_ms  1000" in cli("show", "x-1").stdout


def test_a_trial_is_shown_even_on_an_ascii_terminal(cli, stored):
    text = cli("show", "8b04", PYTHONIOENCODING="ascii").stdout.decode("ascii")
    assert text.startswith("FAIL: The agent exited 1.\ngave_up  It stopped after three 429s.\n")
    assert "caf\\xe9 [/x]" in text and "throttled, times 3" in text
    assert json.loads(cli("show", "8b04", "--json").stdout)["history"][1]["type"] == "exit"


def test_patch_and_output_reach_a_pipe_unchanged(cli, stored):
    assert cli("show", "8b04", "--patch").stdout == PATCH
    assert cli("show", "8b04", "--output").stdout == b"out\nerr\n"
    assert cli("show", "last", "--patch").returncode == 2


def test_a_closed_stdout_is_quiet(cli, stored):
    reader, writer = os.pipe()
    os.close(reader)
    done = cli("show", "last", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("error", "code", "words"),
    [
        (KeyError("oops"), 4, "unexpected KeyError: 'oops'"),
        (KeyboardInterrupt(), 130, "Interrupted."),
        (ExceptionGroup("", [KeyError(), UsageError("no \x1b[2J", "Fix it.")]), 2, "no \\x1b[2J\n  Fix it."),
    ],
)
def test_any_failure_ends_in_a_message_and_a_code(capsys, monkeypatch, error, code, words):
    monkeypatch.delenv("HARDKNOCK_CHAOS_DEBUG", raising=False)
    assert report_failure(error, as_json=False) == code
    assert words in capsys.readouterr().err


@pytest.mark.parametrize("debug", ["", "1"])
def test_a_traceback_is_shown_only_on_request(capsys, monkeypatch, debug):
    monkeypatch.setenv("HARDKNOCK_CHAOS_DEBUG", debug)
    with pytest.raises(ValueError) as raised:
        int("x")
    report_failure(raised.value, as_json=False)
    assert ("Traceback" in capsys.readouterr().err) == bool(debug)


def test_a_runs_trials_are_listed(cli, stored):
    row = cli("show", "last", "--trials").stdout.decode().splitlines()[1]
    assert " ".join(row.split()) == f"{FAILED.id} fail naive throttled, times 3 - gave up"
    assert json.loads(cli("show", "last", "--trials", "--json").stdout) == [FAILED.model_dump()]
    assert cli("show", FAILED.id, "--trials").returncode == 2
