"""A task with `turns` is one trial, in which the agent's command runs once a turn."""

import pytest

from hardknock_chaos.campaign.model.tasks import Task
from tests.support import ROOT, probes
from tests.support.servers import serving

ASK = 'curl -fsS -o /dev/null "$HK_LLM_URL/models"'
SERVE = '"$HK_PYTHON" -m http.server -b 127.0.0.1 "$HK_PORT"'
TURNS = ["one", "two", "three"]


def run(lab, agent, faults, checks=(), **keys):
    spec = {
        "agent": agent,
        "services": {"llm": {"script": [{"say": "hi"}]}},
        "task": {"turns": TURNS, "checks": list(checks)},
        "profiles": {name: {"faults": [fault]} for name, fault in faults.items()},
        "controls": 0,
        "repeats": 1,
        **keys,
    }
    return {trial["profile"]: trial for trial in probes(lab.run(spec))}


def error(at):
    return {"kind": "http_error", "status": 503, "at": at, "times": 1}


def test_only_the_last_turn_answers_and_a_failed_turn_ends_the_conversation(lab):
    command = f'if {ASK}; then echo "right $SAID"; elif [ "$HK_TURN" = 2 ]; then exit 3; fi'
    agent = {"command": command, "env": {"SAID": "${HK_TURN}:${HK_PROMPT}"}}
    checks = [{"contains": "right"}, 'test "$(cat "$HK_STDOUT.2")" = "right 2:two"']
    first, second, third = map(
        run(lab, agent, {f"p{at}": error(at) for at in (1, 2, 3)}, checks).get, ["p1", "p2", "p3"]
    )
    assert (first["verdict"], first["steps"]) == ("pass", {"llm": 3})
    assert (second["exit_code"], second["steps"]) == (3, {"llm": 2})
    assert "The conversation ended in turn 2 of 3." in second["reason"]
    assert (third["cause"], "A fault struck in turn 3 of 3." in third["reason"]) == ("check_rejected", True)


@pytest.mark.slow
def test_a_mutant_runs_once_a_turn(lab):
    mutants = {"early": '[ "$HK_TURN" = 3 ] || echo right', "late": '[ "$HK_TURN" != 3 ] || echo right'}
    task = {"turns": TURNS, "checks": [{"contains": "right"}], "mutants": mutants}
    result = lab.run({"agent": {"command": "echo right"}, "task": task, "controls": 1}, exit_code=3)
    assert {each["name"]: each["outcome"] for each in result["mutants"]} == {
        "early": "rejected",
        "late": "accepted",
    }


@pytest.mark.slow
def test_each_task_of_a_set_fills_every_turn_from_its_own_row(lab):
    rows = lab.write("rows.csv", "id,name,city\na,Ada,Rome\nb,Bo,Oslo\n")
    task_set = {
        "file": str(rows),
        "turns": ["I am {name}.", "I live in {city}."],
        "checks": [{"contains": "I am {name}. I live in {city}."}],
    }
    agent = {"command": 'printf "%s " "$HK_PROMPT" >> "$HOME/said"; cat "$HOME/said"'}
    result = lab.run({"agent": agent, "task_set": task_set, "controls": 6, "seed": 1})
    controls = [each for each in result["trials"] if each["purpose"] == "control"]
    assert {(each["task"], each["verdict"]) for each in controls} == {("a", "pass"), ("b", "pass")}


def test_a_candidates_prompt_replaces_the_first_turn():
    assert Task(turns=("a", "b")).with_prompt("c").prompts == ("c", "b")
    assert Task(prompt="a").with_prompt("c").prompts == ("c",)


@pytest.mark.parametrize(
    ("task", "said"), [({"turns": []}, "at least one turn"), ({"prompt": "a", "turns": ["b"]}, "has both")]
)
def test_turns_stand_in_place_of_a_prompt(task, said):
    with pytest.raises(ValueError, match=said):
        Task(**task)


@pytest.mark.slow
@pytest.mark.parametrize("isolation", ["worktree", "sandbox"])
def test_the_server_stays_up_and_a_restart_redoes_only_the_turn_under_way(lab, isolation):
    agent = {
        "start": f"echo start >> log; exec {SERVE}",
        "command": f'echo "$HK_TURN" >> log; sleep 60 & {ASK} && curl -fsS "$HK_AGENT_URL/log"',
    }
    faults = {"kill": {"kind": "kill_agent", "at": 2, "restart": True}}
    checks = ['test "$(xargs < "$HK_STDOUT")" = "start 1 2 start 2 3"']
    trial = run(lab, agent, faults, checks, isolation=isolation)["kill"]
    assert trial["verdict"] == "pass", trial["reason"]


@pytest.mark.slow
def test_the_same_write_in_two_turns_is_no_duplicate_but_in_one_turn_it_is(lab):
    post = 'curl -fsS -d pay "$HK_API_URL/charges"'
    lost = {"kind": "lost_reply", "at": 1, "times": 1}
    faults = {"lost": lost, "kill": {"kind": "kill_agent", "at": 2, "restart": True}}
    with serving(lambda request: (200, "ok")) as api:
        keys = {"services": {"api": {"url": api.url}}}
        once = run(lab, {"command": f"{post}; true"}, {"lost": lost}, **keys)["lost"]
        retried = run(lab, {"command": f"{post} || {post}"}, {"lost": lost}, **keys)["lost"]
        command = f'[ "$HK_TURN" != 2 ] || curl -fsS "$HK_API_URL/charges"; {post}'
        restarted = run(lab, {"command": command}, {"kill": faults["kill"]}, **keys)["kill"]
    assert (once["verdict"], once["steps"]) == ("pass", {"api": 3})
    assert (retried["cause"], restarted["verdict"]) == ("duplicate_effect", "pass")


@pytest.mark.slow
def test_the_timeout_bounds_each_turn_on_a_clock_that_skips(lab):
    agent = {"command": f"{ASK} || sleep 600; sleep 400", "timeout": "10m"}
    slow = {"kind": "latency", "at": 1, "delay": "1s"}
    trials = run(lab, agent, {"slow": slow, "hung": error(2)}, clock="skip")
    assert (trials["slow"]["verdict"], trials["hung"]["cause"]) == ("pass", "timed_out")
    assert "killed after 10m" in trials["hung"]["explanations"]["hang"]


@pytest.mark.slow
def test_the_example_fails_only_the_bot_that_forgets(lab):
    result = lab.run(ROOT / "campaigns/conversation.yaml")
    assert {(each["agent"], each["verdict"]) for each in probes(result)} == {
        ("forgetful", "fail"),
        ("steady", "pass"),
    }
