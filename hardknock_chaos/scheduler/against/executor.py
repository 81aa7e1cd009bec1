"""The executor of `run --against`, which has a pool of worktrees for each side."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

import trio

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.overrides import on_clock
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.errors import UsageError
from hardknock_chaos.recordings.recording import Recordings
from hardknock_chaos.results.fixes import WORKING_TREE
from hardknock_chaos.scheduler.executor import Job, LocalExecutor, Prepared, open_local
from hardknock_chaos.scheduler.pins.pins import contracts_of, pins_of
from hardknock_chaos.scheduler.resources.setup import check_workspace
from hardknock_chaos.trial.spec import Outcome, TrialSpec, layout_of


@dataclass(frozen=True)
class Sides:
    """The campaign of each side, and the snapshot that both start from."""

    commit: str
    base: Snapshot
    at_ref: Campaign
    now: Campaign
    """Its one candidate has the patch from `base` to the present files."""


@dataclass(frozen=True)
class TwoSides:
    """Runs the trials of the working tree on one side, and all others at the ref."""

    job: Job
    commit: str
    at_ref: LocalExecutor
    now: LocalExecutor

    async def prepare(self) -> Prepared:
        """The pins are those of the present files, which the answer is about."""
        try:
            await check_workspace(self.at_ref.resources)
        except UsageError as error:
            raise UsageError(f"At commit {self.commit[:12]}: {error.cause}", error.fix) from error
        campaign = self.now.resources.campaign
        layout = layout_of(next(iter(campaign.tasks.values())), campaign, campaign.candidates[WORKING_TREE])
        async with self.now.resources.dojo.slot(layout):  # Its `setup` must work too.
            resources = replace(self.now.resources, campaign=self.job.campaign)
        pins = await pins_of(resources, self.job.snapshot)
        pins |= {"against": self.commit, "candidates": {WORKING_TREE: self.commit}}
        return pins, contracts_of(resources, pins)

    async def run(self, spec: TrialSpec, scope: trio.CancelScope, recordings: Recordings) -> Outcome:
        return await (self.now if spec.request.treatment else self.at_ref).run(spec, scope, recordings)


@asynccontextmanager
async def open_sides(sides: Sides, job: Job) -> AsyncIterator[TwoSides]:
    def job_of(campaign: Campaign) -> Job:
        return replace(job, campaign=on_clock(campaign, job.campaign.clock), snapshot=sides.base)

    async with (
        open_local(job_of(sides.at_ref)) as at_ref,
        open_local(replace(job_of(sides.now), note=lambda _: None)) as now,
    ):
        yield TwoSides(job, sides.commit, at_ref, now)
