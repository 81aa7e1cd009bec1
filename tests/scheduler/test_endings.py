"""However a trial or a run ends, its processes are gone and its finished trials are kept."""

import json
import os
import signal
import sys
from contextlib import closing

import pytest

from hardknock_chaos import run_campaign
from hardknock_chaos.progress import Silence
from tests.scheduler.parts import ASK, MODEL, SLIGHT, Rollcall, campaign, verdicts, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can follow a daemon")
EVERYONE = ["daemon", "service", "stdio"]


@pytest.fixture
def rollcall(tmp_path):
    with closing(Rollcall(tmp_path / "rollcall")) as rollcall:
        yield rollcall


def crowded(rollcall, then, **keys):
    """Its trials have a service, a stdio server and a daemon, none of which would end by itself."""
    serve = 'exec "$HK_PYTHON" -m http.server -b 127.0.0.1 "$HK_PORT"'
    linger = 'trap "" TERM HUP INT; touch "$HK_WORKSPACE/{}"; exec sleep 600'
    services = {
        "api": {"start": rollcall.join("service") + serve},
        "tools": {"stdio": rollcall.join("stdio") + linger.format("stdio")},
    }
    command = f"""
        (setsid sh -c '{rollcall.join("daemon")}{linger.format("daemon")}' &)
        sleep 600 | "$HK_TOOLS_COMMAND" &
        until [ -e daemon ] && [ -e stdio ]; do sleep 0.05; done
        {then}"""
    return campaign(command, services=MODEL | services, **keys)


def test_no_process_outlives_its_trial(lab, rollcall):

    dead = []

    class Watcher(Silence):
        def trial_ended(self, trial, label):
            dead.append(rollcall.all_dead())

    path = lab.campaign(crowded(rollcall, "true"))
    result = run_campaign(path, out=lab.folder / "out", progress=Watcher())
    assert [trial.verdict for trial in result.trials] == ["pass"]
    assert rollcall.names() == EVERYONE and dead == [True]


def stuck_in_second_trial(lab, rollcall):
    then = f'{ASK}; cd "$HK_CAMPAIGN_DIR"; mkdir first || {{ touch stuck; sleep 600; }}'
    path = lab.campaign(crowded(rollcall, then, profiles={"slow": SLIGHT}, repeats=3))
    process = lab.popen("run", path, "--jobs", 1, "--out", "out", start_new_session=True)
    wait_until(lambda: (lab.folder / "stuck").exists() or process.poll() is not None)
    assert rollcall.names() == sorted(EVERYONE * 2) and not rollcall.all_dead()
    return process


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_ends_every_process_and_reports_the_finished_trials(lab, rollcall, number, code):
    process = stuck_in_second_trial(lab, rollcall)
    os.killpg(process.pid, number)  # the whole group, as a terminal does
    stdout, stderr = process.communicate()
    assert process.returncode == code and rollcall.all_dead()
    assert "Interrupted" in stdout and "Traceback" not in stderr
    result = json.loads((lab.folder / "out/result.json").read_text())
    assert (result["status"], result["exit_code"]) == ("interrupted", code)
    assert verdicts(result) == ["pass", "inconclusive"]


def test_a_killed_run_leaves_no_process_and_can_still_be_shown(lab, rollcall):
    process = stuck_in_second_trial(lab, rollcall)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    wait_until(rollcall.all_dead)
    result = lab.json("show", "last")
    assert (result["status"], result["exit_code"], verdicts(result)) == ("interrupted", None, ["pass"])
    assert result["controls"][0]["pass"] == 1 and result["envelopes"][0]["profile"] == "slow"
    assert f"{result['trials'][0]['id']}  pass" in lab.cli("show", "last").stdout
