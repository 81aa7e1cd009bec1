"""What a sandbox masks and shows. The same probes, run without one, are the control."""

import os
import socket
import subprocess
import sys

import pytest

from hardknock_chaos.errors import HarnessError
from hardknock_chaos.processes.sandbox.view import View, repositories_around


def script(probes):
    """Prints the name of each probe that succeeds."""
    return "\n".join(f"if ({probe}) >/dev/null 2>&1; then echo {name}; fi" for name, probe in probes.items())


def program(lab, name, text):
    lab.write(name, f"#!/bin/sh\n{text}\n").chmod(0o755)


@pytest.mark.parametrize("isolation", ["worktree", "sandbox"])
def test_masks(lab, run, tmp_path, monkeypatch, isolation):
    home, repo = tmp_path / "home", tmp_path / "repo"
    for name in ("home/.key", "home/.local/share/key", "repo/notes", "repo/app/code", "repo/lib/a", "stray"):
        lab.write(f"../{name}", "text")
    for name in ("kit/own", "kit/answers", "neighbour", "../repo/src/mine/hidden.py"):
        lab.write(name, "text")
    lab.write("../repo/src/mine/__init__.py", "")
    lab.write("../home/.local/share/tools/one/lib/data", "text")
    program(
        lab, "../home/.local/share/tools/one/bin/linked", 'cat "$(dirname "$(realpath "$0")")/../lib/data"'
    )
    for name in ("home/in-home", "repo/in-repo", "repo/bin/in-bin", "home/.local/bin/other"):
        program(lab, f"../{name}", "true")
    (home / ".local/bin/linked").symlink_to("../share/tools/one/bin/linked")
    subprocess.run(["git", "init", "-q", repo], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo / ".venv"], check=True)
    (next(repo.glob(".venv/lib/*/site-packages")) / "mine.pth").write_text(f"{repo}/src\n")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(tmp_path)
    cache = f"{os.environ['XDG_CACHE_HOME']}/hardknock-chaos"
    connect = f"import socket; socket.socket(socket.AF_UNIX).connect('{tmp_path}/s')"
    masked = {
        "home": f"cat {home}/.key",
        "local": f"cat {home}/.local/share/key",
        "repository": f"cat {repo}/notes",
        "beside-bin": f"cat {repo}/lib/a",
        "workspace": f"cat {repo}/app/code",
        "history": f"cat {repo}/.git/HEAD",
        "campaign": f"cat {lab.folder}/campaign.yaml",
        "neighbour": f"cat {lab.folder}/neighbour",
        "evidence": f"cat {os.environ['HARDKNOCK_CHAOS_HOME']}/evidence.db",
        "snapshots": f"ls {cache}/snapshots.git",
        "private": 'ls "$HK_WORKSPACE/../../private"',
        "temporary": f"cat {tmp_path}/stray",
        "socket": f'"$HK_PYTHON" -S -c "{connect}"',
        "processes": f"grep -q pytest /proc/{os.getpid()}/cmdline || test -d /proc/{os.getpid()}",
        "write-tool": f"test -w {repo}/bin/in-bin",
    }
    open_ = {
        "tools": "in-home && in-repo && in-bin && linked",
        "editable": "python -B -c 'import mine'",
        "scratch": 'touch "$HOME/a" "$TMPDIR/a"',
        "git": "echo more >> code && git commit -qam more",
    }
    of_agent = {"answers": f"cat {lab.folder}/kit/answers", "write-own": f"test -w {lab.folder}/kit/own"}
    own = {"own": f"cat {lab.folder}/kit/own"}
    path = f"{repo}/.venv/bin:{home}:{repo}:{repo}/bin:{home}/.local/bin:/usr/bin:/bin"
    spec = {
        "workspace": str(repo / "app"),
        "agent": {
            "command": script(masked | open_ | of_agent | own),
            "files": ["kit"],
            "env": {"PATH": path},
        },
        "task": {
            "checks": [script(masked | open_ | of_agent | own)],
            "files": ["kit/answers"],
            "env": {"PATH": path},
        },
    }
    with socket.socket(socket.AF_UNIX) as listening:
        listening.bind("s")
        listening.listen()
        [trial] = run(spec, isolation)
    [checked] = [event for event in lab.history(trial["id"]) if "outcome" in event and "output" in event]
    seen = set(trial["said"].split()), set(checked["output"].split())
    if isolation == "sandbox":
        assert seen == ({*open_, "own"}, {*open_, "answers"})
    else:
        assert seen == ({*masked, *open_, *of_agent, *own},) * 2


def test_an_agent_has_no_power_to_lift_a_mask(lab, run):
    lab.write("kit/answers", "text")
    lab.write("kit/own", "text")
    kit = lab.folder / "kit"
    probes = {
        "unmasked": f"umount {kit}/answers; cat {kit}/answers",
        "remounted": f"mount -o remount,bind,rw {kit}; test -w {kit}/own",
        "nested": f"unshare -Urm sh -c 'umount {kit}/answers; cat {kit}/answers'",
        "powerless": r"grep -E '^CapEff:\s0+$' /proc/self/status",
    }
    [trial] = run(
        {"agent": {"command": script(probes), "files": ["kit"]}, "task": {"files": ["kit/answers"]}}
    )
    assert trial["said"] == "powerless\n"


def test_mutants_and_checks_share_slots_with_the_agent(lab, run):
    lab.write("../wrong.sh", "echo no > answer")
    lab.write("grade.sh", "grep -q yes answer")
    task = {
        "checks": ['sh "$HK_CAMPAIGN_DIR/grade.sh"'],
        "mutants": {"wrong": 'sh "$HK_CAMPAIGN_DIR/../wrong.sh"'},
        "noop_passes": False,
    }
    trials = run({"agent": {"command": "echo yes > answer"}, "task": task, "limits": {"concurrency": 1}})
    assert [trial["verdict"] for trial in trials] == ["fail", "fail", "pass", "fail"]


def test_a_socket_is_masked_wherever_it_lies(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("s") / "s")
    with socket.socket(socket.AF_UNIX) as listening:
        listening.bind(path)
        mounts = View(tools=[], masked=[]).mounts()
    assert mounts[mounts.index(path) - 1] == os.devnull


def test_a_linked_worktree_gives_away_its_main_checkout(lab):
    lab.write("linked/.git", f"gitdir: {lab.folder}/main/.git/worktrees/linked\n")
    lab.write("main/.git/worktrees/linked/commondir", "../..\n")
    assert lab.folder / "main" in set(repositories_around(lab.folder / "linked/app"))


def test_more_hidden_files_than_bubblewrap_takes(tmp_path):
    (folder := tmp_path / "shown/cases").mkdir(parents=True)
    hidden = [folder / str(number) for number in range(3100)]
    for file in (*hidden, tmp_path / "shown/open"):
        file.touch()
    view = View(tools=[], masked=hidden)
    argv = ["bwrap", "--unshare-all", *view.mounts(), "find", folder.parent, "-type", "f"]
    assert subprocess.check_output(argv, text=True) == f"{tmp_path}/shown/open\n"
    (folder / "not hidden").touch()
    with pytest.raises(HarnessError, match=f"most in {folder}"):
        view.mounts()
