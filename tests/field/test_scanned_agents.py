"""`scan` on projects that use real SDKs, each with a planted bug, and only loopback to reach."""

import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing

import pytest

from benchmarks.field.measure import obstacle
from benchmarks.scanned.cases import CASES
from benchmarks.scanned.examination import files_with_a_key
from benchmarks.scanned.project import SOURCES
from benchmarks.scanned.servers import MODEL_KEY
from tests.support import ROOT


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", CASES)
def test_one_real_run_finds_the_bug_and_a_clone_with_no_key_clears_the_fix(name, tmp_path):
    if reason := obstacle():
        pytest.skip(reason)
    command = [sys.executable, "-m", "benchmarks.scanned", name, "--quick", "--folder", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert f"`{CASES[name].harm}`" in done.stdout


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_fix_has_one_place_in_the_project(case):
    file, old, _ = case.fix
    assert (SOURCES / case.name / file).read_text().count(old) == 1


def test_the_search_for_keys_sees_through_compression(tmp_path):
    packed = zlib.compress(f"Bearer {MODEL_KEY} ".encode() * 9)
    (tmp_path / "clean").write_bytes(zlib.compress(b"Bearer"))
    (tmp_path / "object").write_bytes(packed)
    with closing(sqlite3.connect(tmp_path / "evidence.db")) as database, database:
        database.execute("CREATE TABLE artifacts AS SELECT ? AS history", [packed])

    assert {file.name for file in files_with_a_key(tmp_path)} == {"object", "evidence.db"}
