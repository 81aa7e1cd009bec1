"""The executor of `run --against`, which has a pool of worktrees for each side."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

import trio

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.overrides import on_clock
from hardknock_chaos.dojo.files import in_thread
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.errors import UsageError
from hardknock_chaos.recordings.recording import Recordings
from hardknock_chaos.results.fixes import WORKING_TREE
from hardknock_chaos.scheduler.against.trees import Trees
from hardknock_chaos.scheduler.executor import Job, LocalExecutor, Prepared, open_local
from hardknock_chaos.scheduler.pins.pins import contracts_of, pins_of
from hardknock_chaos.scheduler.resources.setup import check_workspace
from hardknock_chaos.studies.against.survey import UNDONE
from hardknock_chaos.trial.spec import Outcome, TrialSpec, layout_of


@dataclass(frozen=True)
class Sides:
    """The campaign of each side, and the snapshots that they start from."""

    commit: str
    trees: Trees
    at_ref: Campaign
    now: Campaign
    """Its one candidate has the patch from the trees' `base` to the present files."""
    undone: Callable[[], Campaign]
    """The ref's, among the present files that git tracks no change to. It blocks, and few runs need it."""


@dataclass(frozen=True)
class TwoSides:
    """Runs the trials of the working tree on one side, and all others at the ref."""

    job: Job
    sides: Sides
    at_ref: LocalExecutor
    now: LocalExecutor
    _making_undone: trio.Lock = field(default_factory=trio.Lock)

    async def prepare(self) -> Prepared:
        """The pins are those of the present files, which the answer is about."""
        try:
            await check_workspace(self.at_ref.resources)
        except UsageError as error:
            raise UsageError(f"At commit {self.sides.commit[:12]}: {error.cause}", error.fix) from error
        campaign = self.now.resources.campaign
        layout = layout_of(next(iter(campaign.tasks.values())), campaign, campaign.candidates[WORKING_TREE])
        async with self.now.resources.dojo.slot(layout):  # Its `setup` must work too.
            pass
        async with open_local(_job_of(self.job, self.job.campaign, self.job.snapshot)) as in_place:
            resources = in_place.resources  # A side's would name a copy, which is another in each run.
            pins = await pins_of(resources, self.job.snapshot)
        pins |= {"against": self.sides.commit, "candidates": {WORKING_TREE: self.sides.commit}}
        return pins, contracts_of(resources, pins)

    async def run(self, spec: TrialSpec, scope: trio.CancelScope, recordings: Recordings) -> Outcome:
        if spec.request.comparison == UNDONE:
            async with self._making_undone:
                campaign = await in_thread("copy the repository", self.sides.undone)
            async with open_local(_job_of(self.job, campaign, self.sides.trees.undone)) as undone:
                return await undone.run(spec, scope, recordings)
        return await (self.now if spec.request.treatment else self.at_ref).run(spec, scope, recordings)


@asynccontextmanager
async def open_sides(sides: Sides, job: Job) -> AsyncIterator[TwoSides]:
    async with (
        open_local(replace(_job_of(job, sides.at_ref, sides.trees.base), note=job.note)) as at_ref,
        open_local(_job_of(job, sides.now, sides.trees.base)) as now,
    ):
        yield TwoSides(job, sides, at_ref, now)


def _job_of(job: Job, side: Campaign, snapshot: Snapshot) -> Job:
    """It makes no notes, which would be the same for every side."""
    return replace(job, campaign=on_clock(side, job.campaign.clock), snapshot=snapshot, note=lambda _: None)
