"""The migration that gives each stored lesson the errors of its trials. A damaged row is left as it is."""

import json
import zlib
from contextlib import suppress

import aiosqlite

from hardknock_chaos.evidence.lesson_errors import with_errors
from hardknock_chaos.results import Lesson, RunResult


async def add_errors(connection: aiosqlite.Connection) -> None:
    results: dict[str, RunResult] = {}
    for id, record in await connection.execute_fetchall("SELECT id, record FROM lessons"):
        with suppress(ValueError, TypeError, KeyError, zlib.error, aiosqlite.OperationalError):
            lesson = Lesson.model_validate(json.loads(record))
            for run in set(lesson.runs) - set(results):
                for (text,) in await connection.execute_fetchall(
                    "SELECT result FROM runs WHERE id = ?", (run,)
                ):
                    results[run] = RunResult.model_validate(json.loads(text))
            own = [results[run] for run in lesson.runs if run in results]
            lesson = await with_errors(lesson, own, lambda sql, ids: connection.execute_fetchall(sql, (ids,)))
            text = json.dumps(lesson.model_dump())
            await connection.execute("UPDATE lessons SET record = ? WHERE id = ?", (text, id))
