"""Recognising this tool's reports and baselines by their content, wherever an earlier command put them."""

import posixpath
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

_SEED_AND_RUN = rb", seed \d+, run r-[0-9a-f]{8}"
REPORTS = {
    "result.json": rb'\{\s*"format": \d+,\s*"run": "r-[0-9a-f]{8}"',
    "summary.md": rb"# .*\n\n\d+ trials?[^\n]*" + _SEED_AND_RUN,
    "report.html": rb"\s*<!doctype html>.*" + _SEED_AND_RUN,
    "junit.xml": rb'<\?xml .* name="the run gives a sound answer"',
    "trials.zip": rb"PK\x03\x04.{26}runr-[0-9a-f]{8}",
    "interactions.yaml": rb"profiles:\n  [^\n]*-\d+['\"]?:\n    \w+:",
}
"""By file name, a pattern for the start of each report."""
IN_EVIDENCE = ("evidence.db", "evidence.db-wal", "evidence.db-shm", "running", "bridge-token")

_BASELINE = rb'\{\s*"format": \d+,\s*"baseline": "'
_REPORT_HEAD = 2**22


def is_report(file: Path) -> bool:
    return _starts_as(file, REPORTS[file.name], _REPORT_HEAD)


def is_users_file(file: Path) -> bool:
    """Whether a file of the user's lies where a report would go."""
    return file.is_file() and file.stat().st_size > 0 and not is_report(file)


def without_own_output(root: Path, paths: Collection[str]) -> list[str]:
    """The paths less reports and baselines, which would show an agent the faults and the hidden checks."""
    results = (path for path in paths if f"/{path}".endswith("/result.json") and is_report(root / path))
    beside = (posixpath.join(posixpath.dirname(path), name) for path in results for name in REPORTS)
    reports = {path for path in beside if not is_users_file(root / path)}
    baselines = {
        path
        for path in paths
        if (path.endswith(".json") or "baseline" in path) and _starts_as(root / path, _BASELINE, 100)
    }
    return [path for path in paths if path not in reports and path not in baselines]


def _starts_as(file: Path, start: bytes, within: int) -> bool:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                return re.match(start, stream.read(within), re.DOTALL) is not None
    return False
