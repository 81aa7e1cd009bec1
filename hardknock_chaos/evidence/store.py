"""Saves runs and trials, and reads them back."""

import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import aiosqlite
import trio

from hardknock_chaos.analysis.lessons.sharing import with_imported
from hardknock_chaos.evidence import learning
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.evidence.database import IN_MEMORY, Database, open_database
from hardknock_chaos.evidence.errors import decoding, explained
from hardknock_chaos.evidence.home import evidence_home, make_home
from hardknock_chaos.evidence.ids import LAST, LESSON, REFLEX, RUN, TRIAL, prefix_for, the_only
from hardknock_chaos.evidence.moving import follow_move
from hardknock_chaos.evidence.place import is_read_only
from hardknock_chaos.evidence.running.liveness import Liveness
from hardknock_chaos.evidence.running.run_files import LaunchLog
from hardknock_chaos.evidence.schema import to_json
from hardknock_chaos.evidence.trial_writer import TrialWriter
from hardknock_chaos.results import Lesson, Record, Reflex, RunResult, Status, Trial
from hardknock_chaos.results.base import Kind

_EVERY_LESSON = "(SELECT id FROM lessons UNION SELECT id FROM imported_lessons)"
_TABLES = {RUN: "runs", TRIAL: "trials", REFLEX: "reflexes", LESSON: _EVERY_LESSON}
T = TypeVar("T")
AnyRecord = TypeVar("AnyRecord", bound=Record)


class RunListing(Record):
    """One row of the list of runs."""

    run: str
    kind: Kind
    campaign: str
    campaign_file: str
    status: Status
    exit_code: int | None
    started_at: str
    duration_ms: float | None
    trials: int


@dataclass(frozen=True)
class StoredTrial:
    """A trial as it is read back, with its run and its artifacts."""

    run: str
    campaign_file: Path
    trial: Trial
    artifacts: Artifacts


class Evidence:
    """The store of runs, trials, reflexes and lessons. `open_evidence` makes one."""

    def __init__(self, home: Path, database: Database) -> None:
        self.home = home
        self.database = database
        self._trials = TrialWriter(database)
        self.liveness = Liveness(home / "running")

    async def save_run(self, result: RunResult, campaign_file: Path) -> None:
        """Adds or replaces the run, and merges its reflexes and lessons. `save_trial` stores its trials."""
        row = (result.run, os.fsencode(campaign_file), to_json(result.model_copy(update={"trials": []})))
        upsert = """INSERT INTO runs (id, campaign_file, result) VALUES (?, ?, ?)
            ON CONFLICT (id) DO UPDATE SET campaign_file = excluded.campaign_file, result = excluded.result"""

        async def save(connection: aiosqlite.Connection) -> None:
            await connection.execute(upsert, row)
            with decoding(self.database.path):
                await learning.learn(connection, result, os.fsencode(campaign_file))

        with explained(self.home):
            if result.status == "running":
                self.liveness.hold(result.run)
            await self.database.write(save)
            if result.status != "running":
                self.launch_log(result.run).discard()
                self.liveness.release(result.run)

    def launch_log(self, run: str) -> LaunchLog:
        return LaunchLog(self.home / "running", run)

    async def save_trial(self, run: str, trial: Trial, artifacts: Artifacts) -> None:
        """Stores a trial wholly or not at all. Cancellation does not stop the write."""
        await self._trials.write(run, trial, artifacts)

    async def runs(self) -> list[RunListing]:
        """All stored runs, newest first."""
        rows = await self.database.query(
            """SELECT result, campaign_file, (SELECT count(*) FROM trials WHERE run = runs.id)
            FROM runs ORDER BY position DESC"""
        )
        listings = []
        for stored, campaign_file, trials in rows:
            result = await self._with_true_status(self._parse(RunResult, stored))
            fields = {**dict(result), "campaign_file": os.fsdecode(campaign_file), "trials": trials}
            listings.append(RunListing.model_validate(fields))
        return listings

    async def load_run(self, id: str) -> RunResult:
        result = await self._with_true_status(await self._stored_run(await self.resolve(id, [RUN])))
        rows = await self.database.query(
            "SELECT trial FROM trials WHERE run = ? ORDER BY position", result.run
        )
        return result.model_copy(update={"trials": [self._parse(Trial, trial) for (trial,) in rows]})

    async def load_trial(self, id: str) -> StoredTrial:
        rows = await self.database.query(
            """SELECT run, campaign_file, trials.trial, history, stdout, stderr, patch, recordings
            FROM trials JOIN runs ON runs.id = run JOIN artifacts ON artifacts.trial = trials.id
            WHERE trials.id = ?""",
            await self.resolve(id, [TRIAL]),
        )
        with decoding(self.database.path):
            ((run, campaign_file, trial, *packed),) = rows
            artifacts = Artifacts.unpacked(packed)
        return StoredTrial(run, Path(os.fsdecode(campaign_file)), self._parse(Trial, trial), artifacts)

    async def load_reflex(self, id: str) -> Reflex:
        """A reflex, with all that any run has learned of it."""
        return self._parse(Reflex, await self._column(REFLEX, id, "record"))

    async def reflex_campaign(self, id: str) -> Path:
        """The campaign that last proposed or tested it."""
        return Path(os.fsdecode(await self._column(REFLEX, id, "campaign_file")))

    async def load_lesson(self, id: str) -> Lesson:
        id = await self.resolve(id, [LESSON])
        return next(each for each in await self.known_lessons() if each.lesson_id == id)

    async def reflexes(self) -> list[Reflex]:
        return await self._all(Reflex)

    async def lessons(self) -> list[Lesson]:
        """What the runs here have taught."""
        return await self._all(Lesson)

    async def known_lessons(self) -> list[Lesson]:
        """The lessons to show: those of the runs here, with what was imported."""
        rows = await self.database.query("SELECT record FROM imported_lessons")
        return with_imported(await self.lessons(), [self._parse(Lesson, record) for (record,) in rows])

    async def import_lessons(self, lessons: Sequence[Lesson]) -> None:
        with decoding(self.database.path):
            await self.database.write(lambda connection: learning.import_lessons(connection, lessons))

    async def import_reflex(self, reflex: Reflex, result: RunResult, campaign_file: Path) -> None:
        """Adds a reflex of a run that is not stored here."""
        file = os.fsencode(campaign_file)
        await self.database.write(lambda connection: learning.import_reflex(connection, reflex, result, file))

    async def set_armed(self, id: str, armed: bool) -> None:
        """Only a supported reflex that is not stale can be armed. A contradiction disarms it."""
        id = await self.resolve(id, [REFLEX])
        await self.database.write(lambda connection: learning.set_armed(connection, id, armed))

    async def resolve(self, typed: str, kinds: Sequence[str] = (RUN, TRIAL, REFLEX)) -> str:
        """The whole id that a prefix, or `last`, stands for."""
        rows: list[Any] = []
        if typed == LAST and RUN in kinds:
            rows = await self.database.query("SELECT id FROM runs ORDER BY position DESC LIMIT 1")
        for kind in kinds:
            if prefix := prefix_for(typed, kind):
                starting = f"SELECT DISTINCT id FROM {_TABLES[kind]} WHERE id >= ? AND id < ? ORDER BY id"
                rows += await self.database.query(starting, prefix, prefix + "\x7f")
        return the_only(typed, [id for (id,) in rows], kinds, str(self.home))

    async def _column(self, kind: str, typed: str, column: str) -> Any:
        id = await self.resolve(typed, [kind])
        return (await self.database.query(f"SELECT {column} FROM {_TABLES[kind]} WHERE id = ?", id))[0][0]

    async def _all(self, kind: type[AnyRecord]) -> list[AnyRecord]:
        rows = await self.database.query(f"SELECT record FROM {learning.TABLES[kind]} ORDER BY position")
        return [self._parse(kind, record) for (record,) in rows]

    async def _stored_run(self, run: str) -> RunResult:
        rows = await self.database.query("SELECT result FROM runs WHERE id = ?", run)
        return self._parse(RunResult, rows[0][0])

    async def _with_true_status(self, result: RunResult) -> RunResult:
        """A run that is stored as running, but whose process is gone, was interrupted."""
        with explained(self.home):
            if result.status != "running" or self.liveness.is_alive(result.run):
                return result
        result = await self._stored_run(result.run)  # It may have ended properly since it was read.
        return result.model_copy(update={"status": "interrupted"}) if result.status == "running" else result

    def _parse(self, kind: type[AnyRecord], text: str) -> AnyRecord:
        with decoding(self.database.path):
            return kind.model_validate(json.loads(text))


@asynccontextmanager
async def open_evidence(home: Path | None = None, *, create: bool = True) -> AsyncIterator[Evidence]:
    """Opens the store. Without `create`, a missing folder reads as empty and is not made.

    One that is read-only can then be read."""
    home = home or evidence_home()
    path = home / "evidence.db"
    with explained(home):
        if create:
            await trio.to_thread.run_sync(make_home, home)
        elif not path.exists():
            path = IN_MEMORY
    async with open_database(path, is_read_only=not create and is_read_only(path)) as database:
        await follow_move(database, home)
        evidence = Evidence(home, database)
        try:
            yield evidence
        finally:
            evidence.liveness.release_all()


def read_evidence(read: Callable[[Evidence], Awaitable[T]]) -> T:
    """Runs one read of the store, for code that is outside Trio."""

    async def within() -> T:
        async with open_evidence(create=False) as evidence:
            return await read(evidence)

    return trio.run(within)
