"""The commands around a run, on a task set."""

import json

import pytest
import yaml

from hardknock_chaos import run_campaign
from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.errors import CampaignError
from tests.support import probes

pytestmark = pytest.mark.slow

SHOUT = 'test "${HK_PROMPT#w}" -lt "$SOLVES" && echo "$HK_PROMPT" | tr w W'
SERVER = """
    import http.server, os
    class Shout(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(self.path.upper().encode())
    http.server.HTTPServer(("127.0.0.1", int(os.environ["HK_PORT"])), Shout).serve_forever()
"""


def write_rows(lab, numbers, **answers):
    rows = ({"word": f"w{each}", "answer": answers.get(f"w{each}", f"W{each}")} for each in numbers)
    lab.write("rows.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows))


def write_campaign(lab, solves=99, **keys):
    task_set = {"file": "rows.jsonl", "prompt": "{word}", "checks": [{"contains": "{answer}"}]}
    agent = {"command": SHOUT, "env": {"SOLVES": str(solves)}}
    return lab.campaign({"seed": 1, "controls": 1, "agent": agent, "task_set": task_set, **keys})


def write_caller(lab, service, **keys):
    lab.write("server.py", SERVER)
    return write_campaign(
        lab,
        agent={"command": 'curl -fsS --retry 1 "$HK_API_URL/$HK_PROMPT"'},
        services={"api": {"start": '"$HK_PYTHON" "$HK_CAMPAIGN_DIR/server.py"', **service}},
        profiles={"down": {"faults": [{"kind": "latency", "service": "api", "delay": "1ms"}]}},
        **keys,
    )


def texts(result, code):
    return " ".join(each["text"] for each in result["caveats"] if each["code"] == code)


def test_a_gate_follows_its_tasks_through_added_edited_and_broken_rows(lab):
    write_rows(lab, range(1, 6))
    campaign = write_campaign(lab, solves=4)
    (held,) = lab.json("baseline", campaign, "--file", "b.json", "--trials", 12)["held"]
    assert (held["task"], held["tasks"]["tried"], held["tasks"]["set_aside"]) == ("*", 5, 2)
    gate = ("run", campaign, "--baseline", "b.json", "--seed", 1)

    write_rows(lab, [9, *range(1, 6)])  # Every row has another number now.
    assert "grown by 1 task" in texts(lab.json(*gate), "not_in_baseline")

    write_rows(lab, range(1, 6), w2="Other")
    assert lab.json(*gate, exit_code=3)["gate"]["changed_tasks"] == ["2"]

    write_rows(lab, range(1, 6))
    write_campaign(lab, solves=2)
    worse = lab.json(*gate, exit_code=1)
    (rate,) = worse["gate"]["conditions"]
    assert ([each["task"] for each in rate["broken_tasks"]], rate["tasks"]["set_aside"]) == (["2", "3"], 0)
    assert "failed 2 tasks that the baseline saw pass" in texts(worse, "tasks_now_fail")


def test_replay_finds_its_row_and_compare_notices_an_edit(lab):
    write_rows(lab, [1, 2])
    campaign = write_campaign(lab)
    first = lab.run(campaign, "--task", 2)
    trial = next(each["id"] for each in first["trials"] if not each["mutant"])
    write_rows(lab, [3, 1, 2])
    again = lab.json("replay", trial)
    assert (again["task"], "task_row" in again["changed_pins"]) == ("3", False)
    write_rows(lab, [1, 2], w2="Other")
    assert "The row of the task 2 has been edited" in lab.cli("replay", trial).stderr
    write_rows(lab, [3, 2])
    compared = lab.json("compare", first["run"], lab.run(campaign, "--task", 2)["run"])
    assert "the task set's rows" in compared["conditions"][0]["why_untested"]
    write_rows(lab, [1])
    assert "no longer has the task '2'" in lab.cli("replay", trial).stderr


def test_doctor_tries_one_task_and_plan_counts_the_controls(lab):
    write_rows(lab, range(1, 1001))
    campaign = write_campaign(
        lab, solves=2, profiles={"kill": {"faults": [{"kind": "kill_agent", "after": "1s"}]}}
    )
    assert lab.cli("doctor", campaign).returncode == 0
    assert lab.cli("doctor", campaign, "--task", 2).returncode == 3
    plan = lab.json("plan", campaign)
    trials = {row["what"]: row["trials"] for row in plan["rows"]}
    assert (plan["tasks_in_set"], trials["tasks' controls"]) == (1000, trials["kill"])


def test_a_resumed_run_repeats_no_control_and_refuses_other_rows(lab):
    write_rows(lab, range(1, 50))
    campaign = write_caller(lab, {}, repeats=2, limits={"trials": 2, "concurrency": 1})
    lab.run(campaign, exit_code=3)
    write_caller(lab, {}, repeats=2)
    write_rows(lab, range(1, 51))
    assert "the task set's rows" in lab.cli("run", campaign, "--resume").stderr
    write_rows(lab, range(1, 50))
    result = lab.run(campaign, "--resume")
    controls = [each["task"] for each in result["trials"] if each["purpose"] == "control"]
    assert (len(controls), len(probes(result))) == (len(set(controls)), 2)


def test_a_strict_replay_draws_only_the_tasks_that_are_recorded(lab):
    write_rows(lab, range(1, 50))
    first = lab.run(write_caller(lab, {"replay": "all", "cassette": "c.json"}, repeats=2))
    recorded = set(json.loads((lab.folder / "c.json").read_text())["recordings"]["agent"])
    assert recorded == {each["task"] for each in first["trials"]}
    campaign = write_caller(lab, {"replay": "strict", "cassette": "c.json"}, repeats=2, seed=2)
    result = lab.run(campaign)
    assert {each["task"] for each in result["trials"]} <= recorded
    assert f"Only {len(recorded)} of the set's 49 tasks" in texts(result, "set_partly_recorded")


def test_like_control_is_refused(lab):
    write_rows(lab, [1, 2])
    task_set = {"file": "rows.jsonl", "prompt": "{word}", "checks": [{"like_control": True}]}
    with pytest.raises(CampaignError, match="a task set has many"):
        load_campaign(write_campaign(lab, task_set=task_set))


def test_a_candidate_on_a_replayed_set_meets_only_tasks_that_were_recorded(lab):
    write_rows(lab, [1, 2, 3], w3="Other")
    campaign = write_caller(lab, {"replay": "all"}, controls=4, candidates={"same": {"env": {"A": "b"}}})
    lab.campaign(yaml.safe_load(campaign.read_text()) | {"profiles": {}, "limits": {"trials": 12}})
    result = run_campaign(campaign, out=lab.folder / "out")
    pairs = [each for each in result.trials if each.purpose == "pair"]
    assert {(each.task, each.verdict != "error") for each in pairs} == {("1", True), ("2", True)}, (
        result.caveats
    )
