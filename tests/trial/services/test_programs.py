import json
import shutil
import sys

import pytest

from tests.support.lab import probes


def campaign(command, program="git", faults=None, **more):
    return {
        "agent": {"command": command, "timeout": "1m", **more},
        "services": {"tool": {"program": program}},
        "task": {"degraded_after": "1m"},
        "profiles": {name: {"faults": [fault]} for name, fault in (faults or {}).items()},
        "controls": 0 if faults else 1,
        "repeats": 1,
    }


def said(lab, trial):
    return lab.stored(trial["id"]).artifacts.stdout.decode()


def requests(lab, trial):
    return [event for event in lab.history(trial["id"]) if event["type"] == "request"]


def test_git_meets_each_fault(lab):
    command = """git init -q .r; git -C .r config a.b 1
        git config --file kept --add n.n x; echo "add=$? $(grep -c x kept)"
        out=$(git config --file kept n.n); echo "get=$? $out"; command -v git >/dev/null && echo found"""
    config = {"match": {"method": "config"}}
    faults = {
        "slow": {"kind": "latency", "delay": "10ms", **config},
        "gone": {"kind": "drop_tool", "tool": "git"},
        "fails": {"kind": "tool_error", "tool": "git", "times": 1, "at": 3, **config},
        "crashes": {"kind": "tool_error", "tool": "git", "how": "crash", "at": 3, **config},
        "lost": {"kind": "lost_reply", **config},
    }
    result = lab.run(campaign(command, faults=faults))
    assert {name: said(lab, probes(result, name)[0]).splitlines() for name in faults} == {
        "slow": ["add=0 1", "get=0 x", "found"],
        "gone": ["add=127 ", "get=127 ", "found"],
        "fails": ["add=0 1", "get=1 ", "found"],
        "crashes": ["add=0 1", "get=137 ", "found"],
        "lost": ["add=1 1", "get=1 ", "found"],
    }


def test_a_program_behaves_as_itself_whether_or_not_its_output_is_held(lab):
    command = """echo in | bash -c 'cat; echo "$0|${LC_CTYPE-unset}"; exit 7' 'a  b'; echo "code=$?"
        mkdir d; (cd d; bash -c 'basename "$PWD"'); bash -c 'kill -TERM $$'; echo "signal=$?"
        bash -c 'head -c 300000 /dev/zero' | wc -c | tr -d ' '; bash -c yes | head -1
        bash -c 'echo a; echo b >&2; echo c' 2>&1"""
    content = campaign(
        "unset LC_CTYPE LC_ALL LANG; " + command, "bash", {"held": {"kind": "latency", "delay": "1ms"}}
    )
    for trial in lab.run(content | {"controls": 1})["trials"]:
        expected = ["in", "a  b|unset", "code=7", "d", "signal=143", "300000", "y", "a", "b", "c"]
        assert said(lab, trial).splitlines() == expected
        assert len(requests(lab, trial)) == 6


def test_a_caller_that_gives_up_and_retries_repeats_the_effect(lab):
    agent = lab.write(
        "agent.py",
        """
        import os, psutil, subprocess, time
        argv = ["git", "config", "--file", "kept", "--add", "n.n", "x"]
        first = subprocess.Popen(argv)
        while not os.path.exists("kept"):
            time.sleep(0.01)
        # Once git has ended and the shim sleeps, the fault holds this call, and so cannot strike the retry.
        shim = psutil.Process(first.pid)
        while [each.status() for each in (*shim.children(), shim)] != ["zombie", "sleeping"]:
            time.sleep(0.01)
        first.terminate()
        print(first.wait(), subprocess.call(argv), open("kept").read().count("x"))
        """,
    )
    held = {"kind": "latency", "delay": "1h", "times": 1}
    content = campaign([sys.executable, str(agent)], faults={"held": held})
    trial = lab.run(content)["trials"][0]
    assert said(lab, trial).split() == ["-15", "0", "2"]
    assert [(each["step"], each["attempt"]) for each in requests(lab, trial)] == [(1, 1), (1, 2)]


def test_the_shim_survives_the_agents_path_and_a_login_shell_and_reaches_no_check(lab):
    content = campaign("git version; sh -lc 'git version'", env={"PATH": "/usr/bin:/bin"})
    content["task"]["checks"] = [f'test "$(command -v git)" = {shutil.which("git")}']
    trial = lab.run(content)["trials"][0]
    assert trial["verdict"] == "pass"
    assert [each["method"] for each in requests(lab, trial)] == ["version", "version"]


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_curl_is_matched_by_path_and_its_arguments_are_not_stored(lab):
    command = """for page in a b; do
        curl -s -o /dev/null -u me:hunter2 "$HK_WEB_URL/$page?key=hunter2"; echo $?; done"""
    fault = {"kind": "tool_error", "service": "tool", "tool": "curl", "match": {"path": "/b"}}
    content = campaign(command, "curl", {"fails": fault})
    content["services"]["web"] = {"script": [{"say": "hello"}]}
    trial = lab.run(content)["trials"][0]
    assert said(lab, trial).split() == ["0", "1"]
    assert "hunter2" not in json.dumps(lab.history(trial["id"]))


def test_a_program_that_is_not_installed_is_refused(lab):
    done = lab.cli("run", lab.campaign(campaign(f"touch {lab.folder}/ran", "no-such-tool")))
    assert done.returncode == 2
    assert "'no-such-tool' of service 'tool' is not on PATH" in done.stderr
    assert not (lab.folder / "ran").exists()
