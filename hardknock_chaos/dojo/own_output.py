"""Knows this tool's reports and baselines by their content, wherever an earlier command put them."""

import posixpath
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

REPORTS = ("result.json", "summary.md", "report.html", "junit.xml", "interactions.yaml")

_BASELINE = re.compile(rb'\{\s*"format": \d+,\s*"baseline": "')
_RESULT = re.compile(rb'\{\s*"format": \d+,\s*"run": "r-[0-9a-f]{8}"')


def without_own_output(root: Path, paths: Collection[str]) -> list[str]:
    """They name the faults and quote hidden checks, so an agent must not find them in its worktree."""
    results = (
        path for path in paths if f"/{path}".endswith(f"/{REPORTS[0]}") and _starts_as(root / path, _RESULT)
    )
    reports = {posixpath.join(posixpath.dirname(path), name) for path in results for name in REPORTS}
    baselines = {
        path
        for path in paths
        if (path.endswith(".json") or "baseline" in path) and _starts_as(root / path, _BASELINE)
    }
    return [path for path in paths if path not in reports and path not in baselines]


def _starts_as(file: Path, start: re.Pattern[bytes]) -> bool:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                return start.match(stream.read(100)) is not None
    return False
