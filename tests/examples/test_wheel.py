"""The demo works from an installed wheel, far from the checkout."""

import json
import subprocess
import sys
import zipfile

import pytest

from tests.support import ROOT, envelope


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def contents(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_demo_runs_from_an_installed_wheel(tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=tmp_path)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert not [name for name in archive.namelist() if "__pycache__" in name]

    # As in a user's project: the environment, and so the demo's workspace, is ignored by git.
    run("git", "init", cwd=tmp_path)
    (tmp_path / ".gitignore").write_text(".venv/\n")
    venv = tmp_path / ".venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv, cwd=tmp_path)
    run(sys.executable, "-m", "pip", "--python", venv / "bin" / "python", "install", wheel, cwd=tmp_path)
    [package] = venv.glob("lib/*/site-packages/hardknock_chaos")
    before = contents(package)

    result = json.loads(run(venv / "bin" / "hardknock-chaos", "demo", "--json", cwd=tmp_path))

    assert envelope(result, "throttled", "naive")["breaks_at"] == 2
    assert envelope(result, "throttled", "hardened")["holds_up_to"] == 4
    assert [reflex["status"] for reflex in result["reflexes"]].count("supported") == 2
    assert contents(package) == before
