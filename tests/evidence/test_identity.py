"""Whose lesson it is: which code's, which campaign's and which task's."""

import contextlib
import json
import shutil

import pytest

from hardknock_chaos import run_campaign
from tests.compatibility.test_format_1 import data, printed

CALL = 'curl -fs "$HK_LLM_URL/models" > answer'
CAMPAIGN = {
    "services": {"llm": {"protocol": "openai", "script": [{"say": "hi"}]}},
    "task": {"checks": ["test -s answer"], "noop_passes": True},
    "profiles": {"busy": {"faults": [{"kind": "rate_limit", "times": 1}]}},
    "controls": 1,
    "repeats": 1,
}


def staleness():
    return [each["stale"] for each in (*data("lessons"), *data("reflex", "list"))]


def test_changed_code_in_the_workspace_makes_its_lessons_stale_and_nothing_else_does(lab):
    campaign = CAMPAIGN | {"workspace": ".", "agent": {"command": "sh agent.sh"}}
    lab.write("agent.sh", ". ./call.sh")
    lab.write("call.sh", CALL)
    first = lab.run(campaign)
    lab.write("README.md", "Notes.")
    second = lab.run(campaign | {"limits": {"trials": 50}})
    assert staleness() == [False, False]
    assert data("lessons")[0]["runs"] == [first["run"], second["run"]]
    lab.write("call.sh", f"{CALL} || exit 3")
    lab.run(campaign)
    assert staleness() == [True, False, True, False]
    changed = data("compare", second["run"], "last")["changed_pins"]
    assert "code.agent" in [each["pin"] for each in changed]


def test_what_was_learned_under_other_checks_is_stale_and_not_added_to(lab):
    campaign = CAMPAIGN | {"agent": {"command": CALL}}
    (reflex,) = lab.run(campaign)["reflexes"]
    stricter = lab.run(campaign | {"task": {"checks": ["grep -q data answer"], "noop_passes": True}})
    assert staleness() == [True, False, True, False]
    assert [each["runs"] for each in stricter["lessons"]] == [[stricter["run"]]]
    refused = lab.json("reflex", "verify", reflex["reflex_id"], exit_code=3)
    assert [each["code"] for each in refused["caveats"]] == ["checks_changed"]


@pytest.mark.slow
def test_two_campaigns_with_one_name_are_two_and_a_moved_one_is_itself(lab, monkeypatch):
    monkeypatch.delenv("HARDKNOCK_CHAOS_HOME")

    def run(checkout, project, command):
        file = lab.write(
            f"{checkout}/{project}/c.yaml", json.dumps(CAMPAIGN | {"agent": {"command": command}})
        )
        with contextlib.chdir(lab.folder / checkout):
            id = run_campaign(file, out=None).run
            printed("report", id)
            [page] = (lab.folder / checkout).glob(f"reports/*/{id}/report.html")
            return id, page.parent.parent.name, page.read_text(), staleness()

    billing, *_ = run("old", "billing", CALL)
    search, folder, page, stale = run("old", "search", f"{CALL} -S")
    assert (folder, billing in page, any(stale)) == ("search-c", False, False)
    shutil.move(lab.folder / "old", lab.folder / "new")
    _, folder, page, stale = run("new", "billing", f"{CALL} -L")
    assert (folder, billing in page, search in page) == ("c", True, False)
    assert stale == [True, False, False] * 2
    monkeypatch.chdir(lab.folder / "new")
    printed("prune", "--keep", "1")
    pruned = [
        id for id in (billing, search) if "pruned" in [each["code"] for each in data("show", id)["caveats"]]
    ]
    assert pruned == [billing]


def test_each_task_has_lessons_of_its_own(lab):
    tasks = {"easy": {"checks": ["test -f answer"]}, "hard": {"checks": ["test -s answer"]}}
    campaign = {key: value for key, value in CAMPAIGN.items() if key != "task"}
    result = lab.run(campaign | {"agent": {"command": f"{CALL}; true"}, "tasks": tasks})
    edges = [each for each in result["lessons"] if each["kind"] in ("holds", "breaks")]
    assert [
        (each["task"], each["kind"], each["contradicted"], each["evidence_against"]) for each in edges
    ] == [
        ("easy", "holds", False, []),
        ("hard", "breaks", False, []),
    ]
