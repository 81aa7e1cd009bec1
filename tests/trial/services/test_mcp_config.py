"""An agent on the real mcp package reads its configuration file, and reaches the servers by the gateway."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.lab import probes

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
KEYS = {"args": "q7Zr2mXv91Lp", "header": "h3Kd82nWx0Qa", "query": "u5Bn61cTy4Re"}
FILES = {
    "command": sys.executable,
    "args": ["server.py", "--token", KEYS["args"]],
    "env": {"SETTING": "${MODE:-none}"},
}
UNUSED = {"idle": {"command": "touch", "args": ["${STARTED}"]}, "far": {"url": "${NOT_SET}"}}


@pytest.fixture
def project(lab):
    def write(servers, name=".mcp.json"):
        return lab.write(name, json.dumps({"mcpServers": servers}))

    lab.write("here.txt", "worktree")
    for name in ("agent", "server"):
        shutil.copy(HERE / f"configured_{name}.py", lab.folder / f"{name}.py")
    return write


@pytest.fixture
def remote(tmp_path):
    (folder := tmp_path / "remote").mkdir()
    (folder / "here.txt").write_text("remote")
    command = [sys.executable, HERE / "configured_server.py", "http"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}", folder
        finally:
            process.kill()


def campaign(arguments, agent=(), **keys):
    command = f'"$HK_PYTHON" agent.py {arguments}'
    agent = {"command": command, "mcp_config": ".mcp.json", "env": {"MODE": "fast"}, **dict(agent)}
    return {"workspace": ".", "agent": agent, "controls": 1, "repeats": 1, **keys}


def said(lab, trial):
    return lab.stored(trial["id"]).artifacts.stdout.decode().splitlines()


def test_it_is_recorded_once_and_then_replayed_in_a_checkout_without_the_file(lab, project, remote):
    url, folder = remote
    crm = {"url": f"{url}/mcp?ref=7&apiKey={KEYS['query']}", "headers": {"X-Api-Key": KEYS["header"]}}
    remotes = {
        "crm": crm,
        "old": {"type": "sse", "url": f"{url}/events"},
        "near": {"url": f"unix://{folder}/s#/mcp"},
    }
    file, used = project({"files": FILES, **remotes, **UNUSED}), ["files", *remotes]
    arguments = " ".join([".mcp.json", *used])

    def services(replay):
        return {name: {"replay": replay, "cassette": "tape.json"} for name in used}

    [control] = lab.run(campaign(arguments, services=services("all")))["trials"]
    lines = ["files worktree --token [redacted] fast", *(f"{name} remote http " for name in remotes)]
    assert said(lab, control) == lines
    assert (control["steps"], lab.stored(control["id"]).artifacts.patch) == (dict.fromkeys(used, 1), b"")
    log = (folder / "requests.log").read_text()
    assert f"/mcp ref=7&apiKey={KEYS['query']} {KEYS['header']}" in log

    file.unlink()
    profiles = {"p": {"faults": [{"kind": "tool_error", "service": "crm"}]}}
    result = lab.run(campaign(arguments, services=services("strict"), profiles=profiles))
    assert [(each["purpose"], each["verdict"]) for each in result["trials"]] == [
        ("control", "pass"),
        ("probe", "fail"),
    ]
    assert said(lab, probes(result)[0]) == lines[:1]
    assert (folder / "requests.log").read_text() == log

    places = [lab.folder, *(Path(os.environ[name]) for name in ("XDG_CACHE_HOME", "HARDKNOCK_CHAOS_HOME"))]
    stored = b"".join(path.read_bytes() for each in places for path in each.rglob("*") if path.is_file())
    for objects in places[1].glob("**/objects"):
        every_object = ["git", "--git-dir", objects.parent, "cat-file", "--batch-all-objects", "--batch"]
        stored += subprocess.run(every_object, capture_output=True, check=False).stdout
    assert b" blob 8\nworktree" in stored
    assert not any(key.encode() in stored for key in KEYS.values())


def test_strict_replay_keeps_the_agent_from_a_server_that_is_not_listed(lab, project, tmp_path):
    project(UNUSED)
    lab.write(
        "tape.json", json.dumps({"format": 2, "recordings": {"agent": {"task": {"far": {"exchanges": []}}}}})
    )
    keys = {"services": {"far": {"replay": "strict", "cassette": "tape.json"}}}
    agent = {"env": {"STARTED": str(tmp_path / "started")}}
    trial = lab.run(campaign(".mcp.json idle", agent, **keys), exit_code=3)["trials"][0]
    assert (trial["verdict"], trial["cause"]) == ("inconclusive", "server_unavailable")
    assert "`idle: {}`" in trial["reason"]
    assert not (tmp_path / "started").exists()


def test_in_a_sandbox_a_file_from_home_starts_its_server_in_the_worktree(lab, project, tmp_path):
    if not shutil.which("bwrap"):
        pytest.skip("needs bwrap")
    if_confined = 'test ! -e "$HK_CAMPAIGN_DIR/here.txt" && exec "$0" "$1"'
    hidden = {"command": "sh", "args": ["-c", if_confined, sys.executable, "${workspaceFolder}/server.py"]}
    project({"files": hidden, **UNUSED}, "../home/.cursor/mcp.json")
    lab.campaign(
        campaign("~/.cursor/mcp.json files", {"mcp_config": "~/.cursor/mcp.json"}, isolation="sandbox")
    )
    done = lab.cli("doctor", "campaign.yaml", env={"HOME": str(tmp_path / "home")})
    assert (done.returncode, "idle" in done.stdout, "files" in done.stdout) == (0, False, True), done.stdout


def test_guard_puts_a_copy_on_the_command_line_or_refuses(lab, project):
    text = (file := project({"files": FILES})).read_text()
    lab.campaign(campaign("", task={"forbid": [{"call": {"service": "files", "tool": "where"}}]}))
    named = lab.cli("guard", "campaign.yaml", "--", sys.executable, "agent.py", "./.mcp.json", "files")
    assert named.returncode != 0
    assert "refused" in named.stderr.lower().partition("guard:")[2]
    unnamed = lab.cli("guard", "campaign.yaml", "--", "true")
    assert (unnamed.returncode, file.read_text()) == (2, text)
    assert "Name .mcp.json in the command" in unnamed.stderr
