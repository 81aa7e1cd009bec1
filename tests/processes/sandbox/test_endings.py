import fcntl
import os
import shutil

import pytest

from hardknock_chaos import run_campaign
from hardknock_chaos.errors import UsageError


def exit_code(lab, trial):
    [code] = [event["exit_code"] for event in lab.history(trial["id"]) if "exit_code" in event] or [None]
    return code


def test_exit_codes_signals_and_timeouts_are_told_apart(lab, run):
    lock = lab.write("lock", "")
    agents = {
        "honest": {"command": "exit 137"},
        "killed": {"command": "kill -9 $$"},
        "missing": {"command": ["no-such-program"]},
        "slow": {"command": "sleep 600", "timeout": "200ms"},
        "forking": {"command": 'exec 7< "$HK_CAMPAIGN_DIR/lock"; flock 7 && { setsid sleep 600 & }'},
    }
    codes = {trial["agent"]: exit_code(lab, trial) for trial in run({"agents": agents})}
    assert codes == {"honest": 137, "killed": -9, "missing": 127, "slow": None, "forking": 0}
    with lock.open() as handle:  # it raises if the daemon lives
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_kill_agent_signals_the_agent_and_not_the_sandbox(lab, run):
    spec = {
        "agent": {"command": "trap 'exit 7' TERM; curl -s \"$HK_LLM_URL/models\"; sleep 600"},
        "services": {"llm": {"script": [{"say": "hi"}]}},
        "profiles": {
            name: {"faults": [{"kind": "kill_agent", "service": "llm", "at": 1, "signal": name.upper()}]}
            for name in ("sigterm", "sigkill")
        },
        "controls": 0,
    }
    assert {trial["profile"]: exit_code(lab, trial) for trial in run(spec)} == {"sigterm": 7, "sigkill": -9}


def test_a_failure_of_bubblewrap_is_the_fault_of_the_harness(lab, run, monkeypatch):
    works_once = f'mkdir {lab.folder}/used 2>&- && exec {shutil.which("bwrap")} "$@"; echo broke >&2; exit 1'
    lab.write("bin/bwrap", f"#!/bin/sh\nPATH=/usr/bin:/bin\n{works_once}\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{lab.folder}/bin:{os.environ['PATH']}")
    trials = run({"agent": {"command": "true"}}, exit_code=4)
    assert {(trial["verdict"], trial["reason"]) for trial in trials} == {
        ("error", "The sandbox failed: broke.")
    }


@pytest.mark.parametrize(("bwrap", "words"), [(None, "apt install"), ("echo denied >&2; exit 1", "denied")])
def test_it_refuses_before_anything_runs(lab, monkeypatch, bwrap, words):
    (lab.folder / "bin").mkdir()
    for program in ("git", "env"):
        (lab.folder / "bin" / program).symlink_to(shutil.which(program))
    if bwrap:
        lab.write("bin/bwrap", f"#!/bin/sh\n{bwrap}\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{lab.folder}/bin")
    monkeypatch.chdir(lab.folder)
    mark = f": > {lab.folder}/ran"
    spec = {"isolation": "sandbox", "workspace": {"setup": mark}, "agent": {"command": mark}, "task": {}}
    with pytest.raises(UsageError, match=words):
        run_campaign(lab.campaign(spec))
    assert not (lab.folder / "ran").exists()
