"""Running a stored trial again, on its snapshot and with its fault schedule."""

from dataclasses import replace
from functools import partial

import trio

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.tasks import NOOP
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.store import StoredTrial
from hardknock_chaos.results import RunResult, Trial
from hardknock_chaos.scheduler.pins.present import own_output_of
from hardknock_chaos.scheduler.resources.snapshots import snapshot_to_replay
from hardknock_chaos.scheduler.run import RunOptions, conduct
from hardknock_chaos.studies.workflows.replay import ReplayWorkflow


def replay(stored: StoredTrial, original: RunResult, options: RunOptions) -> RunResult:
    """The agent, services and checks are those of the campaign file as it is now, so a fix can be tried."""
    if original.kind == "experiment" and stored.trial.treatment:
        raise UsageError(
            f"{stored.trial.id} ran with a patch sent to the bridge, and such patches are not stored",
            "Send it to the bridge again, or add it to the campaign's `candidates` and run that.",
        )
    campaign = load_campaign(stored.campaign_file).model_copy(update={"seed": original.seed})
    _require_its_parts(stored.trial, campaign)
    snapshot = trio.run(snapshot_to_replay, original, campaign, own_output_of(campaign, options.own_output))
    workflow = partial(ReplayWorkflow, stored.trial)
    return conduct(campaign, replace(options, workflow=workflow, snapshot=snapshot, recordings_of=original))


def _require_its_parts(trial: Trial, campaign: Campaign) -> None:
    lacking = campaign.first_lacking(trial.agent, trial.task, trial.faults)
    if not lacking and trial.mutant not in (None, NOOP, *campaign.tasks[trial.task].mutants):
        lacking = f"the mutant '{trial.mutant}'"
    if (fix := trial.treatment) and not fix.strategy and fix.id not in campaign.candidates:
        lacking = f"the candidate '{fix.id}'"
    if lacking:
        raise UsageError(f"{campaign.file} no longer has {lacking} of {trial.id}", "Put it back.")
