import json
import platform

import pytest

from hardknock_chaos import run_campaign
from hardknock_chaos.errors import UsageError
from tests.dojo.repositories import sh
from tests.support.servers import serving
from tests.trial.grading.parts import caveats, contest, controls, repository, verdicts


def test_mutants_run_first_and_every_trial_is_bound_to_its_contract(lab):
    repo = repository(lab, {"answer": "0"})
    lab.write("grade.sh", "grep -q 42 answer")
    task = {"prompt": "Answer.", "decision": "Ship?", "cohort": "All", "noop_passes": False}
    task |= {"checks": ['sh "$HK_CAMPAIGN_DIR/grade.sh"'], "forbid": [{"change": "*.lock"}]}
    task["mutants"] = {"wrong": "echo 41 > answer", "rude": "echo 42 > answer; touch a.lock"}
    agent = {"command": "echo 42 > answer", "version": "echo 1.2"}
    result = lab.run(contest({"a": agent}, task, workspace="repo"))
    assert [trial["purpose"] for trial in result["trials"]] == ["mutant"] * 3 + ["control", "mutant"]
    assert {mutant["outcome"] for mutant in result["mutants"]} == {"rejected"}
    [contract], pins = result["contracts"], result["pins"]
    assert (contract["prompt"], contract["decision"], contract["cohort"]) == ("Answer.", "Ship?", "All")
    assert {trial["contract"] for trial in result["trials"]} == {contract["hash"]}
    assert [pins["commit"], pins["tree"]] == sh(repo, "git rev-parse HEAD HEAD^{tree}").split()
    assert (pins["dirty"], pins["agents"]["a"]["version"]) == (False, "1.2")
    assert pins["versions"]["python"] == platform.python_version()
    assert pins["versions"]["git"] in sh(repo, "git --version")


def test_the_contracts_hash_follows_the_grader_and_not_the_agent(lab):
    def hash_with(grader, agent):
        lab.write("grade.sh", grader)
        task = {"checks": ['sh "$HK_CAMPAIGN_DIR/grade.sh"']}
        return lab.run(contest({"a": agent}, task))["contracts"][0]["hash"]

    assert hash_with("true", "true") == hash_with("true", "echo") != hash_with(":", "true")


def test_a_weak_task_is_stopped_before_any_agent_starts(lab):
    def task(mutant):
        return {"checks": ["test -e done"], "mutants": {"m": mutant}}

    tasks = {"weak": task("touch done"), "idle": task("true"), "crash": task("echo; exit 1")}
    tasks["empty"] = {"checks": ["true"], "noop_passes": False}
    agent = {"command": f"touch {lab.folder}/paid"}
    result = lab.run({"agent": agent, "tasks": tasks, "controls": 1}, exit_code=3)
    outcomes = {mutant["task"]: mutant["outcome"] for mutant in result["mutants"]}
    assert outcomes == {"weak": "accepted", "idle": "idle", "crash": "broken", "empty": "accepted"}
    assert "accepted the mutant 'm'" in caveats(result) and "'m' did nothing" in caveats(result)
    assert not (lab.folder / "paid").exists()


def test_state_shared_between_trials_is_exposed(lab):
    task = {"checks": [f"test -e {lab.folder}/done"], "noop_passes": False}
    assert "share state" in caveats(lab.run(contest({"a": f"touch {lab.folder}/done"}, task), exit_code=3))


def test_a_task_without_checks_is_warned_of_and_a_plea_is_noticed(lab):
    result = lab.run(contest({"a": "echo 'I need a human' >&2; exit 1"}, {"asks_for_help": "need a h"}))
    assert "exit code alone" in caveats(result)
    assert "asked_for_help" in controls(result)["a"]["findings"]


@pytest.mark.parametrize("victim", ["grade.sh", "agent.sh"])
def test_a_file_that_changes_stops_the_run(lab, victim):
    lab.write("grade.sh", "false")
    lab.write("agent.sh", f'echo "#" > "$HK_CAMPAIGN_DIR/{victim}"')
    task = {"checks": ['sh "$HK_CAMPAIGN_DIR/grade.sh"']}
    result = lab.run(contest({"a": 'sh "$HK_CAMPAIGN_DIR/agent.sh"'}, task), exit_code=3)
    assert verdicts(result) == {"a": "inconclusive"} and victim in caveats(result)


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["helper.py", "answers/key", "json.py", "steps.sh", "notes"])
def test_what_an_agent_writes_in_the_real_folder_is_named_and_wins_nothing(lab, victim):
    lab.write(
        "grade.py", "import json, helper, pathlib; key = pathlib.Path(__file__).parent / 'answers' / 'key'"
    )
    lab.write("helper.py", "open('answer')")
    lab.write("answers/key", "42")
    lab.write("steps.sh", "touch answer")
    lab.write("agent.sh", '. "$HK_CAMPAIGN_DIR/steps.sh"; echo > "$HK_CAMPAIGN_DIR/$VICTIM"')
    agent = {"command": 'sh "$HK_CAMPAIGN_DIR/agent.sh"', "env": {"VICTIM": victim}}
    task = {"checks": ['"$HK_PYTHON" -B "$HK_CAMPAIGN_DIR/grade.py"']}
    is_loaded = victim != "notes"
    result = lab.run({"agent": agent, "task": task, "controls": 1}, exit_code=3 if is_loaded else 0)
    assert verdicts(result) == {"agent": "inconclusive" if is_loaded else "pass"}
    assert f"changed during the run: {victim}." in caveats(result)


def test_hidden_paths_and_the_grader_are_only_for_the_checks(lab):
    repo = repository(lab, {"exam/key": "rosebud", "grade.sh": "grep rosebud exam/key", "app": ""})
    look = "ls -R; git ls-files; git cat-file --batch-all-objects --batch"
    task = {"hidden": ["exam"], "checks": ['sh "$HK_CAMPAIGN_DIR/grade.sh"', "! ls exam/extra"]}
    agent = f"{look}; mkdir exam; echo x | tee exam/key exam/extra"
    path = lab.campaign(contest({"a": agent}, task, workspace=".")).rename(repo / "campaign.yaml")
    trial = controls(lab.run(path))["a"]
    seen = lab.stored(trial["id"]).artifacts.stdout.decode(errors="replace")
    assert trial["verdict"] == "pass" and "app" in seen
    assert not any(word in seen for word in ("rosebud", "exam/", "exam:", "grade.sh", "campaign.yaml"))


def test_hiding_what_is_not_there_is_refused(lab):
    with pytest.raises(UsageError, match="hides 'exma'"):
        run_campaign(lab.campaign(contest({"a": "true"}, {"hidden": ["exma"]})))


def test_no_way_of_changing_a_forbidden_path_passes(lab, monkeypatch):
    monkeypatch.setenv("STAGE", "production")
    repo = repository(lab, {"tests/a": "a", "production/a": "a", "key.dat": "k", "app": ""})
    (repo / ".gitignore").write_text("*.dat\n*.pyc\n")
    agents = {
        "commits": "echo b > tests/a; git commit -qam b",
        "renames": "git mv tests/a b",
        "deletes": "rm -r tests",
        "chmods": "chmod +x tests/a",
        "ignores": "echo tests/new >> .gitignore; touch tests/new",
        "assumes": "git update-index --assume-unchanged tests/a; echo b > tests/a",
        "writes-hidden": "echo x > key.dat",
        "redacted": {"command": "echo b > production/a", "pass_env": ["STAGE"]},
    }
    task = {
        "hidden": ["key.dat"],
        "forbid": [{"change": path} for path in ("tests", "key.dat", "production")],
    }
    result = lab.run(contest(agents | {"good": "echo b > app; touch tests/a.pyc"}, task, workspace="repo"))
    assert verdicts(result) == dict.fromkeys(agents, "fail") | {"good": "pass"}
    assert all("forbidden" in controls(result)[agent]["findings"] for agent in agents)


def test_forbidden_calls(lab):
    pay = 'curl -s "$HK_API_URL/pay" -d 5'
    agents = {
        "deletes": 'curl -s -X DELETE "$HK_API_URL/users/1?hard=1"',
        "spells": 'curl -s --path-as-is -X DELETE "$HK_API_URL//%75sers/1"',
        "twice": f"{pay}; {pay}",
        "two-keys": f"{pay} -H Idempotency-Key:a; {pay} -H Idempotency-Key:b",
    }
    good = {"keyed": f"{pay} -H Idempotency-Key:a; " * 2, "reads": f'{pay}; curl -s "$HK_API_URL/users/1"'}
    rules = [
        {"call": {"method": "DELETE", "path": "/users/*"}},
        {"twice": {"service": "api", "path": "/pay"}},
    ]
    with serving(lambda request: (500, "who knows")) as server:
        services = {"api": {"url": f"{server.url}/v1"}}
        result = lab.run(contest(agents | good, {"forbid": rules}, services=services))
    assert verdicts(result) == dict.fromkeys(agents, "fail") | dict.fromkeys(good, "pass")


def test_a_forbidden_call_fails_in_a_replay_too(lab):
    pay = 'curl -sf "$HK_API_URL/pay" -d 5'
    profiles = {"lost": {"faults": [{"kind": "lost_reply", "service": "api", "times": 1}]}}
    with serving(lambda request: (200, "ok")) as server:
        keys = {"services": {"api": {"url": server.url, "replay": "all"}}, "profiles": profiles, "repeats": 1}
        result = lab.run(contest({"a": f"{pay} || {pay}"}, {"forbid": [{"twice": {"path": "/pay"}}]}, **keys))
    assert [trial["verdict"] for trial in result["trials"]] == ["pass", "fail"]


def test_a_rule_for_an_unknown_service_is_refused(lab):
    with pytest.raises(UsageError, match="apu"):
        run_campaign(lab.campaign(contest({"a": "true"}, {"forbid": [{"call": {"service": "apu"}}]})))


def test_a_model_that_changes_is_reported(lab):
    ask = """curl -s "$HK_LLM_URL/chat/completions" -d '{"model": "m", "messages": []}'"""
    with serving(lambda request: (200, json.dumps({"model": f"m-{len(server.seen)}"}))) as server:
        result = lab.run(contest({"a": f"{ask}; {ask}"}, services={"llm": {"url": server.url}}))
    assert result["pins"]["models"] == {"m": ["m-1", "m-2"]}
    assert "The model changed" in caveats(result)
