"""The tables, the form of a record in them, and how an earlier database is brought up to date."""

import json
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import aiosqlite

from hardknock_chaos.errors import HarnessError
from hardknock_chaos.evidence.migrations.format_1_codes import ADD_CODES, ADD_UNSAFE_CALLS
from hardknock_chaos.evidence.migrations.format_1_lessons import add_tasks
from hardknock_chaos.evidence.migrations.lesson_errors import add_errors
from hardknock_chaos.results import Record

Migration = Sequence[str | Callable[[aiosqlite.Connection], Awaitable[None]]]

# The version is the number of migrations applied. Append only: users' databases have run the earlier ones.
MIGRATIONS: Sequence[Migration] = (
    (
        """CREATE TABLE runs (
            position INTEGER PRIMARY KEY,
            id TEXT NOT NULL UNIQUE,
            campaign_file BLOB NOT NULL,
            result TEXT NOT NULL
        )""",
        """CREATE TABLE trials (
            position INTEGER PRIMARY KEY,
            id TEXT NOT NULL UNIQUE,
            run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
            trial TEXT NOT NULL
        )""",
        "CREATE INDEX trials_by_run ON trials (run)",
        """CREATE TABLE artifacts (
            trial TEXT PRIMARY KEY REFERENCES trials (id) ON DELETE CASCADE,
            history BLOB NOT NULL,
            stdout BLOB NOT NULL,
            stderr BLOB NOT NULL,
            patch BLOB NOT NULL,
            recordings BLOB NOT NULL
        )""",
        # `only_run` is null once a second run has written the record.
        *(
            f"""CREATE TABLE {table} (
                position INTEGER PRIMARY KEY,
                id TEXT NOT NULL UNIQUE,
                record TEXT NOT NULL,
                only_run TEXT,
                campaign TEXT NOT NULL,
                campaign_file BLOB NOT NULL
            )"""
            for table in ("reflexes", "lessons")
        ),
        """CREATE TABLE citations (
            citer TEXT NOT NULL,
            trial TEXT NOT NULL,
            PRIMARY KEY (citer, trial)
        ) WITHOUT ROWID""",
        # `reflex` is no foreign key: `guard` may have it from an exported file.
        """CREATE TABLE firings (
            position INTEGER PRIMARY KEY,
            reflex TEXT NOT NULL,
            at TEXT NOT NULL,
            campaign TEXT NOT NULL,
            action TEXT NOT NULL,
            outcome TEXT NOT NULL,
            after TEXT NOT NULL,
            wait_ms REAL
        )""",
        "CREATE INDEX firings_by_reflex ON firings (reflex)",
    ),
    ADD_CODES,
    # `home` has one row: where the evidence folder last lay.
    (add_tasks, "CREATE TABLE home (path BLOB NOT NULL)"),
    ADD_UNSAFE_CALLS,
    # Imported lessons lie apart, where no run reads or changes them.
    (add_errors, "CREATE TABLE imported_lessons (id TEXT PRIMARY KEY, record TEXT NOT NULL)"),
)


def to_json(record: Record) -> str:
    # Unlike pydantic's writer, this one takes the lone surrogates that stand for undecodable bytes.
    return json.dumps(record.model_dump(), default=str)


async def pending(
    connection: aiosqlite.Connection, path: Path, migrations: Sequence[Migration]
) -> Sequence[Migration]:
    """The migrations that this database has yet to run. One from a later release is refused."""
    ((version,),) = await connection.execute_fetchall("PRAGMA user_version")
    if version > len(migrations):
        raise HarnessError(
            f"{path} was written by a newer hardknock-chaos "
            f"(schema {version}; this one reads up to {len(migrations)})",
            "Upgrade hardknock-chaos, or set HARDKNOCK_CHAOS_HOME to another folder.",
        )
    return migrations[version:]


async def migrate(connection: aiosqlite.Connection, path: Path, migrations: Sequence[Migration]) -> None:
    """Call inside a write transaction: of two processes only one then migrates, and wholly or not at all."""
    for migration in await pending(connection, path, migrations):
        for statement in migration:
            await (connection.execute(statement) if isinstance(statement, str) else statement(connection))
    await connection.execute(f"PRAGMA user_version = {len(migrations)}")
