"""What must hold after a kill, and after the last resume. Each function yields what does not."""

import json
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import trio

from benchmarks.self_chaos.site import Site, survivors
from hardknock_chaos.errors import HarnessError
from hardknock_chaos.evidence.store import open_evidence

_ORDER = ("purpose", "profile", "levels", "repeat", "mutant", "treatment")
_FINDINGS = ("status", "exit_code", "seed", "pins", "controls", "envelopes", "requirements")
Result = dict[str, Any]


@dataclass(frozen=True)
class Ending:
    """What a command answered, and the project's files after it."""

    result: Result
    files: dict[str, bytes]


def ending_of(site: Site) -> Ending | None:
    with suppress(ValueError):
        if "trials" in (result := json.loads(site.printed("stdout"))):
            return Ending(result, site.files())
    return None


def after_a_kill(site: Site, finished: set[str], undisturbed: Ending) -> Iterator[str]:
    """`finished` has the trials that were announced or stored before, and gains those stored now."""
    if left := survivors(site.folder):
        yield f"processes are left: {left}"
    files = site.files()
    for name, whole in undisturbed.files.items():
        if files.get(name) not in (site.files_at_first.get(name), whole):
            yield f"{name} is neither as it was nor as an undisturbed run leaves it"
    with tempfile.TemporaryDirectory() as copy:  # Recovering the original is the next run's job.
        for file in site.home.glob("evidence.db*"):
            shutil.copy(file, copy)
        try:
            with closing(sqlite3.connect(Path(copy, "evidence.db"))) as database:
                if (found := database.execute("PRAGMA integrity_check").fetchall()) != [("ok",)]:
                    yield f"the database is corrupt: {found}"
            stored = trio.run(_open_trials, Path(copy))
        except (sqlite3.Error, HarnessError) as error:
            yield f"the evidence does not open: {error}"
            return
    if lost := finished - stored.keys():
        yield f"finished trials are lost: {sorted(lost)}"
    finished.update(trial for trial, is_finished in stored.items() if is_finished)


def at_the_end(site: Site, finished: set[str], undisturbed: Ending) -> Iterator[str]:
    yield from after_a_kill(site, finished, undisturbed)
    if left := site.scratch():
        yield f"scratch files are left: {sorted(map(str, left))}"
    if not (ending := ending_of(site)):
        yield f"the last resume failed: {site.printed('stderr')}"
        return
    if changed := dict(ending.files.items() ^ undisturbed.files.items()):
        yield f"the project differs from an undisturbed run's in {sorted(changed)}"
    if site.kind.job == "baseline":  # It starts afresh, and its answer is the file.
        return
    yield from differences(ending.result, finished, undisturbed.result)
    if json.loads((site.reports / "result.json").read_text()) != ending.result:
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


async def _open_trials(home: Path) -> dict[str, bool]:
    async with open_evidence(home) as evidence:
        runs = [await evidence.load_run(listing.run) for listing in await evidence.runs()]
        trials = [(await evidence.load_trial(trial.id)).trial for run in runs for trial in run.trials]
        return {trial.id: trial.is_finished for trial in trials}


def _finished(result: Result) -> list[Result]:
    return [trial for trial in result["trials"] if not trial["cancelled"]]


def _order(trial: Result) -> str:
    return json.dumps([trial[key] for key in _ORDER])


def _essence(result: Result) -> Result:
    if gate := result["gate"]:  # How many trials a suspect takes depends on which of them end first.
        outcomes = [(each["condition"], each["outcome"]) for each in gate["conditions"]]
        return {"gate": outcomes, **{key: result[key] for key in ("status", "exit_code", "seed", "pins")}}
    verdicts = sorted((_order(trial), trial["verdict"]) for trial in _finished(result))
    return {"verdicts": verdicts, **{key: _timeless(result[key]) for key in _FINDINGS}}


def _timeless(value: Any) -> Any:
    """Without durations and the ids of trials, which no two runs share."""
    if isinstance(value, dict):
        return {key: _timeless(each) for key, each in value.items() if not key.endswith(("_ms", "slowdown"))}
    if isinstance(value, list):
        return list(map(_timeless, value))
    return "a trial" if isinstance(value, str) and value.startswith("t-") else value
