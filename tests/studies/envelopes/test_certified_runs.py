"""Searching, combining and replaying with real agents."""

from pathlib import Path

import pytest
import yaml

from tests.support import ROOT, envelope, probes

FETCH = "curl -fsS -o /dev/null $HK_LLM_URL/models"
TWICE = f"{FETCH} || {FETCH}"


def campaign(command, profiles, **keys):
    return {
        "agent": {"command": f"({command}) && touch done"},
        "services": {"llm": {"script": [{"say": "hi"}]}},
        "task": {"checks": ["test -e done"], "degraded_after": "5m"},
        "profiles": profiles,
        "controls": 1,
        "repeats": 1,
        "seed": 1,
        **keys,
    }


def test_an_agent_that_fails_at_random_is_certified(lab):
    # It fails one time in 32 whatever the fault. The high confidence keeps this test from doing so.
    luck = "[ $(od -An -N1 -tu1 /dev/urandom) -ge 8 ]"
    profile = {"faults": [{"kind": "rate_limit", "times": {"search": [1, 2, 3]}}], "require": 1}
    settings = campaign(f"({TWICE}) && {luck}", {"p": profile}, controls=0, target=0.5, confidence=0.9999)
    result = lab.run(settings)
    found = envelope(result, "p")
    assert (found["certified"], found["holds_up_to"], found["breaks_at"]) == (True, 1, 2)
    assert result["requirements"][0]["outcome"] == "met"


def test_a_frontier_and_a_sweep_of_each_step(lab):
    profiles = {
        "edge": {"faults": [{"kind": "rate_limit", "at": {"sweep": [1, 2]}, "times": {"search": [1, 2]}}]},
        "steps": {"faults": [{"kind": "http_error", "times": 1, "at": {"sweep": "each"}}]},
    }
    command = f"({TWICE}) && {FETCH}?b && ({FETCH}?c || {FETCH}?c)"
    run = lab.run(campaign(command, profiles, target=0.5, confidence=0.9))["run"]
    said = " ".join(lab.cli("show", run).stdout.split())
    assert "frontier: the limit of times at each step step 1: holds up to 1; breaks at 2 (certified" in said
    assert "step 2: breaks at 1, the mildest level (certified: 50% success at 90% confidence)" in said
    assert "fragile at step 2 with 500s on 1 request; holds at steps 1, 3" in said
    plan = lab.json("plan", "campaign.yaml")
    assert (plan["estimate"]["run"], plan["rows"][2]["trials"]) == (run, 3)


@pytest.mark.slow
def test_the_example_finds_a_pair_whose_profile_runs(lab):
    example = ROOT / "campaigns/search.yaml"
    assert lab.json("plan", example)["estimate"] is None
    assert not (lab.folder / ".hardknock-chaos").exists()
    result = lab.run(example, "--out", "out")
    assert [each["faults"] for each in result["interactions"]] == [[1, 2]]
    page, found = ((lab.folder / "out" / name).read_text() for name in ("summary.md", "interactions.yaml"))
    assert found in page and f"hardknock-chaos replay {result['interactions'][0]['example']}" in page
    assert page.index("**Met:**") < page.index("What it can take")
    again = yaml.safe_load(example.read_text()) | yaml.safe_load(found) | {"controls": 0, "repeats": 1}
    assert [(each["verdict"], each["fired"]) for each in probes(lab.run(again))] == [("fail", [2, 1])]


@pytest.mark.slow
def test_a_replay_has_the_same_snapshot_and_draws_after_the_workspace_changed(lab):
    lab.write("work/note", "before")
    profile = {"faults": [{"kind": "http_error", "probability": 0.5}]}
    command = f"for i in $(seq 12); do {FETCH}?$i; echo $? >> codes; done; cat codes; false"
    [trial] = probes(lab.run(campaign(command, {"p": profile}, workspace="work", controls=0, seed=None)))
    lab.write("work/note", "after")
    again = lab.json("replay", trial["id"], "--keep")
    assert (again["replay_of"], again["verdict"]) == (trial["id"], trial["verdict"])
    kept = Path(again["worktree"])
    assert (kept / "note").read_text() == "before"
    assert (kept / "codes").read_bytes() == lab.stored(trial["id"]).artifacts.stdout
    said = lab.cli("replay", trial["id"])
    assert "The same verdict" in said.stdout and "Run it again: hardknock-chaos replay t-" in said.stdout
