import json
import signal
import time

import pytest

from tests.support.servers import serving

READS = 'curl -fs "$HK_API_URL/tickets" | grep -q refund-7'


def leaky(lab, **more):
    """One check sees what any earlier trial left, and the other still rejects doing nothing."""
    return {
        "agent": {"command": f"touch done {lab.folder}/state/filed"},
        "task": {"checks": ["test -e done", f"test -e {lab.folder}/state/filed"], "noop_passes": False},
        "controls": 1,
        **more,
    }


def assert_stopped(result):
    (caveat,) = (each for each in result["caveats"] if each["unsound"] and each["code"] == "mutant_accepted")
    assert "state/filed' accepted" in caveat["text"]


def test_one_check_that_turns_stops_the_task(lab):
    (lab.folder / "state").mkdir()
    assert_stopped(lab.run(leaky(lab), exit_code=3))


@pytest.mark.parametrize(
    ("check", "reset", "exit_code"),
    [
        ({"run": READS}, None, 3),
        ({"run": 'sh "$HK_CAMPAIGN_DIR/filed.sh"'}, None, 3),
        ({"run": READS, "always": True}, None, 0),
        ({"run": READS}, "true", 0),
    ],
)
def test_what_an_earlier_run_left_in_a_service_passes_no_trial(lab, check, reset, exit_code):
    lab.write("filed.sh", READS)
    with serving(lambda request: (200, "refund-7")) as server:
        content = {
            "agent": {"command": "touch done"},
            "services": {"api": {"url": server.url, "reset": reset}},
            "task": {"checks": ["test -e done", check], "noop_passes": False},
            "controls": 1,
        }
        result = lab.run(content, exit_code=exit_code)
    stops = [each["text"] for each in result["caveats"] if each["code"] == "mutant_accepted"]
    assert ["reads the service 'api'" in text for text in stops] == [True] * bool(exit_code)


@pytest.mark.slow
def test_a_baseline_and_the_gate_look_for_it_with_no_controls(lab):
    filed = lab.write("state/filed", "")
    lab.campaign(leaky(lab, controls=0))
    filed.unlink()
    assert lab.cli("baseline", "campaign.yaml", "--file", "base.json").returncode == 3
    assert not (lab.folder / "base.json").exists()

    assert lab.cli("baseline", "campaign.yaml", "--file", "base.json").returncode == 0
    filed.unlink()
    assert_stopped(lab.json("run", "campaign.yaml", "--baseline", "base.json", exit_code=3))


@pytest.mark.slow
def test_a_run_waits_for_a_service_that_another_resets(lab):
    began, go = lab.folder / "began", lab.folder / "go"
    for name, host, command in (
        ("first", "127.0.0.1", f"touch {began}; until test -e {go}; do sleep 0.05; done"),
        ("second", "localhost", f"test -e {go}"),
    ):
        services = {"api": {"url": f"http://{host}:9/{name}", "reset": "true"}}
        content = {"agent": {"command": command}, "services": services, "controls": 1}
        lab.write(f"{name}.yaml", json.dumps(content))
    first = lab.popen("run", "first.yaml", "--out", "1")
    while not began.exists():
        assert first.poll() is None
        time.sleep(0.05)
    second, third = (lab.popen("run", "second.yaml", "--json", "--out", out) for out in "23")
    for waiting in (second, third):
        assert "Waiting for another run to finish with the service 'api'" in waiting.stderr.readline()
    third.send_signal(signal.SIGINT)
    assert third.wait() == 130
    go.touch()
    assert json.loads(second.communicate()[0])["controls"][0]["pass"] == 1
    assert first.wait() == 0
