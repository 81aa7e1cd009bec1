import io
import json
from pathlib import Path

import pytest
from rich.console import Console

from hardknock_chaos.dojo.snapshots.own_output import without_own_output
from hardknock_chaos.errors import HarnessError
from hardknock_chaos.history import (
    AskedForHelp,
    Billed,
    Changed,
    Checked,
    Exited,
    Fired,
    History,
    Printed,
    Replied,
    Requested,
)
from hardknock_chaos.reports.files import own_reports, report_folder, write_reports
from hardknock_chaos.reports.markdown import to_markdown
from hardknock_chaos.reports.model.summary import summarise
from hardknock_chaos.reports.terminal.layout import render
from hardknock_chaos.reports.terminal.progress import LiveProgress, open_progress
from hardknock_chaos.reports.terminal.summary import summary_blocks
from hardknock_chaos.reports.wording.requirements import interactions_yaml
from hardknock_chaos.reports.wording.timeline import timeline
from hardknock_chaos.results import Caveat, Interaction, RunResult
from tests.dojo.repositories import write
from tests.reports.samples import FAILED, SLOW, result

MARKUP = "[red]a[/] <b>*b*</b> | `c` [d](e) _f_ &lt; \\"


@pytest.fixture
def screen(monkeypatch):
    def show(run, width=100):
        monkeypatch.setenv("COLUMNS", str(width))
        monkeypatch.delenv("FORCE_COLOR", raising=False)
        return render(summary_blocks(summarise(run), Path("reports/here"), brief=True), io.StringIO())

    return show


@pytest.mark.parametrize("width", [80, 100])
def test_the_summary_is_short_and_has_the_envelopes_after_the_answer(screen, width):
    text = screen(result(), width)
    lines = text.splitlines()
    assert len(lines) <= 44 and max(map(len, lines)) <= width and text.isascii()
    first = lines.index("What it can take") + 1
    assert [" ".join(line.split()) for line in (lines[2], lines[first])] == [
        "Breaking points found in 4 of 4 profiles.",
        "slow-model naive holds with replies delayed 200ms; breaks at 1s",
    ]
    for words in ("1:3/3  2:3/3  3:0/3", "2.3x", "at 3: gave up", f"hardknock-chaos replay {FAILED.id}"):
        assert words in text
    for words in ("(unverified)", "not certified", "model was scripted", "Reports: reports/here"):
        assert words in text


def test_a_partial_run_says_so_first_and_gives_its_caveats(screen):
    caveat = Caveat(code="note", text="The limit cut a sweep short", fix="Raise it.", unsound=True)
    run = result(status="interrupted", caveats=[caveat])
    assert screen(run).splitlines()[1].startswith("Interrupted")
    assert "Reason: The limit cut a sweep short. Raise it." in screen(run)
    assert "**Interrupted" in to_markdown(summarise(run))


def test_names_stay_text_on_the_terminal(screen):
    text = screen(result(MARKUP, campaign="\x1b[2Jx\ny"), 250)
    assert MARKUP in text
    assert text.startswith("\\x1b[2Jx\\ny: ")


def test_reports_replace_earlier_ones_and_read_back(tmp_path):
    write_reports(result(seed=1), tmp_path / "new")
    write_reports(result(), tmp_path / "new")
    document = json.loads((tmp_path / "new/result.json").read_text())
    assert RunResult.model_validate(document) == result()
    assert document["envelopes"][0]["points"][0]["pass"] == 3
    assert "survives 2 consecutive 429s; breaks at 3" in (tmp_path / "new/summary.md").read_text()
    assert sorted(path.name for path in (tmp_path / "new").iterdir()) == [
        "junit.xml",
        "report.html",
        "result.json",
        "summary.md",
        "trials.zip",
    ]


def test_the_users_own_files_in_the_folder_are_neither_lost_nor_taken_for_reports(tmp_path):
    notes = "# Mine\n\nnightly: 3 trials in 1s, seed 7, run r-0123abcd\n"
    mine = {"summary.md": notes, "interactions.yaml": "profiles:\n  mine:\n    faults: []\n"}
    write(tmp_path, mine)
    assert tmp_path / "summary.md" not in own_reports(tmp_path)
    warnings = []
    for _ in range(2):
        write_reports(result(), tmp_path, warnings.append)
    left = without_own_output(tmp_path, [path.name for path in tmp_path.iterdir()])
    assert {name.removesuffix(".1"): (tmp_path / name).read_text() for name in left} == mine
    assert len(warnings) == 1 and "summary.md.1" in warnings[0]


def test_interactions_of_an_earlier_run_are_removed(tmp_path):
    found = Interaction.model_construct(profile="storm", faults=[0, 2], as_profile={"faults": [SLOW]})
    write(tmp_path, {"interactions.yaml": interactions_yaml([found])})
    write_reports(result(), tmp_path)
    assert not (tmp_path / "interactions.yaml").exists()


def test_reports_that_cannot_be_written_point_to_the_evidence(tmp_path):
    (tmp_path / "result.json").mkdir()
    with pytest.raises(HarnessError, match="show r-3f9a1c2e --json"):
        write_reports(result(), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["result.json"]


@pytest.mark.parametrize(
    ("name", "folder"), [("../a b/c", "a-b-c"), ("..", "campaign"), ("é" * 99, "é" * 60)]
)
def test_a_campaigns_name_makes_one_folder(name, folder):
    assert report_folder(None, name, "r-1") == Path("reports", folder, "r-1")
    assert report_folder(Path("out"), name, "r-1") == Path("out")


def test_a_timeline_folds_only_what_was_uneventful():
    events = []
    for step in range(1, 39):
        events.append(Requested(request=step, service="chat", step=step, attempt=1, method="GET", path="/c"))
        if step < 38:
            events.append(Replied(request=step, source="service", ending="whole", ok=True, status=200))
            events.append(Printed(stream="stdout", text=f"read {step}\n"))
    events += [
        Fired(fault=0, kind="stale_credentials", detail="expired", request=38),
        Replied(request=38, source="fault", ending="whole", ok=False, status=401),
        Exited(exit_code=0),
        Checked(name="grade", outcome="rejected", output="\x1b[31mwiped\n"),
    ]
    texts = [line.text for line in timeline(History(events))]
    assert texts[3] == "33 successful steps and 33 lines of output (--full shows all)"
    assert texts[7:] == [
        "step 37 -> GET /c <- 200",
        "read 37",
        "step 38 -> GET /c",
        "stale_credentials: expired",
        "step 38 <- 401",
        "exited 0",
        "rejected: grade",
        "\\x1b[31mwiped",
    ]
    assert sum(line.kind == "step" for line in timeline(History(events), full=True)) == 37


def test_a_timeline_tells_of_programs_usage_help_and_changes():
    events = [
        Requested(
            request=1, service="git", step=1, attempt=1, method="version", tool="git", protocol="program"
        ),
        Replied(request=1, source="service", ending="whole", ok=True, status=200),
        Requested(request=2, service="rota", step=1, attempt=1, method="tools/call", tool="on_call"),
        Replied(request=2, source="service", ending="whole", ok=True, status=200),
        Billed(service="llm", asked="m", input_tokens=1200, output_tokens=30),
        AskedForHelp(text="Which plan?"),
        Changed(paths=["a.py", "b.py"]),
    ]
    assert [line.text for line in timeline(History(events))] == [
        "step 1 -> git version <- ran",
        "step 1 -> tools/call on_call <- 200",
        "m used 1,200 tokens in, 30 out, cost unknown",
        "asked for help: Which plan?",
        "changed a.py, b.py",
    ]


def test_the_total_cost_is_only_a_floor_when_part_of_it_is_unknown(screen):
    unsure = FAILED.model_copy(update={"models": {"m": ["m"]}})
    paid = unsure.model_copy(update={"input_tokens": 1000, "output_tokens": 5, "cost": 1.5})
    assert "In all: 2,000 tokens in, 10 out, cost $3.00" in screen(result(trials=[paid, paid]))
    assert "tokens unknown, cost unknown (at least $1.50)" in screen(result(trials=[paid, unsure]))


def test_progress_in_a_log_is_a_line_for_each_trial():
    with open_progress(log := io.StringIO()) as progress:
        progress.run_started("r-1", "nightly", 7, 1)
        for label in ("first", "retried\r", "third"):
            progress.trial_started(FAILED.id, label)
            progress.trial_ended(FAILED, label)
    assert [" ".join(line.split()) for line in log.getvalue().splitlines()] == [
        "Running nightly: 1 trial planned, seed 7, run r-1",
        f"[1/1] {FAILED.id} fail first (-)",
        f"[ 2] {FAILED.id} fail retried\\r (-)",
        f"[ 3] {FAILED.id} fail third (-)",
    ]


def test_live_progress_shows_the_verdicts_and_what_is_under_way():
    console = Console(file=(log := io.StringIO()), width=100, color_system=None)
    progress = LiveProgress(console, log)
    progress.run_started("r-1", "nightly", 7, 5)
    progress.trial_started(FAILED.id, "over")
    progress.trial_started("t-2", "[bold]going")
    progress.trial_ended(FAILED, "over")
    console.print(progress)
    assert all(words in log.getvalue() for words in ("1/5", "1 fail", "[bold]going"))
    assert "over" not in log.getvalue()
    for _ in range(5):
        progress.trial_ended(FAILED, "over")
    console.print(progress)
    assert "6 done, 5 planned" in log.getvalue()
