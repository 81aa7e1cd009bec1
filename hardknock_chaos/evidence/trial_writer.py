"""Stores trials in batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import aiosqlite
import trio

from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.evidence.database import Database
from hardknock_chaos.evidence.schema import to_json
from hardknock_chaos.results import Trial


@dataclass(frozen=True, eq=False)
class _Entry:
    run: str
    trial: Trial
    artifacts: Artifacts


class TrialWriter:
    """A queue of trials to store. Those that end during a write share the next transaction and flush."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: list[_Entry] = []
        self._lock = trio.Lock()

    async def write(self, run: str, trial: Trial, artifacts: Artifacts) -> None:
        """Returns once the trial is committed, even if the caller has been cancelled."""
        self._waiting.append(own := _Entry(run, trial, artifacts))
        with trio.CancelScope(shield=True):
            async with self._lock:
                if own not in self._waiting:
                    return
                self._waiting.remove(own)
                if others := list(self._waiting):
                    try:
                        await self._database.write(partial(_insert, [own, *others]))
                    except Exception:
                        pass  # Each tries again by itself, so that an error reaches the trial that has it.
                    else:
                        del self._waiting[: len(others)]
                        return
                await self._database.write(partial(_insert, [own]))


async def _insert(entries: Sequence[_Entry], connection: aiosqlite.Connection) -> None:
    await connection.executemany(
        "INSERT INTO trials (id, run, trial) VALUES (?, ?, ?)",
        [(each.trial.id, each.run, to_json(each.trial)) for each in entries],
    )
    await connection.executemany(
        "INSERT INTO artifacts (trial, history, stdout, stderr, patch, recordings) VALUES (?, ?, ?, ?, ?, ?)",
        [(each.trial.id, *each.artifacts.packed()) for each in entries],
    )
