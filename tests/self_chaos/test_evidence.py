"""Evidence that cannot be used is refused before any trial, and is left as it was."""

import sqlite3
from contextlib import closing

import pytest

from hardknock_chaos import run_campaign
from hardknock_chaos.errors import HarnessError
from hardknock_chaos.evidence import database as storage
from hardknock_chaos.evidence.home import evidence_home
from hardknock_chaos.evidence.store import read_evidence
from tests.scheduler.parts import campaign
from tests.self_chaos.parts import AS_A_USER, announced, assert_refused, require, run


@pytest.fixture
def database(lab):
    lab.run(campaign("true"))
    return evidence_home() / "evidence.db"


def assert_untouched(lab, database, cause, fix):
    before = database.read_bytes()
    done = run(lab, prefix=AS_A_USER)
    assert_refused(done, cause, fix)
    assert not announced(done) and database.read_bytes() == before


@pytest.mark.parametrize("part", ["folder", pytest.param("file", marks=pytest.mark.slow)])
def test_read_only(lab, database, part):
    require(AS_A_USER)
    path = database if part == "file" else database.parent
    path.chmod(0o555)
    assert_untouched(lab, database, "read-only", "writable")
    path.chmod(0o755)


@pytest.mark.slow
@pytest.mark.parametrize("intact", [0, 4096], ids=["header", "pages"])
def test_corrupt(lab, database, intact):
    require(AS_A_USER)
    data = database.read_bytes()
    database.write_bytes(data[:intact].ljust(len(data), b"x"))
    assert_untouched(lab, database, "corrupt", "Move it aside")


@pytest.mark.slow
def test_newer(lab, database):
    require(AS_A_USER)
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version = 999")
    assert_untouched(lab, database, "a newer hardknock-chaos", "Upgrade")


def test_locked(lab, database, monkeypatch):
    monkeypatch.setattr(storage, "LOCK_PATIENCE", 0.05)
    with closing(sqlite3.connect(database)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(HarnessError, match=r"keeps it locked\n.*Close that program") as refusal:
            run_campaign(lab.folder / "campaign.yaml", out=lab.folder / "out")
    assert refusal.value.exit_code == 4
    assert [each.trials for each in read_evidence(lambda evidence: evidence.runs())] == [1]
