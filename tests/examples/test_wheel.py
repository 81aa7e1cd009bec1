"""The package works when it is installed, far from the checkout."""

import json
import subprocess
import sys
import zipfile
from email import message_from_bytes

import pytest

from tests.examples.test_campaigns import check_the_quickstart
from tests.support import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip_install(project, *arguments):
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        project / ".venv/bin/python",
        "install",
        *arguments,
        cwd=project,
    )


def install(project, *arguments):
    """uv is much quicker, but reads none of pip's settings. Dependencies are compiled as they are used."""
    uv = [sys.executable, "-m", "uv", "pip", "install", "--system-certs", "--python", ".venv/bin/python"]
    if subprocess.run([*uv, *arguments], cwd=project).returncode:
        pip_install(project, *arguments)
    [package] = project.glob(".venv/lib/*/site-packages/hardknock_chaos")
    run(sys.executable, "-m", "compileall", package, cwd=project)
    return package


def contents(package):
    files = (path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {str(path.relative_to(package)): path.read_bytes() for path in files}


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def check_the_wheel(wheel, source):
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
        [metadata] = (name for name in names if name.endswith(".dist-info/METADATA"))
        assert message_from_bytes(archive.read(metadata))["License-Expression"] == "MIT"
        licence = archive.read(metadata.replace("METADATA", "licenses/LICENSE"))
    assert licence == (source / "LICENSE").read_bytes()
    kept = set(run("git", "ls-files", cwd=source).splitlines())
    shipped = {name.removeprefix("hardknock_chaos/_demo/") for name in names if ".dist-info/" not in name}
    assert shipped <= kept
    assert shipped >= {name for name in kept if name.startswith("hardknock_chaos/")}
    assert {"hardknock_chaos/py.typed", "hardknock_chaos/clock/native/library.h"} <= shipped
    assert {name.split("/")[0] for name in shipped} == {
        "hardknock_chaos",
        "_hardknock_chaos_launcher.py",
        "campaigns",
        "fixtures",
    }


@pytest.fixture
def source(tmp_path):
    """The checkout's files as they are now, committed to a new repository, with litter that git ignores."""
    source = tmp_path / "source"
    for name in run("git", "ls-files", "-zco", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).write_bytes((ROOT / name).read_bytes())
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m.", cwd=source)
    run(sys.executable, "-m", "compileall", "fixtures/chat", "hardknock_chaos/cli", cwd=source)
    return source


@pytest.fixture
def project(tmp_path):
    """As in a user's project: the environment, and so the demo's workspace, is ignored by git."""
    project = tmp_path / "project"
    run("git", "init", project, cwd=tmp_path)
    (project / ".gitignore").write_text(".venv/\n")
    run(sys.executable, "-m", "venv", "--without-pip", ".venv", cwd=project)
    return project


def test_the_demo_works_from_a_wheel_and_a_git_url_gives_the_same(source, project, lab, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    command = project / ".venv/bin/hardknock-chaos"
    run(sys.executable, "-m", "build", "--no-isolation", cwd=source)  # the sdist, and from that the wheel
    [wheel] = source.glob("dist/*.whl")
    check_the_wheel(wheel, source)

    package = install(project, wheel)
    from_the_wheel, before = contents(package), stamps(package)
    check_the_quickstart(lab, json.loads(run(command, "demo", "--json", cwd=project)))
    run(command, "init", "--agent", "openai", cwd=project)
    run(command, "plan", "campaign.yaml", cwd=project)
    run(command, "init", "starter/campaign.yaml", cwd=project)  # It has `clock: skip`, and an empty cache.
    result = json.loads(run(command, "run", "starter/campaign.yaml", "--only=stalled", "--json", cwd=project))
    assert max(trial["skipped_ms"] for trial in result["trials"]) > 25_000
    assert stamps(package) == before

    # The same bytes need no second demo.
    pip_install(project, "--no-compile", "--force-reinstall", "--no-deps", f"git+{source.as_uri()}")
    [origin] = package.parent.glob("hardknock_chaos-*/direct_url.json")
    assert json.loads(origin.read_text())["vcs_info"]["vcs"] == "git"
    assert contents(package) == from_the_wheel
    run(command, "init", "--agent", "openai-agents", "other/campaign.yaml", cwd=project)
    run(command, "plan", "other/campaign.yaml", cwd=project)
    assert (project / "other/files_server.py").is_file()
