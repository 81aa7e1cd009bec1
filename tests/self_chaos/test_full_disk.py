"""A disk that is really full, under the evidence, the cache and the reports."""

import os

import pytest

from tests.scheduler.parts import campaign, verdicts
from tests.self_chaos.parts import announced, assert_refused, result_of, run, small_disk

pytestmark = pytest.mark.slow


@pytest.fixture
def disk(lab):
    with small_disk(lab) as disk:
        yield disk


def test_evidence_keeps_what_had_finished_and_invents_nothing(lab, disk):
    noisy = 'echo $HK_TRIAL_ID >> "$HK_CAMPAIGN_DIR/started"; head -c 100000 /dev/urandom'
    lab.campaign(campaign(noisy, controls=8, limits={"concurrency": 1}))
    there = {"prefix": disk.prefix, "env": {"HARDKNOCK_CHAOS_HOME": str(disk.path / "home")}}
    disk.fill(but=700_000)
    first = run(lab, **there)
    assert_refused(first, "the disk is full", "--resume")
    assert_refused(run(lab, "--resume", **there), "the disk is full", "Free some space")
    disk.fill()
    assert_refused(run(lab, "--resume", **there), "the disk is full", "Free some space")
    disk.free()
    result = result_of(run(lab, "--resume", **there))
    finished = {trial["id"] for trial in result["trials"] if trial["verdict"] == "pass"}
    assert len(finished) == 8 and set() < announced(first) < finished
    assert {trial["id"] for trial in result["trials"]} == set((lab.folder / "started").read_text().split())


def test_a_full_cache_is_not_blamed_on_the_workspace(lab, disk):
    lab.write("work/a.txt", "1")
    lab.campaign(campaign("true", workspace="work"))
    there = {"prefix": disk.prefix, "env": {"XDG_CACHE_HOME": str(disk.path)}}
    (lab.folder / "work/big").write_bytes(os.urandom(500_000))
    for room in (200_000, 0):
        disk.fill(but=room)
        assert_refused(run(lab, **there), "No space left on device", "XDG_CACHE_HOME")
    disk.free()
    assert verdicts(result_of(run(lab, **there))) == ["pass"]


def test_a_cache_that_fills_during_a_trial_is_not_blamed_on_the_agent(lab, disk):
    fill = 'head -c 9000000 /dev/zero > "$HK_CAMPAIGN_DIR/disk/ballast"; echo 42 > answer.txt'
    lab.campaign(campaign(fill, checks=["grep 42 answer.txt"]))
    there = {"prefix": disk.prefix, "env": {"XDG_CACHE_HOME": str(disk.path)}}
    result = result_of(run(lab, **there), exit_code=4)
    assert set(verdicts(result)) == {"error"} and "No space left on device" in result["caveats"][0]["text"]
    assert not list(disk.from_outside.glob("*/dojo/*"))


def test_reports_are_written_later_and_no_trial_runs_again(lab, disk):
    lab.campaign(campaign("true"))
    disk.fill()
    first = run(lab, "--out", "disk/out", prefix=disk.prefix)
    assert_refused(first, "No space left on device", "hardknock-chaos report r-")
    disk.free()
    result = result_of(run(lab, "--out", "disk/out", "--resume", prefix=disk.prefix))
    assert {trial["id"] for trial in result["trials"]} == announced(first)
    assert (disk.from_outside / "out/report.html").exists()
    assert result_of(run(lab, "--resume"))["run"] != result["run"]


def test_a_cache_that_was_full_only_while_the_agent_needed_it_is_not_blamed_on_it(lab, disk):
    lab.campaign(campaign('head -c 9000000 /dev/zero > "$TMPDIR/a"; code=$?; rm "$TMPDIR/a"; exit $code'))
    result = result_of(run(lab, prefix=disk.prefix, env={"XDG_CACHE_HOME": str(disk.path)}), exit_code=4)
    assert {(trial["verdict"], trial["cause"]) for trial in result["trials"]} == {("error", "disk_full")}
