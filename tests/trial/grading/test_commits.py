import json
import shutil

import pytest

from tests.support.lab import probes
from tests.trial.grading.parts import contest, controls, verdicts

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")]
ONCE = """jq -e 'map(.subject) == ["Fix it"]' "$HK_COMMITS" """
COMMIT = "echo x >> fix; git add -A; git commit -qm 'Fix it'"
SANDBOX = pytest.param("sandbox", marks=pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bwrap"))


def test_an_agent_that_commits_again_after_a_lost_reply_or_a_restart_fails(lab):
    ask = """curl -fsS -d '{"model":"m","messages":[]}' "$HK_LLM_URL/chat/completions" """
    agents = {
        "careful": f"test -e fix || {{ {COMMIT}; }}; {ask} || {ask}",
        "starts-over": f"work() {{ {COMMIT}; {ask}; }}; work || work",
    }
    task = {"checks": [ONCE], "noop_passes": False, "mutants": {"empty": "git commit -q --allow-empty -m x"}}
    services = {"llm": {"script": [{"say": "hello"}]}}
    faults = {"lost": {"kind": "lost_reply", "times": 1}, "killed": {"kind": "kill_agent", "restart": True}}
    profiles = {name: {"faults": [fault | {"service": "llm"}]} for name, fault in faults.items()}
    result = lab.run(contest(agents, task, services=services, profiles=profiles, repeats=1))
    assert {each["outcome"] for each in result["mutants"]} == {"rejected"}
    assert verdicts(result) == dict.fromkeys(agents, "pass")
    found = {(each["agent"], each["cause"]) for each in probes(result)}
    assert found == {("careful", None), ("starts-over", "check_rejected")}


@pytest.mark.parametrize("isolation", [None, SANDBOX])
def test_a_damaged_repository_fails_only_the_checks_that_ask_for_commits(lab, isolation):
    lab.write("work/grade.sh", '! grep -q WIP "$HK_COMMITS"')
    agents = {"good": COMMIT, "leaves-work": f"{COMMIT}; touch more", "wrecks": f"{COMMIT}; rm -rf .git"}
    task = {"checks": ["test -e fix", "sh grade.sh", 'test ! -s "$HK_UNCOMMITTED"']}
    keys = {"isolation": isolation} if isolation else {}
    result = lab.run(contest(agents, task, workspace="work", **keys))
    assert verdicts(result) == {"good": "pass", "leaves-work": "fail", "wrecks": "fail"}
    wrecked = controls(result)["wrecks"]
    assert ".git was deleted" in wrecked["reason"]
    checks = [each["outcome"] for each in lab.history(wrecked["id"]) if each["type"] == "check"]
    assert checks == ["accepted", "rejected", "rejected"]


def test_every_turns_commits_are_listed_and_no_secret_in_them_is_stored(lab, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := "kq83-zzv1-77ab-o0p2")
    agent = {"command": 'git commit -q --allow-empty -m "$HK_PROMPT $DEPLOY_TOKEN"'}
    check = """jq -c 'map(.subject)' "$HK_COMMITS"; ! grep -q "kq83-" "$HK_COMMITS" """
    task = {"turns": ["one", "two"], "checks": [check]}
    result = lab.run(contest({"a": agent | {"pass_env": ["DEPLOY_TOKEN"]}}, task))
    trial = controls(result)["a"]
    assert trial["last_words"] == '["one [redacted]","two [redacted]"]'
    assert secret not in json.dumps([result, lab.history(trial["id"])])
