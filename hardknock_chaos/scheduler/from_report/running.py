"""Replays a report's trial on the files as they are now, and takes a report's reflex into the evidence."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import trio

from hardknock_chaos.campaign.loading.loader import check_this_host
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.files.reports import Report
from hardknock_chaos.evidence.store import open_evidence
from hardknock_chaos.results import Reflex, RunResult, Trial
from hardknock_chaos.scheduler.against.sides import two_sides
from hardknock_chaos.scheduler.checkouts import require_own_commit
from hardknock_chaos.scheduler.commands import require_repeatable
from hardknock_chaos.scheduler.from_report.vetting import own_faults, require_own_strategy
from hardknock_chaos.scheduler.options import RunOptions
from hardknock_chaos.scheduler.pins.present import own_output_of, snapshot_of
from hardknock_chaos.scheduler.recordings import RecordingStore
from hardknock_chaos.scheduler.run import run_workflow
from hardknock_chaos.studies.workflows.replay import (
    ReplayWorkflow,
    controls_for,
    on_its_task,
    require_replayable,
)


def replay_from(report: Report, trial: Trial, campaign: Campaign, options: RunOptions) -> RunResult:
    """Run it with its seed, faults, task, clock and reflex. Controls come first, to judge it by."""
    original = report.result
    require_repeatable(trial, original)
    loaded, campaign = campaign, campaign.model_copy(update={"seed": original.seed})
    own_output = [*options.own_output, *([report.path.absolute()] if report.path.is_file() else [])]
    options = replace(options, own_output=own_output, clock=options.clock or trial.clock)
    with ExitStack() as sides:
        if commit := original.pins.get("against"):
            commit = require_own_commit(commit, campaign)
            snapshot = trio.run(snapshot_of, campaign, own_output_of(campaign, own_output))
            campaign, options, _ = sides.enter_context(
                two_sides(campaign, commit, replace(options, snapshot=snapshot))
            )
        require_replayable(trial.model_copy(update={"treatment": None}) if commit else trial, campaign)
        if (fix := trial.treatment) and fix.strategy:
            require_own_strategy(fix.strategy, fix.service, campaign)
        faults, now = own_faults(trial.faults, campaign), on_its_task(trial, campaign)
        _require_cassettes(now, campaign)
        check_this_host(loaded)  # Only now, since a service with no recording also needs its live address.
        workflow = partial(ReplayWorkflow, now, faults=faults, controls=controls_for(trial, original.trials))
        return run_workflow(campaign, replace(options, workflow=workflow))


def _require_cassettes(trial: Trial, campaign: Campaign) -> None:
    """A new recording would not be the run's, and would be written to the checkout."""
    for name in RecordingStore(campaign).index.lacking(trial.agent, trial.task, for_control=True):
        if cassette := campaign.services[name].cassette:
            raise UsageError(
                f"{cassette} has no recording of '{name}' for this trial, and a report holds none",
                "Commit the cassette that the run used. Or run the campaign here, which records one.",
            )


async def adopt_reflex(reflex: Reflex, report: Report, campaign: Campaign) -> None:
    """Store it to be verified here. A report is data, so its trials give the reflex no support."""
    require_own_strategy(reflex.strategy, reflex.service, campaign)
    own_faults(reflex.provenance.get("condition", {}).get("faults", ()), campaign)
    untested = reflex.model_copy(
        update={"status": "candidate", "reason": None, "comparisons": [], "after": None, "added_ms": None}
    )
    async with open_evidence() as evidence:
        await evidence.import_reflex(untested, report.result, campaign.file)
