"""What must hold after a kill, and after the last resume. Each function yields what does not."""

import json
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import trio

from benchmarks.self_chaos.site import Site, survivors
from hardknock_chaos.errors import HarnessError
from hardknock_chaos.evidence.store import open_evidence

_ORDER = ("purpose", "profile", "levels", "repeat", "mutant", "treatment")
_FINDINGS = ("status", "exit_code", "seed", "pins", "controls", "envelopes", "requirements")
Result = dict[str, Any]


def after_a_kill(site: Site, announced: set[str]) -> Iterator[str]:
    if left := survivors(site.folder):
        yield f"processes are left: {left}"
    with tempfile.TemporaryDirectory() as copy:  # Recovering the original is the next run's job.
        for file in site.home.glob("evidence.db*"):
            shutil.copy(file, copy)
        try:
            with closing(sqlite3.connect(Path(copy, "evidence.db"))) as database:
                if (found := database.execute("PRAGMA integrity_check").fetchall()) != [("ok",)]:
                    yield f"the database is corrupt: {found}"
            stored = trio.run(_open_every_trial, Path(copy))
        except (sqlite3.Error, HarnessError) as error:
            yield f"the evidence does not open: {error}"
            return
    if lost := announced - stored:
        yield f"finished trials are lost: {sorted(lost)}"


def at_the_end(site: Site, announced: set[str], undisturbed: Result) -> Iterator[str]:
    yield from after_a_kill(site, announced)
    if left := site.scratch():
        yield f"the cache still has {sorted(map(str, left))}"
    if not site.printed("stdout").startswith("{") or "trials" not in (result := site.result()):
        yield f"the last resume failed: {site.printed('stderr')}"
        return
    yield from differences(result, announced, undisturbed)
    if json.loads((site.reports / "result.json").read_text()) != result:
        yield "result.json is not the result"
    if not (site.reports / "report.html").read_text().rstrip().endswith("</html>"):
        yield "report.html is cut short"


def differences(result: Result, announced: set[str], undisturbed: Result) -> Iterator[str]:
    if dropped := announced - {trial["id"] for trial in _finished(result)}:
        yield f"finished trials are not in the result: {sorted(dropped)}"
    for trial in _finished(result):
        if any(
            _order(each) == _order(trial) and each["launch"] > trial["launch"] for each in result["trials"]
        ):
            yield f"{trial['id']} was run again"
    ours, theirs = _essence(result), _essence(undisturbed)
    for key in ours:
        if ours[key] != theirs[key]:
            yield f"{key}: {ours[key]}, but undisturbed {theirs[key]}"


async def _open_every_trial(home: Path) -> set[str]:
    async with open_evidence(home) as evidence:
        runs = [await evidence.load_run(listing.run) for listing in await evidence.runs()]
        return {(await evidence.load_trial(trial.id)).trial.id for run in runs for trial in run.trials}


def _finished(result: Result) -> list[Result]:
    return [trial for trial in result["trials"] if not trial["cancelled"]]


def _order(trial: Result) -> str:
    return json.dumps([trial[key] for key in _ORDER])


def _essence(result: Result) -> Result:
    verdicts = sorted((_order(trial), trial["verdict"]) for trial in _finished(result))
    return {"verdicts": verdicts, **{key: _timeless(result[key]) for key in _FINDINGS}}


def _timeless(value: Any) -> Any:
    """Without durations and the ids of trials, which no two runs share."""
    if isinstance(value, dict):
        return {key: _timeless(each) for key, each in value.items() if not key.endswith(("_ms", "slowdown"))}
    if isinstance(value, list):
        return list(map(_timeless, value))
    return "a trial" if isinstance(value, str) and value.startswith("t-") else value
