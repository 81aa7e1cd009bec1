"""Baselines, cassettes and reflex exports are opened, and refused, in the same way."""

import os

import pytest

from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.files.baselines import read_baseline
from hardknock_chaos.evidence.files.cassettes import read_cassette
from hardknock_chaos.evidence.files.exports import read_export
from tests.support import ROOT

READERS = {"baseline.json": read_baseline, "cassette.json": read_cassette, "reflexes.json": read_export}


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_windows_saved_reads_the_same(name, encoding, tmp_path):
    original = ROOT / "tests/compatibility/format-1" / name
    (path := tmp_path / name).write_text(original.read_text(), encoding=encoding, newline="\r\n")
    assert READERS[name](path) == READERS[name](original)


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{\n"format" 1}', ":2: this is not JSON"),
        (b'{"format": 99}', "of format 99, from a newer version"),
        (b'{"format": "99"}', 'no "format"'),
        (b"[]", 'no "format"'),
        (b'{"format": 1}', "is damaged: .*Field required"),
        (b'{"format": 1, "caf\xe9": 1}', "is damaged"),
        pytest.param(b"[" * 100_000, "is damaged", id="deep"),
    ],
)
def test_a_bad_file_gets_its_name_a_cause_and_a_fix(name, content, cause, tmp_path):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=cause) as raised:
        READERS[name](path)
    assert str(path) in raised.value.cause and raised.value.fix


def test_only_a_missing_cassette_is_empty(tmp_path):
    assert read_cassette(tmp_path / "new" / "c.json").recordings == {}
    os.mkfifo(pipe := tmp_path / "pipe")
    (loop := tmp_path / "loop").symlink_to(loop)
    for path, cause in ((pipe, "not a plain file"), (loop, "cannot be read")):
        with pytest.raises(UsageError, match=cause):
            read_cassette(path)
