"""Running a stored trial again, on its snapshot and with its fault schedule."""

from dataclasses import replace
from functools import partial

import trio

from hardknock_chaos.campaign.loader import load_campaign
from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.campaign.tasks import NOOP
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.store import StoredTrial
from hardknock_chaos.results import RunResult, Trial
from hardknock_chaos.scheduler.present import own_output_of
from hardknock_chaos.scheduler.run import Commission, conduct
from hardknock_chaos.scheduler.snapshots import snapshot_to_replay
from hardknock_chaos.studies.rerun import Rerun


def replay(stored: StoredTrial, original: RunResult, commission: Commission) -> RunResult:
    """The agent, services and checks are those of the campaign file as it is now, so a fix can be tried."""
    if original.kind == "experiment" and stored.trial.treatment:
        raise UsageError(
            f"{stored.trial.id} ran with a patch sent to the bridge, and such patches are not stored",
            "Send it to the bridge again, or add it to the campaign's `candidates` and run that.",
        )
    campaign = load_campaign(stored.campaign_file).model_copy(update={"seed": original.seed})
    _require_its_parts(stored.trial, campaign)
    snapshot = trio.run(
        snapshot_to_replay, original, campaign, own_output_of(campaign, commission.own_output)
    )
    agenda = partial(Rerun, stored.trial)
    return conduct(campaign, replace(commission, agenda=agenda, snapshot=snapshot, recordings_of=original))


def _require_its_parts(trial: Trial, campaign: Campaign) -> None:
    lacking = campaign.first_lacking(trial.agent, trial.task, trial.faults)
    if not lacking and trial.mutant not in (None, NOOP, *campaign.tasks[trial.task].mutants):
        lacking = f"the mutant '{trial.mutant}'"
    if (fix := trial.treatment) and not fix.strategy and fix.id not in campaign.candidates:
        lacking = f"the candidate '{fix.id}'"
    if lacking:
        raise UsageError(f"{campaign.file} no longer has {lacking} of {trial.id}", "Put it back.")
