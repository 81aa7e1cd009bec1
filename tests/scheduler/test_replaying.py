"""A replay tells the truth of itself, and what cannot be replayed is refused for its true reason."""

import shutil
from dataclasses import replace

import pytest
import trio

from hardknock_chaos.dojo.snapshots.cache import store_path
from hardknock_chaos.dojo.snapshots.snapshot import take_snapshot
from hardknock_chaos.errors import UsageError
from hardknock_chaos.results import RunResult
from hardknock_chaos.results.trials import Treatment
from hardknock_chaos.scheduler.commands import replay
from hardknock_chaos.scheduler.options import RunOptions
from tests.dojo.repositories import make_repository
from tests.scheduler.parts import campaign
from tests.support.servers import serving


def test_a_patch_from_the_bridge_is_not_said_to_have_left_the_campaign(lab):
    result = RunResult.model_validate(lab.run(campaign("true")))
    patched = result.trials[0].model_copy(update={"treatment": Treatment(id="patch")})
    stored = replace(lab.stored(patched.id), trial=patched)
    for kind, cause in [
        ("experiment", "its trials cannot be replayed"),
        ("run", "no longer has the candidate"),
    ]:
        with pytest.raises(UsageError, match=cause):
            replay(stored, result.model_copy(update={"kind": kind}), RunOptions())


def test_a_replay_is_worded_by_what_ran_now_and_names_a_limit_that_stopped_it(lab):
    spec = {"agent": {"command": "echo 1 > a"}, "controls": 1}
    task = {"prompt": "the old words", "checks": ["test -e a"], "mutants": {"wrong": "echo 1 > b"}}
    mutant = next(trial["id"] for trial in lab.run({**spec, "task": task})["trials"] if trial["mutant"])
    lab.campaign({**spec, "task": {**task, "prompt": "the new words"}})
    shown = lab.cli("replay", mutant).stdout
    assert "\nMUTANT REJECTED" in shown and "the new words" in shown
    lab.campaign({**spec, "task": task, "limits": {"duration": "1ms"}})
    assert "limits.duration" in lab.json("replay", mutant, exit_code=3)["caveats"][0]["text"]


def test_a_replay_keeps_its_folder_when_an_equal_one_was_taken_since(lab):
    repo = make_repository(lab.folder / "repo", {"a/same": "", "b/same": ""})
    first = RunResult.model_validate(lab.run(campaign("echo x > new", workspace="repo/a")))
    trio.run(take_snapshot, repo / "b")
    again = replay(lab.stored(first.trials[0].id), first, RunOptions())
    assert b"+++ b/a/new" in lab.stored(again.trials[0].id).artifacts.patch


def test_a_snapshot_that_left_the_cache_is_taken_again_without_the_cassette(lab):
    lab.write("work/file", "")
    with serving(lambda request: (200, "ok")) as server:
        services = {"api": {"url": server.url, "replay": "all", "cassette": "work/tape.json"}}
        content = campaign(
            'curl -sf "$HK_API_URL" && test ! -e tape.json', workspace="work", services=services
        )
        first = RunResult.model_validate(lab.run(content))
    assert (lab.folder / "work/tape.json").exists()
    shutil.rmtree(store_path())
    again = replay(lab.stored(first.trials[0].id), first, RunOptions())
    assert again.pins["tree"] == first.pins["tree"] and again.trials[0].succeeded
