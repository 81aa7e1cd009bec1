import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from hardknock_chaos.cli.lessons import command
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.store import read_evidence

LESSON = {
    "lesson_id": "l-0123456789",
    "topic": "1",
    "kind": "helps",
    "about": "x-0123456789",
    "scope": {"agent": "a"},
    "basis": "live",
    "condition": "no fault",
    "claim": "It helps.",
    "evidence_for": ["t-1"],
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HARDKNOCK_CHAOS_HOME", str(tmp_path / "home"))


def lessons(*args):
    return CliRunner().invoke(command, args, catch_exceptions=False).output


def export(*rows, **top):
    return json.dumps({"export": "hardknock-chaos lessons", "format": 1, "lessons": rows} | top)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (export(LESSON)[:-9], "this is not JSON"),
        (export(LESSON, format=2), "from a newer version"),
        (json.dumps({"format": 1, "lessons": []}), 'lacks "export"'),
        (export(LESSON, LESSON | {"kind": "arms"}), "lessons.1.kind"),
        (export(LESSON, LESSON | {"lesson_id": "l-1; rm"}), "lessons.1: lesson_id"),
        (export(LESSON | {"uncited": {"r-1": [-1, 0]}}), "impossible count"),
        (export(LESSON | {"faults": [{}]}), "no kind"),
        (export(LESSON | {"faults": [{"kind": "a", "p": float("nan")}]}), "damaged"),
        (export(LESSON | {"patch": "+" * 100_001}), "longer than"),
        (export(LESSON | {"patch": "\ud800"}), "no byte"),
        (export(LESSON | {"faults": [{"kind": "a", "b": json.loads("[" * 200 + "]" * 200)}]}), "too deeply"),
    ],
    ids=range(11),
)
def test_a_bad_file_is_neither_imported_nor_overwritten(text, words):
    Path("file").write_text(text)
    for verb in ("import", "export"):
        with pytest.raises(UsageError, match=words):
            lessons(verb, "file")
    assert Path("file").read_text() == text
    assert not Path("home").exists()


def test_an_imported_file_is_only_data():
    evil = "widget \x1b]0;title\x07\x9b2J\u202e\r[bold]"
    keys = ("claim", "condition", "hypothesis", "reason", "patch", "patch_folder", "task")
    row = LESSON | dict.fromkeys(keys, evil) | {"scope": {"agent": evil}, "runs": [evil], "settings": [evil]}
    row |= {"errors": [{"source": "check", "name": evil, "text": evil}], "imported": False}
    reflex = {"reflex_id": "x-0123456789", "status": "supported", "armed": True}
    Path("file").write_text(export(row, reflexes=[reflex]))
    assert "1 new, 0 updated, 0 unchanged" in lessons("import", "file")
    assert "0 new, 0 updated, 1 unchanged" in lessons("import", "file")
    for shown in (lessons(), lessons("0123"), lessons("--search", "widget")):
        assert "(imported)" in shown
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", shown)
    assert "ran elsewhere" in lessons("l-0123")
    assert read_evidence(lambda each: each.reflexes()) == read_evidence(lambda each: each.lessons()) == []


def test_an_export_keeps_what_the_file_had():
    Path("mine").write_text(export(LESSON))
    Path("shared").write_text(
        export(LESSON | {"evidence_for": ["t-2"]}, LESSON | {"lesson_id": "l-" + "a" * 10})
    )
    lessons("import", "mine")
    assert "kept 1 more" in lessons("export", "shared")
    rows = json.loads(Path("shared").read_text())["lessons"]
    assert [each["evidence_for"] for each in rows] == [["t-1", "t-2"], ["t-1"]]
