import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import trio

from hardknock_chaos.dojo.snapshots.snapshot import find_snapshot
from hardknock_chaos.evidence.pruning import PrunableRun, expired, prune
from hardknock_chaos.evidence.store import open_evidence
from tests.reports.samples import result
from tests.studies.regression.parts import campaign


def test_a_run_must_be_past_both_limits_within_its_campaign():
    ages = [("a", 1), ("a", 2), ("a", 9), ("b", 9)]
    entries = [
        PrunableRun(f"{name}{age}", name, datetime.now(UTC) - timedelta(age), None) for name, age in ages
    ]
    for older_than, keep, gone in [(5e5, None, ["a9", "b9"]), (None, 1, ["a2", "a9"]), (5e5, 1, ["a9"])]:
        assert [each.run for each in expired(entries, older_than, keep)] == gone


async def test_replays_do_not_push_out_the_run_that_they_replay(tmp_path):
    async with open_evidence(tmp_path) as evidence:
        for run, kind in (("r-1", "run"), ("r-2", "replay"), ("r-3", "replay")):
            await evidence.save_run(result(run=run, kind=kind, reflexes=[]), Path("campaign.yaml"))
    assert (await prune(tmp_path, None, 1, dry_run=True)).removed == ["r-2"]


def test_cited_trials_stay_and_the_run_can_still_be_compared(lab):
    run = lab.run(campaign())
    assert lab.json("prune", "--keep", 0, "--dry-run")["trials_removed"] == 1
    assert lab.json("prune", "--keep", 0)["thinned"] == [run["run"]]
    after = lab.json("show", "last")
    assert [trial["purpose"] for trial in after["trials"]] == ["probe", "probe"]
    assert all(lab.history(trial["id"]) for trial in after["trials"])
    assert "pruned" in after["caveats"][-1]["text"]
    assert len(lab.json("compare", run["run"], "last")["conditions"]) == 3


def test_space_is_given_back_but_no_snapshot_that_another_folder_needs(lab, monkeypatch):
    noisy = {"workspace": "work", "controls": 1, "task": {}, "agent": {"command": "cat noise"}}
    lab.write("work/noise", os.urandom(200_000).hex())
    for home in ("one", "two"):
        monkeypatch.setenv("HARDKNOCK_CHAOS_HOME", str(lab.folder / home))
        tree = lab.run(noisy)["pins"]["tree"]
    database = lab.folder / "two/evidence.db"
    size = database.stat().st_size
    lab.json("prune", "--keep", 0)
    assert database.stat().st_size < size
    monkeypatch.setenv("HARDKNOCK_CHAOS_HOME", str(lab.folder / "one"))
    store = trio.run(find_snapshot, tree).store
    assert len(list(store.glob("objects/??/*"))) == 2
    assert lab.json("prune", "--older-than", "0s")["bytes_freed"] > 200_000
    assert trio.run(find_snapshot, tree) is None and not list(store.glob("objects/??/*"))


def test_a_running_run_is_left_alone():
    async def pruned_meanwhile():
        async with open_evidence() as evidence:
            await evidence.save_run(result(status="running", reflexes=[]), Path("c.yaml"))
            return await prune(evidence.home, None, 0, dry_run=False), await evidence.runs()

    pruned, runs = trio.run(pruned_meanwhile)
    assert (pruned.removed, pruned.is_busy, len(runs)) == ([], True, 1)
