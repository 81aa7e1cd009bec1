"""aiosqlite under Trio.

aiosqlite needs asyncio, so a private event loop is entered from a worker thread, once for each whole
transaction. Nothing can cancel a transaction halfway: it commits or it rolls back.
"""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypeVar

import aiosqlite
import trio

from hardknock_chaos.evidence.errors import explained, primary_code
from hardknock_chaos.evidence.place import is_on_a_network, uri_to_read
from hardknock_chaos.evidence.schema import MIGRATIONS, Migration, migrate, pending

IN_MEMORY = Path(":memory:")
LOCK_PATIENCE = 30.0
"""Seconds to wait for another writer."""

T = TypeVar("T")
Work = Callable[[aiosqlite.Connection], Awaitable[object]]


class Database:
    """One connection to the evidence, which Trio's tasks use in turn."""

    _connection: aiosqlite.Connection

    def __init__(self, path: Path, *, is_read_only: bool = False) -> None:
        self.path = path
        self.is_read_only = is_read_only
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._lock = trio.Lock()

    async def query(self, sql: str, *parameters: object) -> list[Any]:
        async def fetch() -> list[Any]:
            return list(await self._connection.execute_fetchall(sql, parameters))

        return await self._enter(fetch)

    async def write(self, work: Work) -> None:
        """Runs `work` as one transaction, even if the caller has been cancelled."""
        with trio.CancelScope(shield=True):
            await self._enter(lambda: self._transaction(work))

    async def _enter(self, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
        async with self._lock:
            with explained(self.path):
                return await trio.to_thread.run_sync(lambda: self._runner.run(start()))

    async def _transaction(self, work: Work) -> None:
        await self._connection.execute("BEGIN IMMEDIATE")
        try:
            await work(self._connection)
            await self._connection.commit()
        except BaseException:
            await self._connection.rollback()
            raise

    async def _connect(self, migrations: Sequence[Migration]) -> None:
        place = uri_to_read(self.path) if self.is_read_only else self.path
        self._connection = await _connection_to(place)
        is_old = await pending(self._connection, self.path, migrations)
        if self.is_read_only and is_old:  # It is brought up to date in a temporary copy.
            original, self._connection = self._connection, await _connection_to("")
            try:
                await original.backup(self._connection)
            finally:
                await original.close()
        elif not self.is_read_only and is_on_a_network(self.path):
            await self._set_journal("DELETE")
        elif is_old:
            await self._set_journal("WAL")
        await self._connection.execute("PRAGMA foreign_keys = ON")
        if is_old:
            await self._transaction(lambda connection: migrate(connection, self.path, migrations))
        if self.is_read_only:
            await self._connection.execute("PRAGMA query_only = ON")

    async def _set_journal(self, mode: str) -> None:
        # When two processes do this at once, SQLite refuses one of them without waiting.
        deadline = time.monotonic() + LOCK_PATIENCE
        while True:
            try:
                await self._connection.execute_fetchall(f"PRAGMA journal_mode = {mode}")
                return
            except sqlite3.OperationalError as error:
                if primary_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
            await asyncio.sleep(0.02)

    def _close(self) -> None:
        with explained(self.path), self._runner:
            if hasattr(self, "_connection"):
                self._runner.run(self._connection.close())


async def _connection_to(place: Path | str) -> aiosqlite.Connection:
    """A text is a URI. A backup uses its target from the thread of its source."""
    return await aiosqlite.connect(
        place,
        timeout=LOCK_PATIENCE,
        isolation_level=None,
        uri=isinstance(place, str),
        check_same_thread=False,
    )


@asynccontextmanager
async def open_database(
    path: Path, migrations: Sequence[Migration] = MIGRATIONS, *, is_read_only: bool = False
) -> AsyncIterator[Database]:
    database = Database(path, is_read_only=is_read_only)
    try:
        await database._enter(lambda: database._connect(migrations))
        yield database
    finally:
        with trio.CancelScope(shield=True):
            async with database._lock:
                await trio.to_thread.run_sync(database._close)
