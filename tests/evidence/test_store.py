import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import trio

from hardknock_chaos.errors import HarnessError, UsageError
from hardknock_chaos.evidence import database
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.evidence.database import open_database
from hardknock_chaos.evidence.files.baselines import check_replaceable
from hardknock_chaos.evidence.home import evidence_home
from hardknock_chaos.evidence.schema import MIGRATIONS
from hardknock_chaos.evidence.store import open_evidence
from hardknock_chaos.history import Exited, History, Printed
from hardknock_chaos.results import Reflex, RunResult, Trial

FILE = Path("/campaigns/nightly.yaml")
EVENTS = [Printed(at_ms=1.5, stream="stdout", text="h\u00e9\u2028\udcff"), Exited(at_ms=2, exit_code=0)]
ARTIFACTS = Artifacts(History(EVENTS), b"out\xff\x00", b"err", b"diff --git")


def run(id="r-3f9a1c2e", status="running", **fields):
    fields = {"campaign": "it's; --", "seed": 2**70, "target": 0.8, "confidence": 0.95, **fields}
    return RunResult(run=id, status=status, exit_code=None, started_at="2026-01-01T00:00:00Z", **fields)


def trial(id="t-8b04d7a91c3e"):
    return Trial(id=id, purpose="probe", agent="a", task="t", verdict="fail", levels={"0.times": 3})


async def fill(evidence, *trial_ids):
    await evidence.save_run(run(), FILE)
    for id in trial_ids:
        await evidence.save_trial(run().run, trial(id), ARTIFACTS)


def sql(home, statement):
    with closing(sqlite3.connect(home / "evidence.db", isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


async def test_what_is_saved_comes_back_the_same(tmp_path):
    async with open_evidence(tmp_path) as evidence:
        await fill(evidence, "t-ff", "t-00")
        final = run(status="complete", trials=[trial("t-ff"), trial("t-00")])
        await evidence.save_run(final, FILE)
    async with open_evidence(tmp_path, create=False) as evidence:
        assert await evidence.load_run("last") == final
        stored = await evidence.load_trial("t-00")
        assert [(row.run, row.status, row.trials) for row in await evidence.runs()] == [
            (final.run, "complete", 2)
        ]
    assert (stored.run, stored.campaign_file, stored.trial) == (final.run, FILE, trial("t-00"))
    assert stored.artifacts.history.events == EVENTS
    assert (stored.artifacts.stdout, stored.artifacts.stderr) == (b"out\xff\x00", b"err")
    assert stored.artifacts.patch == b"diff --git"
    assert sql(tmp_path, "PRAGMA journal_mode") == [("wal",)]


async def test_any_unique_prefix_names_a_run_a_trial_or_a_reflex(tmp_path):
    names = dict.fromkeys(("agent", "task", "profile", "service", "trigger_condition", "summary"), "x")
    reflex = Reflex(reflex_id="x-77aa", basis="live", strategy={}, provenance={}, **names)
    async with open_evidence(tmp_path) as evidence:
        await fill(evidence, "t-3f00", "t-8b04")
        await evidence.save_run(run("r-01", reflexes=[reflex]), FILE)
        await evidence.save_run(run("r-02", reflexes=[reflex]), FILE)
        await evidence.save_run(run(status="complete"), FILE)
        found = [await evidence.resolve(typed) for typed in ("3f9", "r-3", "8B", "t-3f", "7", "last")]
        assert found == ["r-3f9a1c2e", "r-3f9a1c2e", "t-8b04", "t-3f00", "x-77aa", "r-02"]
        assert (await evidence.load_run("3f")).run == "r-3f9a1c2e"
        assert await evidence.load_reflex("x-7") == reflex
        with pytest.raises(UsageError, match="several ids: r-3f9a1c2e, t-3f00"):
            await evidence.resolve("3f")
        for typed in ("", "%", "_", "r-9", "\udcff"):
            with pytest.raises(UsageError, match="there is no run, trial or reflex"):
                await evidence.resolve(typed)


async def test_reading_makes_no_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HARDKNOCK_CHAOS_HOME", raising=False)
    assert evidence_home() == tmp_path / ".hardknock-chaos"
    async with open_evidence(create=False) as evidence:
        assert await evidence.runs() == []
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("home", ["new/home", "."])
async def test_git_sees_the_users_files_and_none_of_the_evidence(tmp_path, home):
    await trio.run_process(["git", "init", "-q", tmp_path])
    (tmp_path / "mine").touch()
    async with open_evidence(tmp_path / home) as evidence:
        await fill(evidence, "t-01")
        status = await trio.run_process(["git", "-C", tmp_path, "status", "--porcelain"], capture_stdout=True)
    assert status.stdout.decode() == "?? mine\n"


async def test_a_cancelled_caller_still_saves_its_trial(tmp_path):
    async with open_evidence(tmp_path) as evidence:
        await fill(evidence)
        with trio.CancelScope() as scope:
            scope.cancel()
            await evidence.save_trial(run().run, trial(), ARTIFACTS)
        assert (await evidence.load_run("last")).trials == [trial()]


def test_a_killed_run_is_interrupted_and_keeps_its_trials(tmp_path):
    script = f"""
import runpy, sys, trio
here = runpy.run_path({__file__!r})
async def main():
    async with here["open_evidence"]() as evidence:
        await here["fill"](evidence, "t-01")
        print(flush=True)
        sys.stdin.read()
trio.run(main)"""

    async def look():
        async with open_evidence(tmp_path, create=False) as evidence:
            (listing,) = await evidence.runs()
            result = await evidence.load_run("last")
            return listing.status, result.status, len(result.trials)

    env = {**os.environ, "HARDKNOCK_CHAOS_HOME": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], env=env, **pipes) as process:
        process.stdout.readline()
        assert trio.run(look) == ("running", "running", 1)
        process.kill()
    assert trio.run(look) == ("interrupted", "interrupted", 1)


async def test_runs_that_start_together_share_a_new_folder(tmp_path):
    async def one(number):
        async with open_evidence(tmp_path / "home") as evidence:
            await evidence.save_run(run(f"r-{number}"), FILE)
            for index in range(5):
                await evidence.save_trial(f"r-{number}", trial(f"t-{number}{index}"), ARTIFACTS)

    async with trio.open_nursery() as nursery:
        for number in range(6):
            nursery.start_soon(one, number)
    async with open_evidence(tmp_path / "home") as evidence:
        assert [listing.trials for listing in await evidence.runs()] == [5] * 6


async def test_a_migration_keeps_the_rows_and_runs_once(tmp_path):
    async with open_evidence(tmp_path) as evidence:
        await fill(evidence, "t-01")
    later = [*MIGRATIONS, ["ALTER TABLE trials ADD note DEFAULT 'new'"]]
    for _ in range(2):
        async with open_database(tmp_path / "evidence.db", later) as opened:
            assert await opened.query("SELECT id, note FROM trials") == [("t-01", "new")]
    with pytest.raises(HarnessError, match="written by a newer hardknock-chaos"):
        async with open_evidence(tmp_path):
            pass
    assert sql(tmp_path, "PRAGMA user_version") == [(len(later),)]


async def test_a_failed_migration_changes_nothing(tmp_path):
    async with open_evidence(tmp_path) as evidence:
        await fill(evidence, "t-01")
    with pytest.raises(HarnessError, match="syntax error"):
        async with open_database(tmp_path / "evidence.db", [*MIGRATIONS, ["DELETE FROM trials"], ["oops"]]):
            pass
    async with open_evidence(tmp_path) as evidence:
        assert (await evidence.load_trial("t-01")).trial == trial("t-01")


async def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (tmp_path / "evidence.db").write_text("precious " * 100)
    with pytest.raises(HarnessError, match="corrupt"):
        async with open_evidence(tmp_path):
            pass
    assert (tmp_path / "evidence.db").read_text() == "precious " * 100


async def test_a_damaged_row_is_explained(tmp_path):
    async with open_evidence(tmp_path) as evidence:
        await fill(evidence, "t-01")
        sql(tmp_path, "UPDATE artifacts SET history = x'00'")
        with pytest.raises(HarnessError, match="corrupt"):
            await evidence.load_trial("t-01")


async def test_a_home_that_is_a_file_is_explained(tmp_path):
    (tmp_path / "home").touch()
    with pytest.raises(HarnessError, match="HARDKNOCK_CHAOS_HOME"):
        async with open_evidence(tmp_path / "home"):
            pass


async def test_a_locked_database_is_explained_and_usable_afterwards(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "LOCK_PATIENCE", 0.05)
    async with open_evidence(tmp_path) as evidence:
        with closing(sqlite3.connect(tmp_path / "evidence.db", isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(HarnessError, match="keeps it locked"):
                await fill(evidence)
        await fill(evidence, "t-01")
        assert len(await evidence.runs()) == 1


@pytest.mark.parametrize(
    ("pragma", "cause"), [("max_page_count = 20", "disk is full"), ("query_only = 1", "read-only")]
)
async def test_a_trial_that_cannot_be_written_leaves_no_half(tmp_path, pragma, cause):
    async with open_evidence(tmp_path) as evidence:
        await fill(evidence, "t-01")
        await evidence.database.query(f"PRAGMA {pragma}")
        with pytest.raises(HarnessError, match=cause):
            await evidence.save_trial(
                run().run, trial("t-02"), Artifacts(History(), os.urandom(10**6), b"", b"")
            )
        assert (await evidence.load_run("last")).trials == [trial("t-01")]


async def test_of_trials_saved_together_only_the_faulty_one_is_refused(tmp_path):
    refused = []

    async def save(evidence, run_id, id):
        try:
            await evidence.save_trial(run_id, trial(id), ARTIFACTS)
        except (HarnessError, sqlite3.IntegrityError):
            refused.append(id)
        else:
            assert sql(tmp_path, f"SELECT count(*) FROM artifacts WHERE trial = '{id}'") == [(1,)]

    async with open_evidence(tmp_path) as evidence:
        await fill(evidence)
        async with trio.open_nursery() as nursery:
            for number in range(12):
                nursery.start_soon(save, evidence, "r-none" if number == 5 else run().run, f"t-{number}")
    assert (refused, sql(tmp_path, "SELECT count(*) FROM trials")) == (["t-5"], [(11,)])


def test_a_baseline_does_not_replace_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UsageError, match="is no baseline"):
        check_replaceable(tmp_path / "pipe")
