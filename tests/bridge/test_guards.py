"""What is refused, with the real client talking to the server in process."""

import sys

import pytest
from click.testing import CliRunner

from hardknock_chaos.bridge.admission import why_no_patch
from hardknock_chaos.bridge.auth import token_in
from hardknock_chaos.bridge.frozen_campaign import FrozenCampaign
from hardknock_chaos.bridge.request_queue import RequestQueue
from hardknock_chaos.bridge.tools import server_for
from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.cli.bridge import command
from hardknock_chaos.errors import UsageError
from tests.bridge.parts import AGENT, CANARY, ask, campaign, diff, outcome, serve


def test_only_what_is_declared_can_be_requested(lab):
    server = serve(campaign(lab))
    assert ask(server, "describe_campaign")["profiles"]["throttled"]["levels"] == {"0.times": [1, 2]}
    assert ask(server, "read_envelope")["run"] is None
    for arguments, words in [
        ({"agent": "sh -c id"}, "no such agent"),
        ({"task": "other"}, "no such task"),
        ({"profile": "throtled"}, "Did you mean 'throttled'"),
        ({"profile": "throttled"}, "a level for: 0.times"),
        ({"profile": "throttled", "levels": {"0.times": 3}}, "not a declared level"),
        ({"levels": {"0.times": 1}}, "a level for: nothing"),
    ]:
        assert words in ask(server, "request_trial", **arguments)
    assert "isolation: sandbox" in ask(server, "request_experiment", patch=diff("new", "", "x\n"))
    assert "needs --trust-patches" in ask(server, "request_trial", patch=diff("new", "", "x\n"))
    assert "no such request" in ask(server, "fetch_result", id="last")
    assert not any("telemetry" in repr(each).lower() for each in server.middleware)


@pytest.mark.parametrize("is_trusted", [False, True])
def test_a_patch_is_vetted(lab, is_trusted):
    server = serve(campaign(lab, isolation="sandbox"), is_trusted)

    def refusal(patch):
        return ask(server, "request_experiment", patch=patch)

    moved = "diff --git a/{1} b/mine\nsimilarity index 100%\n{0} from {1}\n{0} to mine\n".format
    link = "diff --git a/l b/l\nnew file mode 120000\n" + diff("l", "", "secret/expected\n")
    for patch, words in [
        (diff("locked.txt", "as it is\n", "changed\n"), "may not change locked.txt"),
        (moved("rename", "locked.txt"), "may not change locked.txt"),
        (diff("secret/new", "", "x\n"), "may not change secret/new"),
        (moved("copy", "secret/expected"), "does not apply"),
        (diff("../outside", "", "x\n"), "does not apply"),
        (link, "a link"),
        (diff("big", "", "x" * 300_000 + "\n"), "over 256 KiB"),
        ("diff --git a/b b/b\nGIT binary patch\n", "binary"),
        ("", "does not apply"),
    ]:
        assert words in refusal(patch)
    right, wrong = (refusal(diff("secret/expected", f"{guess}\n", "x\n")) for guess in (CANARY, "no"))
    assert right == wrong


def test_a_patch_to_an_agent_that_runs_from_the_real_folder_is_refused(lab):
    file = campaign(lab, isolation="sandbox")
    file.write_text(file.read_text().replace("sh agent.sh", "sh $HK_CAMPAIGN_DIR/work/agent.sh"))
    patch = diff("agent.sh", (lab.folder / "work/agent.sh").read_text(), "exit 0\n")
    assert "would never run" in ask(serve(file), "request_experiment", patch=patch)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"workspace": {"path": "work", "setup": "make"}}, "workspace.setup"),
        ({"services": {"tools": {"stdio": "cat"}}}, "stdio server"),
        ({"services": {"api": {"start": 'sh "$HK_WORKSPACE/serve"'}}}, "HK_WORKSPACE"),
        ({"services": {"api": {"start": 'sh "$HK_CAMPAIGN_DIR/serve"'}}}, "HK_WORKSPACE"),
        ({"profiles": {"p": {"faults": [{"kind": "drift", "run": "make", "after": "1s"}]}}}, "drift"),
    ],
)
def test_no_patch_where_it_could_run_outside_the_sandbox(lab, changes, words):
    lab.write("serve", 'cd "$HK_WORKSPACE"')
    loaded = load_campaign(campaign(lab, **{"isolation": "sandbox", "profiles": {}} | changes))
    assert words in why_no_patch(loaded, next(iter(loaded.profiles), None))
    assert why_no_patch(loaded, next(iter(loaded.profiles), None), is_trusted=True) is None


def test_a_changed_agent_makes_evidence_stale_and_stops_requests(lab):
    lab.write("own.sh", AGENT)
    file = campaign(lab)
    file.write_text(file.read_text().replace("sh agent.sh", "sh $HK_CAMPAIGN_DIR/own.sh"))
    lab.run(file)
    server = serve(file)
    assert {each["stale"] for each in ask(server, "find_lessons")["lessons"]} == {False}
    lab.write("own.sh", "exit 0\n")
    assert "has changed" in ask(server, "request_trial")
    server = serve(file)
    assert {each["stale"] for found in ask(server, "find_lessons").values() for each in found} == {True}
    assert "stale" in ask(server, "read_envelope")["summary"]
    other = serve(lab.write("other.yaml", file.read_text()))
    assert ask(other, "find_lessons") == {"lessons": [], "reflexes": []}


def test_changed_checks_make_evidence_stale_before_the_next_run(lab):
    lab.run(campaign(lab))
    server = serve(campaign(lab, task={"checks": ["test -s answer"]}))
    assert {each["stale"] for found in ask(server, "find_lessons").values() for each in found} == {True}
    assert "stale" in ask(server, "read_envelope")["summary"]


@pytest.mark.slow
def test_checks_that_accept_anything_give_no_verdict(lab):
    task = {"checks": [f"echo {CANARY}"], "noop_passes": False}
    result = ask(serve(campaign(lab, task=task)), "request_trial", outcome)
    assert not result["sound"] and "trial" not in result and "their own test" in result["summary"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limits", "words"), [({"duration": "1ms"}, "limits.duration"), ({"cost": 1e-9}, "limits.cost")]
)
def test_time_and_money_are_shared_too(lab, limits, words):
    server = serve(campaign(lab, limits=limits, prices={"*": {"input": 1, "output": 1}}))
    assert not ask(server, "request_trial", outcome, profile="throttled", levels={"0.times": 1})["sound"]
    assert words in ask(server, "request_trial")


def test_the_token_is_for_its_owner_alone(tmp_path):
    file = tmp_path / "token"
    assert token_in(file) == token_in(file) != token_in(tmp_path / "other")
    assert file.stat().st_mode & 0o777 == 0o600
    file.write_text("\n")
    with pytest.raises(UsageError, match="holds no token"):
        token_in(file)
    file.chmod(0o640)
    with pytest.raises(UsageError, match="others have access"):
        token_in(file)


def test_without_the_sdk_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    error = CliRunner().invoke(command, ["campaign.yaml"]).exception
    assert error.exit_code == 2 and "pip install 'hardknock-chaos[bridge]'" in error.fix


def test_a_request_is_refused_once_the_snapshot_is_pruned(lab):
    ground = FrozenCampaign.of(load_campaign(campaign(lab)))
    (ground.snapshot.store / "taken" / ground.snapshot.tree).unlink()
    answer = ask(server_for(ground, RequestQueue(ground)), "request_trial", how=outcome)
    assert answer["state"] == "refused" and "start the bridge again" in answer["summary"]


@pytest.mark.slow
def test_a_trial_of_a_task_set_draws_its_task_and_tells_no_answer(lab):
    lab.write("rows.csv", f"n,answer\n1,{CANARY}\n")
    task_set = {"file": "rows.csv", "prompt": "{n}", "checks": [{"contains": "{answer}"}]}
    server = serve(lab.campaign({"agent": {"command": "echo $HK_PROMPT"}, "task_set": task_set}))
    assert "draws its own task" in ask(server, "request_trial", task="1")
    answer = ask(server, "request_trial", outcome)
    assert answer["trial"]["verdict"] == "fail" and CANARY not in str(answer)
