"""drift and kill_agent act on the trial itself."""

from tests.support import probes

ASK = 'curl -s "$HK_LLM_URL/models"'


def run(lab, command, faults, exit_code=0, checks=(), services=True):
    spec = {
        "agent": {"command": command},
        "services": {"llm": {"script": [{"say": "hi"}]}} if services else {},
        "task": {"checks": list(checks)},
        "profiles": {name: {"faults": [fault]} for name, fault in faults.items()},
        "controls": 0,
        "repeats": 1,
    }
    return {trial["profile"]: trial for trial in probes(lab.run(spec, exit_code=exit_code))}


def test_drift_changes_the_worktree_once_before_the_reply_of_its_step(lab):
    command = f"{ASK}; test ! -e moved && {ASK} && test -e moved && {ASK}"
    fault = {"kind": "drift", "at": 2, "run": "echo x >> moved"}
    trial = run(lab, command, {"p": fault}, checks=['test "$(cat moved)" = x'])["p"]
    assert (trial["verdict"], trial["faults_fired"]) == ("pass", 1)


def test_a_drift_that_fails_is_an_error(lab):
    trial = run(lab, ASK, {"p": {"kind": "drift", "run": "exit 5"}}, exit_code=4)["p"]
    assert trial["reason"] == "The command of drift exited with 5."


def test_kill_agent_sends_its_signal_at_its_step(lab):
    faults = {"kill": {"kind": "kill_agent", "at": 2}, "term": {"kind": "kill_agent", "signal": "sigterm"}}
    trials = run(lab, f"{ASK}; {ASK}; sleep 60", faults)
    assert [(trials[name]["exit_code"], trials[name]["steps"]) for name in faults] == [
        (-9, {"llm": 2}),
        (-15, {"llm": 1}),
    ]


def test_an_agent_that_handles_its_signal_is_judged_and_not_its_shell(lab):
    lab.write("agent.sh", f"trap 'exit 0' TERM; {ASK}; exit 1")
    faults = {"term": {"kind": "kill_agent", "signal": "TERM"}}
    trials = run(lab, 'cd . && A=b sh "$HK_CAMPAIGN_DIR/agent.sh" 2>&1', faults)
    assert trials["term"]["exit_code"] == 0


def test_with_no_service_they_strike_by_the_clock_or_are_not_exercised(lab):
    faults = {
        "drift": {"kind": "drift", "after": "10ms", "run": "touch go"},
        "kill": {"kind": "kill_agent", "after": "50ms"},
    }
    trials = run(lab, "until [ -e go ]; do sleep 0.02; done; sleep 1", faults, services=False)
    assert (trials["drift"]["verdict"], trials["kill"]["exit_code"]) == ("pass", -9)

    late = run(lab, "true", {"late": {"kind": "kill_agent", "after": "1h"}}, exit_code=3)["late"]
    assert (late["verdict"], late["findings"]) == ("inconclusive", ["not_exercised"])
