import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from hardknock_chaos.evidence import place
from hardknock_chaos.evidence.home import evidence_home
from hardknock_chaos.evidence.store import open_evidence
from tests.self_chaos.parts import AS_A_USER, require
from tests.support.lab import COMMAND, ROOT


async def test_a_network_file_system_gets_no_write_ahead_log(tmp_path, monkeypatch):
    async def journal_on(kind):
        device = tmp_path.stat().st_dev
        line = f"40 1 {os.major(device)}:{os.minor(device)} / /nfs rw shared:1 - {kind} host:/ rw\n"
        (mounts := tmp_path / "mountinfo").write_text(line)
        monkeypatch.setattr(place, "_MOUNTS", mounts)
        async with open_evidence(tmp_path / "home") as evidence:
            return (await evidence.database.query("PRAGMA journal_mode"))[0][0]

    assert [await journal_on(kind) for kind in ("ext4", "nfs4", "fuse.sshfs")] == ["wal", "delete", "delete"]


@pytest.mark.slow
@pytest.mark.parametrize("is_old", [False, True])
def test_read_only_evidence_can_be_read(lab, is_old):
    require(AS_A_USER)
    database = evidence_home() / "evidence.db"
    if is_old:
        database.parent.mkdir()
        shutil.copy(ROOT / "tests/compatibility/format-1/evidence.db", database)
        with closing(sqlite3.connect(database)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
    else:
        lab.run({"agent": {"command": "true"}, "controls": 1})
    before = database.read_bytes()
    database.parent.chmod(0o555)
    for arguments, word in ((["runs"], "r-"), (["report", "last", "--out", "out"], "report.html")):
        done = subprocess.run(
            [*AS_A_USER, COMMAND, *arguments], cwd=lab.folder, capture_output=True, text=True
        )
        assert done.returncode == 0 and word in done.stdout + done.stderr, done.stderr
    assert database.read_bytes() == before
    database.parent.chmod(0o755)
