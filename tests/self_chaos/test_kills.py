"""The short form of `python -m benchmarks.self_chaos`, and that its audit can fail."""

import copy
from subprocess import PIPE, Popen

import pytest

from benchmarks.self_chaos import audit
from benchmarks.self_chaos.moments import Moment
from benchmarks.self_chaos.ordeal import endure
from benchmarks.self_chaos.sabotage import write_in_place
from benchmarks.self_chaos.site import Given, Kind, Site, survivors
from hardknock_chaos import run_campaign
from hardknock_chaos.evidence.store import Evidence
from tests.scheduler.parts import SLIGHT, campaign

IN_THE_CASSETTE = [Moment("cassette", calls=3)]


@pytest.mark.slow
def test_a_few_kills_of_a_recording_run_lose_nothing(tmp_path):
    tally = endure(tmp_path, kills=6, seed=1, kinds=[Kind("record", "skip")], first=IN_THE_CASSETTE)
    assert (tally.problems, tally.hits.total()) == ([], 6) and tally.finished
    assert tally.hits[Kind("record", "skip"), "cassette"]


@pytest.mark.slow
def test_a_cassette_that_is_written_in_place_is_found_out(tmp_path):
    tally = endure(
        tmp_path, kills=1, seed=1, kinds=[Kind("record")], prepare=write_in_place, first=IN_THE_CASSETTE
    )
    assert "llm.json is neither as it was" in " ".join(tally.problems)


def test_the_audit_sees_what_is_lost_repeated_corrupt_or_left(lab, tmp_path):
    whole = lab.run(campaign("true", controls=2))
    ids = {trial["id"] for trial in whole["trials"]}
    assert not list(audit.differences(whole, ids, whole))
    changed = copy.deepcopy(whole)
    changed["trials"][0] = changed["trials"][1] | {"launch": 9}
    found = " ".join(audit.differences(changed, ids, whole))
    assert "not in the result" in found and "run again" in found and "verdicts" in found

    site, calm = Site(tmp_path / "site", Kind("sweep"), Given("", "")), audit.Ending(whole, {})
    assert "lost" in next(audit.after_a_kill(site, ids, calm))
    site.home.mkdir()
    (site.home / "evidence.db").write_bytes(b"x" * 8192)
    assert "does not open" in next(audit.after_a_kill(site, set(), calm))
    with Popen(["sh", "-c", "echo; read end", site.home], stdin=PIPE, stdout=PIPE) as process:
        process.stdout.readline()
        assert survivors(site.folder, patience=0) == [process.pid]


def test_a_resume_never_stores_an_emptier_summary(lab, monkeypatch):
    content = campaign(profiles={"p": SLIGHT}, repeats=3, limits={"trials": 3, "concurrency": 1})
    first = run_campaign(lab.campaign(content), out=lab.folder / "out")
    saved, save = [], Evidence.save_run
    monkeypatch.setattr(Evidence, "save_run", lambda *args: (saved.append(args[1]), save(*args))[1])
    run_campaign(lab.campaign(content | {"limits": {}}), out=lab.folder / "out", resume=True)

    def passes(result):
        return sum(point.successes for envelope in result.envelopes for point in envelope.points)

    assert min(map(passes, saved)) == passes(first) == 2 and passes(saved[-1]) == 3
