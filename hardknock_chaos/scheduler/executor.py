"""Where the trials of a run are carried out."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import trio

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.dojo.snapshot import Snapshot
from hardknock_chaos.history import Billed
from hardknock_chaos.pins import Pins
from hardknock_chaos.recordings.tape import Tapes
from hardknock_chaos.results import Contract
from hardknock_chaos.scheduler.bench import open_bench, rehearse
from hardknock_chaos.scheduler.pins import contracts_of, pins_of
from hardknock_chaos.trial.bench import Bench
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

    async def run(self, spec: TrialSpec, scope: trio.CancelScope, tapes: Tapes) -> Outcome:
        """As `run_trial`."""


OpenExecutor = Callable[[Job], AbstractAsyncContextManager[Executor]]


@dataclass(frozen=True)
class Local:
    bench: Bench
    snapshot: Snapshot

    async def prepare(self) -> Prepared:
        await rehearse(self.bench)
        pins = await pins_of(self.bench, self.snapshot)
        return pins, contracts_of(self.bench, pins)

    async def run(self, spec: TrialSpec, scope: trio.CancelScope, tapes: Tapes) -> Outcome:
        return await run_trial(spec, self.bench, scope, tapes)


@asynccontextmanager
async def open_local(job: Job) -> AsyncIterator[Local]:
    async with open_bench(job.campaign, job.snapshot, job.own_output, job.charge) as bench:
        yield Local(bench, job.snapshot)
