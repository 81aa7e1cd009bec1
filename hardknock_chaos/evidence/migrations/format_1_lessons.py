"""The migration that gives each lesson of format 1 its task. A damaged row is left as it is."""

import json
from contextlib import suppress

import aiosqlite

from hardknock_chaos.analysis.lessons.format_1 import by_task, tasks_of
from hardknock_chaos.results import Lesson, Trial


async def add_tasks(connection: aiosqlite.Connection) -> None:
    runs: dict[str, list[Trial]] = {}
    first_tasks: dict[str, str | None] = {}
    rows = "SELECT id, record, only_run, campaign, campaign_file FROM lessons ORDER BY position"
    for id, record, *origin in await connection.execute_fetchall(rows):
        with suppress(ValueError, TypeError, KeyError):
            lesson = Lesson.model_validate(json.loads(record))
            for run in set(lesson.runs) - set(runs):
                stored = await connection.execute_fetchall("SELECT trial FROM trials WHERE run = ?", (run,))
                runs[run] = [Trial.model_validate(json.loads(trial)) for (trial,) in stored]
            own = {run: runs[run] for run in lesson.runs}
            tasks = tasks_of(lesson, {trial.id: trial for trials in own.values() for trial in trials})
            parts = by_task(lesson, own, first_tasks.setdefault(lesson.topic, next(iter(tasks), None)))
            await connection.execute("DELETE FROM citations WHERE citer = ?", (id,))
            for part in parts:
                await connection.execute(
                    """INSERT INTO lessons (id, record, only_run, campaign, campaign_file)
                    VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET record = excluded.record""",
                    (part.lesson_id, json.dumps(part.model_dump()), *origin),
                )
                cited = [(part.lesson_id, trial) for trial in part.cited]
                await connection.executemany("INSERT INTO citations VALUES (?, ?)", cited)
