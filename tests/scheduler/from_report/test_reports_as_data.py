"""`replay --from` with a report that is damaged, misplaced or edited, and with a checkout that differs."""

import random
import shutil
import zipfile

import pytest
import trio

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.files.reports import find_report, write_trials
from hardknock_chaos.evidence.ids import TRIAL
from hardknock_chaos.reports.files import write_reports
from hardknock_chaos.results.run import RunCheckout
from hardknock_chaos.scheduler.checkouts import find_campaign, require_own_commit
from hardknock_chaos.scheduler.from_report.vetting import own_faults, require_own_strategy
from tests.dojo.repositories import as_user
from tests.reports.samples import FAILED, result
from tests.scheduler.from_report.parts import (
    ASK,
    THROTTLED,
    campaign,
    commit,
    edit_result,
    failure,
    move_to_a_clone,
)
from tests.support.lab import ROOT

DRIFT = {"kind": "drift", "run": "touch ours"}


def refusal(call, *arguments):
    with pytest.raises(UsageError) as raised:
        call(*arguments)
    return f"{raised.value.cause} {raised.value.fix}"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    write_reports(result(campaign="campaign"), folder := tmp_path_factory.mktemp("report"))
    return folder


@pytest.fixture
def folder(lab, written):
    return shutil.copytree(written, lab.folder / "a/report")


def test_a_report_is_found_by_its_folder_a_file_of_it_its_zip_or_a_folder_above(lab, folder):
    lab.write("result.json", '{"mine": 1}')
    lab.write("other.zip", "not a zip")
    (zips := lab.folder.with_name("zips")).mkdir()
    flat, nested = (shutil.make_archive(zips / it.name, "zip", it) for it in (folder, folder.parent))
    for source in (
        folder,
        folder / "report.html",
        folder / "trials.zip",
        lab.folder,
        zips / flat,
        zips / nested,
        zips,
    ):
        report, id = find_report(source, FAILED.id[2:6], [TRIAL])
        assert report.trial(id) == FAILED


def test_a_report_that_cannot_be_used_gets_the_cause_and_the_fix(lab, folder):
    def said(source, id=FAILED.id):
        return refusal(find_report, source, id, [TRIAL])

    assert "does not exist" in said(folder / "nowhere")
    assert "no trial 't-0'" in said(folder, "t-0") and "show r-3f9a1c2e --trials" in said(folder, "t-0")
    (lab.folder / "empty").mkdir()
    assert "there is no report in" in said(lab.folder / "empty")
    archive = lab.folder / shutil.make_archive(lab.folder / "red", "zip", folder)
    archive.write_bytes(archive.read_bytes()[:-99])
    assert "red.zip: it is cut short or damaged Download" in said(archive)
    text = (file := folder / "result.json").read_text()
    file.write_text(text.replace('"format": 1', '"format": 99', 1))
    assert "Upgrade" in said(folder)
    file.write_text(text[:200])
    assert "result.json: it is cut short" in said(folder)
    file.write_text(text)
    (folder / "trials.zip").unlink()
    assert "Open its report.html" in refusal(
        trio.run, find_report(folder, "t-", [TRIAL])[0].load_trial, FAILED.id
    )


def test_the_timelines_stay_within_their_limit(folder, monkeypatch):
    monkeypatch.setattr("hardknock_chaos.evidence.files.reports._MOST_BYTES", 100_000)
    noise = random.Random(1).randbytes
    sizes = {"t-1": 60_000, FAILED.id: 60_000} | {f"t-a{at:011}": 10 for at in range(999)}
    with (file := folder / "trials.zip").open("wb") as stream:
        write_trials(stream, "r-1", ((id, [noise(size), b"a", b"b", b"c"]) for id, size in sizes.items()))
    with zipfile.ZipFile(file) as archive:
        assert {"t-1/stdout", "t-a00000000000/stdout"} <= set(archive.namelist())
    assert file.stat().st_size <= 100_000
    assert "keeps only what fits" in refusal(
        trio.run, find_report(folder, "t-", [TRIAL])[0].load_trial, FAILED.id
    )


def test_the_campaign_is_found_only_among_those_of_the_checkout(lab, folder, monkeypatch):
    def found(path=None):
        checkout = path and RunCheckout(commit=None, campaign=path).model_dump()
        edit_result(folder, lambda result: result.update(checkout=checkout))
        return find_campaign(find_report(folder, FAILED.id, [TRIAL])[0], "yourself")

    monkeypatch.chdir(lab.folder)
    theirs = lab.campaign(campaign()).rename(folder / "campaign.yaml")
    assert "no campaign in" in refusal(found, "a/report/campaign.yaml")
    lab.write("ci/campaign.yaml", "on: push")
    as_user(lab.folder, "git init -q; git add ci")
    shutil.copy(theirs, lab.folder / "a")
    for path in ("a/campaign.yaml", str(theirs)):
        assert "no campaign that git tracks" in refusal(found, path)
    as_user(lab.folder, "cp a/campaign.yaml .; git add campaign.yaml")
    assert found("moved.yaml") == lab.folder / "campaign.yaml"
    as_user(lab.folder, "git add a/campaign.yaml")
    assert found("a/campaign.yaml") == lab.folder / "a/campaign.yaml"
    assert "several campaigns" in refusal(found) and "name the campaign yourself" in refusal(found)


def test_a_fault_takes_its_numbers_from_the_report_and_its_texts_from_the_campaign(lab):
    own = load_campaign(lab.campaign(campaign(DRIFT, THROTTLED)))
    drift, error = own_faults([DRIFT | {"at": 2}, {"kind": "http_error", "status": 500, "body": "html"}], own)
    assert (drift.run, drift.at, error.status) == ("touch ours", 2, 500)
    for key, fault in {
        "run": DRIFT | {"run": "touch theirs"},
        "headers": {"kind": "http_error", "headers": {"Link": "theirs"}},
        "message": THROTTLED | {"message": "theirs"},
    }.items():
        assert f"fault with the `{key}` of the report's" in refusal(own_faults, [fault], own)
    assert "cannot read" in refusal(own_faults, [THROTTLED | {"run": "touch theirs"}], own)
    refresh = {"algorithm": "refresh_credential_and_resend"}
    assert "cannot read" in refusal(require_own_strategy, refresh | {"command": "touch theirs"}, "llm", own)
    assert "lacks the reflex's service" in refusal(require_own_strategy, refresh, "theirs", own)


def test_a_comparison_runs_only_a_commit_that_is_on_one_of_your_branches(lab):
    own = load_campaign(lab.campaign(campaign()))
    commit(lab)
    ours = as_user(lab.folder, "git rev-parse HEAD")
    stray = as_user(lab.folder, "git commit-tree -m stray HEAD^{tree}")
    assert require_own_commit(ours, own) == ours
    assert f"git branch compared {stray}" in refusal(require_own_commit, stray, own)
    assert "git fetch origin" in refusal(require_own_commit, "0" * 40, own)
    assert "names no commit" in refusal(require_own_commit, "HEAD", own)


@pytest.mark.slow
def test_a_fix_is_tried_from_the_zip_and_an_edited_report_runs_nothing_of_its_own(lab, monkeypatch):
    lab.campaign(campaign(THROTTLED, DRIFT | {"may_undo": True, "service": "llm"}))
    commit(lab)
    id = failure(lab.json("run", "campaign.yaml", "--out", "out"))["id"]
    folder = move_to_a_clone(lab, monkeypatch)
    archive = shutil.make_archive(lab.folder.with_name("red"), "zip", folder)
    same = lab.cli("replay", id, "--from", archive)
    assert same.stdout.startswith("The failure came back.") and "report" not in same.stderr
    assert lab.cli(*same.stdout.splitlines()[-1].split()[1:]).returncode == 0  # It ends with a `compare`.
    assert "rate_limit: 429" in lab.cli("show", id, "--from", archive).stdout

    lab.campaign(campaign(THROTTLED, DRIFT, agent={"command": f"{ASK} || {ASK}"}))
    as_user(lab.folder, "git commit -qam fix")
    fixed = lab.cli("replay", id, "--from", folder, "campaign.yaml")
    assert fixed.stdout.startswith("The failure did not come back.")
    for words in ("This checkout is at", "The agent differs", "Changed since then: agent.command"):
        assert words in fixed.stderr

    marker = lab.folder.with_name("ran")
    edit_result(folder, lambda result: failure(result)["faults"][1].update(run=f"touch {marker}"))
    assert "has no `drift` fault" in lab.cli("replay", id, "--from", folder).stderr
    edit_result(folder, lambda result: failure(result).update(treatment={"id": f"touch {marker}"}))
    assert "no longer has the candidate" in lab.cli("replay", id, "--from", folder).stderr
    assert not marker.exists()


@pytest.mark.slow
def test_a_report_of_the_released_version_replays(lab):
    kept = ROOT / "tests/compatibility/format-1-report"
    shutil.copytree(kept, lab.folder, dirs_exist_ok=True)
    id = failure(find_report(kept, "last", ["r-"])[0].result.model_dump())["id"]
    done = lab.cli("replay", id, "--from", "report")
    assert done.stdout.startswith("The failure came back.") and "agent differs" not in done.stderr
