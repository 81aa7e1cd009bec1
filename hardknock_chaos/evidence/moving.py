"""Updates the stored paths of campaign files when a checkout has moved together with its evidence."""

import os
from functools import partial
from pathlib import Path

import aiosqlite

from hardknock_chaos.evidence.database import Database

_TABLES = ("runs", "reflexes", "lessons")


async def follow_move(database: Database, home: Path) -> None:
    home = Path(os.path.realpath(home))
    is_known = await database.query("SELECT 1 FROM home WHERE path = ?", os.fsencode(home))
    if not is_known and not database.is_read_only and os.access(database.path, os.W_OK):
        await database.write(partial(_move, home))


async def _move(home: Path, connection: aiosqlite.Connection) -> None:
    stored = await connection.execute_fetchall("SELECT path FROM home")
    old_home = next((Path(os.fsdecode(path)) for (path,) in stored), None)
    every_file = " UNION ".join(f"SELECT campaign_file FROM {table}" for table in _TABLES)
    for (file,) in await connection.execute_fetchall(every_file):
        if now := _moved(Path(os.fsdecode(file)), old_home, home):
            for table in _TABLES:
                await connection.execute(
                    f"UPDATE {table} SET campaign_file = ? WHERE campaign_file = ?", (os.fsencode(now), file)
                )
    await connection.execute("DELETE FROM home")
    await connection.execute("INSERT INTO home VALUES (?)", (os.fsencode(home),))


def _moved(file: Path, old_home: Path | None, home: Path) -> Path | None:
    """Where the file is now, if it came along."""
    if old_home:
        places = [os.path.normpath(home / os.path.relpath(file, old_home))]
    elif os.path.lexists(file):
        return None
    else:  # Format 1 did not say where its folder lay, so the longest ending of the path that fits is taken.
        places = [str(home.parent.joinpath(*file.parts[start:])) for start in range(1, len(file.parts))]
    return next((Path(each) for each in places if os.path.isfile(each)), None)  # noqa: PTH113
