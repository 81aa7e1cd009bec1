"""The executor, which is where a run's trials are carried out: on this machine, or on a cluster."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import trio

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.clock.library import CannotSkip
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.history import Billed
from hardknock_chaos.recordings.recording import Recordings
from hardknock_chaos.results import Contract
from hardknock_chaos.results.pins import Pins
from hardknock_chaos.scheduler.pins.pins import contracts_of, pins_of
from hardknock_chaos.scheduler.resources.setup import check_workspace, open_resources
from hardknock_chaos.trial.context import RunResources
from hardknock_chaos.trial.run import run_trial
from hardknock_chaos.trial.spec import Outcome, TrialSpec

Prepared = tuple[Pins, list[Contract]]


@dataclass(frozen=True)
class Job:
    """What an executor is given to run a run's trials."""

    campaign: Campaign
    snapshot: Snapshot
    own_output: Sequence[Path]
    charge: Callable[[Billed], None]
    note: Callable[[str], None]
    repin: Callable[[Pins], None] = lambda pins: None
    """Tells the run of pins that have changed since `prepare`, as when a worker joins late."""


class Executor(Protocol):
    """A place that runs trials."""

    async def prepare(self) -> Prepared:
        """Refuse whatever would keep trials from running, and return the run's pins and contracts."""

    async def run(self, spec: TrialSpec, scope: trio.CancelScope, recordings: Recordings) -> Outcome:
        """Run one trial, as `run_trial` does."""


OpenExecutor = Callable[[Job], AbstractAsyncContextManager[Executor]]


@dataclass(frozen=True)
class LocalExecutor:
    """Runs trials on this machine."""

    resources: RunResources
    snapshot: Snapshot

    async def prepare(self) -> Prepared:
        await check_workspace(self.resources)
        pins = await pins_of(self.resources, self.snapshot)
        return pins, contracts_of(self.resources, pins)

    async def run(self, spec: TrialSpec, scope: trio.CancelScope, recordings: Recordings) -> Outcome:
        return await run_trial(spec, self.resources, scope, recordings)


@asynccontextmanager
async def open_local(job: Job) -> AsyncIterator[LocalExecutor]:
    async with open_resources(job.campaign, job.snapshot, job.own_output, job.charge) as resources:
        if isinstance(resources.clock_library, CannotSkip):
            job.note(f"Waits will take their real time. {resources.clock_library}")
        yield LocalExecutor(resources, job.snapshot)
