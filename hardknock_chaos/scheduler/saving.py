"""Storing a run's summary as it goes, so that a run that is killed, or looked at meanwhile, has envelopes."""

from pathlib import Path
from time import process_time

import trio

from hardknock_chaos.evidence.store import Evidence
from hardknock_chaos.results import RunResult
from hardknock_chaos.scheduler.state import RunState

_SECONDS_BETWEEN_SAVES = 2.0
_SHARE_SPENT_SAVING = 0.01
"""A result costs more to work out the more trials it has."""


class Saver:
    def __init__(self, evidence: Evidence, state: RunState, campaign_file: Path) -> None:
        self.behind = 0
        """By how many finished trials a resumed run trails its stored summary, which stands until then."""
        self._evidence = evidence
        self._state = state
        self._campaign_file = campaign_file
        self._cost = 0.0

    async def keep_saving(self) -> None:
        while True:
            await trio.sleep(max(_SECONDS_BETWEEN_SAVES, self._cost / _SHARE_SPENT_SAVING))
            await self.save_so_far()

    async def save_so_far(self) -> None:
        if self.behind > 0:
            return
        began = process_time()
        result = await trio.to_thread.run_sync(self._state.draft(None))
        self._cost = process_time() - began
        await self.save_as_running(result)

    async def save_as_running(self, result: RunResult) -> None:
        running = result.model_copy(update={"status": "running", "exit_code": None})
        await self._evidence.save_run(running, self._campaign_file)
