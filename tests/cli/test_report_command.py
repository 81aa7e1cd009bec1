import contextlib
import json
import time

from click.testing import CliRunner

from hardknock_chaos.cli import report
from tests.reports.html.parts import details

NAMES = ["junit.xml", "report.html", "result.json", "summary.md", "trials.zip"]


def campaign(command, **keys):
    return {
        "name": "nightly",
        "agent": {"command": command},
        "task": {"checks": ["true"]},
        "controls": 1,
    } | keys


def rebuild(lab, *arguments):
    with contextlib.chdir(lab.folder):
        done = CliRunner().invoke(report.command, [*arguments, "--json"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def test_reports_are_rebuilt_from_the_evidence_alone(lab):
    first = lab.run(campaign("echo hello"))
    lab.run(lab.campaign(campaign("echo other")).rename(lab.folder / "other.yaml"))
    second = lab.run(campaign("echo hello"))
    lab.run(campaign("echo later"))
    (lab.folder / "campaign.yaml").unlink()
    printed = rebuild(lab, second["run"][:8], "--out", "again")
    assert sorted(printed["files"]) == [f"again/{name}" for name in NAMES]
    for name in NAMES:
        original = lab.folder / "reports/nightly" / second["run"] / name
        assert (lab.folder / "again" / name).read_bytes() == original.read_bytes()
    page = (lab.folder / "again/report.html").read_text()
    assert page.count(", exit 0)</th>") == 2
    assert f"{first['run']}, exit 0" in page


def test_a_killed_run_has_a_report_that_is_not_green(lab):
    seen, waiting = lab.folder.parent / "seen", lab.folder.parent / "waiting"
    command = f"if mkdir {seen}; then echo finished; else touch {waiting}; sleep 200; fi"
    process = lab.popen("run", lab.campaign(campaign(command, controls=2, limits={"concurrency": 1})))
    while not waiting.exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    process.kill()
    process.wait()
    assert rebuild(lab, "last", "--out", "out")["status"] == "interrupted"
    page = (lab.folder / "out/report.html").read_text()
    assert "No sound answer: the run has not finished" in page
    assert [each["texts"][0] for each in details(page).values()] == ["finished\n"]
    assert 'errors="1"' in (lab.folder / "out/junit.xml").read_text()
    assert json.loads((lab.folder / "out/result.json").read_text())["exit_code"] is None
