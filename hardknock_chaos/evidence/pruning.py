"""Deletes old runs. A run that a lesson or reflex cites keeps just the cited trials."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import aiosqlite

from hardknock_chaos.evidence.database import Database, open_database
from hardknock_chaos.evidence.errors import decoding, explained
from hardknock_chaos.evidence.running.liveness import Liveness
from hardknock_chaos.evidence.running.run_files import InventoryFile, LaunchLog, PendingReport
from hardknock_chaos.evidence.schema import to_json
from hardknock_chaos.results import Caveat, RunResult
from hardknock_chaos.results.base import FAULT_FREE

_THINNED = Caveat(
    code="pruned",
    text="This run was pruned to the trials that lessons and reflexes rest on. Its counts are of them all.",
)
_TRIALS = """SELECT id, json_extract(trial, '$.purpose'), json_extract(trial, '$.basis'),
    id IN (SELECT trial FROM citations) FROM trials WHERE run = ?"""


@dataclass(frozen=True)
class PrunableRun:
    """What pruning needs to know of a stored run."""

    run: str
    campaign: str
    """The path of the campaign's file."""
    ended_at: datetime
    """For a run that has not ended, when it was last saved."""
    tree: str | None
    kind: str = "run"


@dataclass
class Pruned:
    """What pruning removed, or would remove in a dry run."""

    removed: list[str] = field(default_factory=list)
    thinned: list[str] = field(default_factory=list)
    trials_removed: int = 0
    trials_kept: int = 0
    """In the runs that were old enough to go."""
    bytes_freed: int = 0
    is_busy: bool = False
    """A run is going, so the file was not shrunk."""
    unneeded_trees: dict[str, float] = field(default_factory=dict)
    """The snapshots of removed runs that no other run has, each with the time of its last use."""


def expired(
    entries: Sequence[PrunableRun], older_than: float | None, keep: int | None
) -> Iterator[PrunableRun]:
    """The runs that are past every given limit, from `entries` that are newest first. Each kind of run is
    counted apart, so that replays do not push out the run that they replay."""
    newer: Counter[tuple[str, str]] = Counter()
    now = datetime.now(UTC)
    for entry in entries:
        is_old = older_than is None or (now - entry.ended_at).total_seconds() > older_than
        if is_old and newer[entry.campaign, entry.kind] >= (keep or 0):
            yield entry
        newer[entry.campaign, entry.kind] += 1


async def prune(home: Path, older_than: float | None, keep: int | None, *, dry_run: bool) -> Pruned:
    pruned, path, liveness = Pruned(), home / "evidence.db", Liveness(home / "running")
    if not path.exists():
        return pruned
    size = _size(home)

    async def forget(run: str, connection: aiosqlite.Connection) -> None:
        # Asked within the transaction, as a run may have been resumed or cited since it was listed.
        if not liveness.is_alive(run):
            await _forget(connection, run, pruned, dry_run=dry_run)

    async with open_database(path) as database:
        with decoding(path):
            entries = await _entries(database)
            for entry in expired(entries, older_than, keep):
                await database.write(partial(forget, entry.run))
        if dry_run:
            return pruned
        for run in (*pruned.removed, *pruned.thinned):
            with explained(home):
                LaunchLog(home / "running", run).discard()
                PendingReport(home, run).clear()
                InventoryFile(home, run).discard()
        left = await _entries(database)
        needed = {entry.tree for entry in left}
        for entry in sorted(entries, key=lambda each: each.ended_at):
            if entry.tree and entry.tree not in needed:
                pruned.unneeded_trees[entry.tree] = entry.ended_at.timestamp()
        # VACUUM locks writers out, for longer than a run might wait.
        pruned.is_busy = any(liveness.is_alive(entry.run) for entry in left)
        if not pruned.is_busy:
            await database.query("VACUUM")
            await database.query("PRAGMA wal_checkpoint(TRUNCATE)")
    pruned.bytes_freed = max(0, size - _size(home))
    return pruned


async def _entries(database: Database) -> list[PrunableRun]:
    fields = ("started_at", "duration_ms", "pins.tree", "kind")
    columns = ", ".join(f"json_extract(result, '$.{name}')" for name in fields)
    rows = await database.query(f"SELECT id, campaign_file, {columns} FROM runs ORDER BY position DESC")
    entries = []
    for run, file, started, took, tree, kind in rows:
        ended_at = datetime.fromisoformat(started) + timedelta(milliseconds=took or 0)
        entries.append(PrunableRun(run, os.fsdecode(file), ended_at, tree, kind))
    return entries


async def _forget(connection: aiosqlite.Connection, run: str, pruned: Pruned, *, dry_run: bool) -> None:
    for (stored,) in await connection.execute_fetchall("SELECT result FROM runs WHERE id = ?", (run,)):
        result = RunResult.model_validate(json.loads(stored))
        trials = [tuple(row) for row in await connection.execute_fetchall(_TRIALS, (run,))]
        kept = _worth_keeping(result, trials)
        unneeded = [(id,) for id, *_ in trials if id not in kept]
        pruned.trials_removed += len(unneeded)
        pruned.trials_kept += len(trials) - len(unneeded)
        if not kept:
            pruned.removed.append(run)
            if not dry_run:
                await connection.execute("DELETE FROM runs WHERE id = ?", (run,))
        elif unneeded:
            pruned.thinned.append(run)
            if not dry_run:
                caveats = [*(each for each in result.caveats if each.code != _THINNED.code), _THINNED]
                marked = to_json(result.model_copy(update={"caveats": caveats}))
                await connection.executemany("DELETE FROM trials WHERE id = ?", unneeded)
                await connection.execute("UPDATE runs SET result = ? WHERE id = ?", (marked, run))


def _worth_keeping(result: RunResult, trials: Sequence[tuple[str, ...]]) -> set[str]:
    cited = {id for id, _, _, is_cited in trials if is_cited}
    if cited and result.status != "complete":  # Resumed from only some of its trials, it would be biased.
        return {id for id, *_ in trials}
    comparisons = [each for fix in result.reflexes for each in fix.comparisons]
    comparisons += [each for fix in result.candidates for each in fix.comparisons]
    pairs = [pair for each in comparisons for pair in each.pairs]
    twins = {pair.untreated for pair in pairs if pair.untreated and pair.treated in cited}
    # The controls hold the recordings that `replay` needs.
    replays = any(id in cited and basis in ("replayed", "prefix") for id, _, basis, _ in trials)
    return cited | twins | {id for id, purpose, *_ in trials if replays and purpose in FAULT_FREE}


def _size(home: Path) -> int:
    return sum(path.stat().st_size for path in home.glob("evidence.db*"))
