"""Where the trials of a run are carried out."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import trio

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.history import Billed
from hardknock_chaos.recordings.recording import Recordings
from hardknock_chaos.results import Contract
from hardknock_chaos.results.pins import Pins
from hardknock_chaos.scheduler.pins.pins import contracts_of, pins_of
from hardknock_chaos.scheduler.resources.setup import open_resources, rehearse
from hardknock_chaos.trial.context import RunResources
from hardknock_chaos.trial.run import run_trial
from hardknock_chaos.trial.spec import Outcome, TrialSpec

Prepared = tuple[Pins, list[Contract]]


@dataclass(frozen=True)
class Job:
    campaign: Campaign
    snapshot: Snapshot
    own_output: Sequence[Path]
    charge: Callable[[Billed], None]
    note: Callable[[str], None]


class Executor(Protocol):
    async def prepare(self) -> Prepared:
        """Refuse whatever keeps trials from running, and say what their results will be results of."""

    async def run(self, spec: TrialSpec, scope: trio.CancelScope, recordings: Recordings) -> Outcome:
        """As `run_trial`."""


OpenExecutor = Callable[[Job], AbstractAsyncContextManager[Executor]]


@dataclass(frozen=True)
class LocalExecutor:
    resources: RunResources
    snapshot: Snapshot

    async def prepare(self) -> Prepared:
        await rehearse(self.resources)
        pins = await pins_of(self.resources, self.snapshot)
        return pins, contracts_of(self.resources, pins)

    async def run(self, spec: TrialSpec, scope: trio.CancelScope, recordings: Recordings) -> Outcome:
        return await run_trial(spec, self.resources, scope, recordings)


@asynccontextmanager
async def open_local(job: Job) -> AsyncIterator[LocalExecutor]:
    async with open_resources(job.campaign, job.snapshot, job.own_output, job.charge) as resources:
        yield LocalExecutor(resources, job.snapshot)
