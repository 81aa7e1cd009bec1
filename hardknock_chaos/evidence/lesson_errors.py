"""Gives a lesson the errors of its stored trials."""

import json
import zlib
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

from hardknock_chaos.analysis.lessons.errors import errors_of, trials_to_read
from hardknock_chaos.history import History
from hardknock_chaos.results import Lesson, RunResult, Trial

_FAILURES = """SELECT trials.trial, history FROM trials JOIN artifacts ON artifacts.trial = trials.id
    WHERE trials.id IN (SELECT value FROM json_each(?)) AND json_extract(trials.trial, '$.verdict') = 'fail'
    ORDER BY position LIMIT 3"""


async def with_errors(
    lesson: Lesson, results: Sequence[RunResult], query: Callable[[str, str], Awaitable[Iterable[Any]]]
) -> Lesson:
    """`results` have the pairs that it cites. Errors that it has already are kept."""
    found = {}
    for field, ids in trials_to_read(lesson, results).items():
        if ids and not getattr(lesson, field):
            found[field] = errors_of(
                (
                    Trial.model_validate(json.loads(trial)),
                    History.from_jsonl(zlib.decompress(packed).decode()),
                )
                for trial, packed in await query(_FAILURES, json.dumps(ids))
            )
    return lesson.model_copy(update=found)
