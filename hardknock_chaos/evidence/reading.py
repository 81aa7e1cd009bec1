"""What a report needs beyond a run's result, read a row at a time so that memory stays flat."""

import json
import os
import sqlite3
import zlib
from collections.abc import Container, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.evidence.database import LOCK_PATIENCE
from hardknock_chaos.evidence.errors import decoding, explained
from hardknock_chaos.evidence.place import uri_to_read
from hardknock_chaos.results import RunResult

_ARTIFACTS = """SELECT id, history, stdout, stderr, patch FROM trials JOIN artifacts ON artifacts.trial = id
    WHERE run = ? ORDER BY position"""


def artifacts_of(home: Path, run: str) -> Iterator[tuple[str, Artifacts]]:
    """Each trial's id with its artifacts, less the recordings."""
    for id, *packed in _rows(home, _ARTIFACTS, run):
        with decoding(home / "evidence.db"):
            artifacts = Artifacts.unpacked(packed)
        yield id, artifacts


def artifacts_of_trial(home: Path, trial: str) -> Artifacts | None:
    """Less the recordings. None if the trial is not stored."""
    rows = list(_rows(home, "SELECT history, stdout, stderr, patch FROM artifacts WHERE trial = ?", trial))
    with decoding(home / "evidence.db"):
        return Artifacts.unpacked(rows[0]) if rows else None


def unparsed_artifacts_of(home: Path, run: str, trials: Container[str]) -> Iterator[tuple[str, list[bytes]]]:
    for id, *packed in (row for row in _rows(home, _ARTIFACTS, run) if row[0] in trials):
        with decoding(home / "evidence.db"):
            parts = list(map(zlib.decompress, packed))
        yield id, parts


def runs_before(home: Path, result: RunResult) -> Iterator[RunResult]:
    """The campaign's earlier runs, newest first and without their trials. One that is damaged is left out."""
    sql = """SELECT earlier.result FROM runs AS earlier JOIN runs AS this USING (campaign_file)
        WHERE this.id = ? AND earlier.position < this.position ORDER BY earlier.position DESC"""
    for (stored,) in _rows(home, sql, result.run):
        try:
            yield RunResult.model_validate(json.loads(stored))
        except (ValueError, TypeError, KeyError):
            continue


def campaign_files(home: Path) -> dict[str, Path]:
    """The campaign file of each run, the oldest run first."""
    rows = _rows(home, "SELECT id, campaign_file FROM runs ORDER BY position")
    return {run: Path(os.fsdecode(file)) for run, file in rows}


def _rows(home: Path, sql: str, *parameters: object) -> Iterator[Any]:
    # `Database.query` would hold every row at once. A reader of a WAL database blocks no writer.
    path = home / "evidence.db"
    with explained(path):
        if path.exists():
            with closing(sqlite3.connect(uri_to_read(path), timeout=LOCK_PATIENCE, uri=True)) as connection:
                connection.execute("PRAGMA query_only = ON")
                yield from connection.execute(sql, parameters)
