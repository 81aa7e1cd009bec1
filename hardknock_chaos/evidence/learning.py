"""Stores reflexes and lessons across runs. A function that takes a connection runs in a write transaction."""

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

import aiosqlite

from hardknock_chaos.analysis.lessons import merging as book
from hardknock_chaos.analysis.lessons.sharing import joined
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.database import Database
from hardknock_chaos.evidence.schema import to_json
from hardknock_chaos.results import Lesson, Record, Reflex, RunResult, Scope
from hardknock_chaos.studies.fixes import merging
from hardknock_chaos.studies.fixes.identity import for_task, has_changed, scope_of

Learned = TypeVar("Learned", Reflex, Lesson)
TABLES: dict[type[Record], str] = {Reflex: "reflexes", Lesson: "lessons"}


class Unpinned(NamedTuple):
    """A lesson or reflex that was stored before agents' code was pinned."""

    table: str
    id: str
    agent: str
    identity: str
    tree: str | None
    """The workspace's snapshot in the last run that it came from."""
    campaign_file: Path


async def unpinned(database: Database) -> list[Unpinned]:
    found = []
    for table, last_run in (("lessons", "$.runs[#-1]"), ("reflexes", "$.provenance.run")):
        rows = await database.query(
            f"""SELECT id, json_extract(record, '$.scope.agent'), json_extract(record, '$.scope.identity'),
                (SELECT json_extract(result, '$.pins.tree') FROM runs
                WHERE runs.id = json_extract(record, '{last_run}') AND json_valid(result)), campaign_file
            FROM {table} WHERE json_valid(record) AND json_extract(record, '$.scope.code') IS NULL"""
        )
        for id, agent, identity, tree, file in rows:
            found.append(Unpinned(table, id, agent, identity, tree, Path(os.fsdecode(file))))
    return found


async def pin_code(record: Unpinned, code: str, connection: aiosqlite.Connection) -> None:
    await _set(connection, record.table, record.id, "scope.code", code)


async def learn(connection: aiosqlite.Connection, result: RunResult, campaign_file: bytes) -> None:
    origin = (result.run, json.dumps(result.campaign), campaign_file)
    await _drop_withdrawn(connection, result)
    for reflex in result.reflexes:
        unarmed = reflex.model_copy(update={"armed": False})
        await _merge_in(connection, reflex.reflex_id, unarmed, merging.merged, origin)
    for lesson in result.lessons:
        await _merge_in(connection, lesson.lesson_id, lesson, book.merged, origin)
    await _mark_stale(connection, result, campaign_file)


async def import_lessons(connection: aiosqlite.Connection, lessons: Iterable[Lesson]) -> None:
    rows = await connection.execute_fetchall("SELECT record FROM imported_lessons")
    whole = joined([*(Lesson.model_validate(json.loads(text)) for (text,) in rows), *lessons])
    records = [(each.lesson_id, to_json(each)) for each in whole]
    await connection.executemany("INSERT OR REPLACE INTO imported_lessons VALUES (?, ?)", records)


async def import_reflex(
    connection: aiosqlite.Connection, reflex: Reflex, result: RunResult, campaign_file: bytes
) -> None:
    origin = (result.run, json.dumps(result.campaign), campaign_file)
    await _merge_in(
        connection, reflex.reflex_id, reflex.model_copy(update={"armed": False}), merging.merged, origin
    )


async def set_armed(connection: aiosqlite.Connection, id: str, armed: bool) -> None:
    ((status, is_stale),) = await connection.execute_fetchall(
        "SELECT json_extract(record, '$.status'), json_extract(record, '$.stale') FROM reflexes WHERE id = ?",
        (id,),
    )
    if armed and is_stale:
        raise UsageError(f"{id} is stale: its agent, model or checks have changed", "Run the campaign again.")
    if armed and status != "supported":
        is_final = status == "contradicted"
        fix = "A contradiction is final." if is_final else f"Try `hardknock-chaos reflex verify {id}`."
        raise UsageError(f"{id} is not supported: its status is {status}", fix)
    await _set(connection, "reflexes", id, "armed", armed)


async def _set(connection: aiosqlite.Connection, table: str, id: str, key: str, value: object) -> None:
    update = f"UPDATE {table} SET record = json_set(record, '$.{key}', json(?)) WHERE id = ?"
    await connection.execute(update, (json.dumps(value), id))


async def _merge_in(
    connection: aiosqlite.Connection,
    id: str,
    record: Learned,
    merge: Callable[[Learned, Learned], Learned],
    origin: tuple[str, str, bytes],
) -> None:
    table = TABLES[type(record)]
    for (text,) in await connection.execute_fetchall(f"SELECT record FROM {table} WHERE id = ?", (id,)):
        record = merge(type(record).model_validate(json.loads(text)), record)
    await connection.execute(
        f"""INSERT INTO {table} (id, record, only_run, campaign, campaign_file) VALUES (?, ?, ?, ?, ?)
        ON CONFLICT (id) DO UPDATE SET record = excluded.record, campaign = excluded.campaign,
            campaign_file = excluded.campaign_file,
            only_run = CASE WHEN only_run = excluded.only_run THEN only_run END""",
        (id, to_json(record), *origin),
    )
    await _cite(connection, id, record.cited)


async def _cite(connection: aiosqlite.Connection, id: str, trials: Iterable[str]) -> None:
    await connection.execute("DELETE FROM citations WHERE citer = ?", (id,))
    await connection.executemany("INSERT INTO citations VALUES (?, ?)", [(id, trial) for trial in trials])


async def _drop_withdrawn(connection: aiosqlite.Connection, result: RunResult) -> None:
    """Deletes this run's earlier, untested proposals: refitting a proposal gives it a new id."""
    proposed = {reflex.reflex_id for reflex in result.reflexes}
    untested = "SELECT id FROM reflexes WHERE only_run = ? AND json_extract(record, '$.status') = 'candidate'"
    for (id,) in await connection.execute_fetchall(untested, (result.run,)):
        if id not in proposed:
            await connection.execute("DELETE FROM reflexes WHERE id = ?", (id,))
            await _cite(connection, id, ())


async def _mark_stale(connection: aiosqlite.Connection, result: RunResult, campaign_file: bytes) -> None:
    """Two campaigns may give different agents one name, so a run marks only what its own campaign taught."""
    now = {agent: scope_of(agent, result.pins, result.trials) for agent in result.pins.get("agents", {})}
    for table in TABLES.values() if now else ():
        rows = await connection.execute_fetchall(
            f"""SELECT id, json_extract(record, '$.scope'), json_extract(record, '$.stale'),
            json_extract(record, '$.task') FROM {table} WHERE campaign_file = ?""",
            (campaign_file,),
        )
        for id, text, was_stale, task in rows:
            if text and (then := Scope.model_validate(json.loads(text))).agent in now:
                is_stale = has_changed(then, for_task(now[then.agent], result.pins, task))
                if is_stale is not None and is_stale != bool(was_stale):
                    await _set(connection, table, id, "stale", is_stale)
