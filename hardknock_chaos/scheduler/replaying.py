"""Running a stored trial again, on its snapshot and with its fault schedule."""

from dataclasses import replace
from functools import partial

import trio

from hardknock_chaos.campaign.loader import load_campaign
from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.dojo.snapshot import Snapshot, find_snapshot
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.store import StoredTrial, evidence_home
from hardknock_chaos.results import RunResult, Trial
from hardknock_chaos.scheduler.bench import snapshot_of
from hardknock_chaos.scheduler.run import Commission, conduct
from hardknock_chaos.studies.rerun import Rerun


def replay(stored: StoredTrial, original: RunResult, commission: Commission) -> RunResult:
    """The agent, services and checks are those of the campaign file as it is now, so a fix can be tried."""
    campaign = load_campaign(stored.campaign_file).model_copy(update={"seed": original.seed})
    _require_its_parts(stored.trial, campaign)
    snapshot = trio.run(_snapshot, original, campaign, commission)
    agenda = partial(Rerun, stored.trial)
    return conduct(campaign, replace(commission, agenda=agenda, snapshot=snapshot, recordings_of=original))


def _require_its_parts(trial: Trial, campaign: Campaign) -> None:
    task = campaign.tasks.get(trial.task)
    candidate = trial.treatment.id if trial.treatment and not trial.treatment.strategy else None
    needed = [
        ("agent", trial.agent, trial.agent in campaign.agents),
        ("task", trial.task, task is not None),
        ("candidate", candidate, candidate in (None, *campaign.candidates)),
        ("mutant", trial.mutant, trial.mutant in (None, *(task.all_mutants if task else ()))),
        *(
            ("service", each.get("service"), each.get("service") in (None, *campaign.services))
            for each in trial.faults
        ),
    ]
    for noun, name, is_there in needed:
        if not is_there:
            raise UsageError(
                f"{campaign.file} no longer has the {noun} '{name}' of {trial.id}", "Put it back."
            )


async def _snapshot(original: RunResult, campaign: Campaign, commission: Commission) -> Snapshot:
    tree = original.pins["tree"]
    snapshot = await find_snapshot(tree) or await snapshot_of(
        campaign, [evidence_home(), *commission.own_output]
    )
    if snapshot.tree != tree:
        commit = original.pins["commit"]
        fix = (
            f"Check out {commit[:12]}."
            if commit and not original.pins["dirty"]
            else "Run the campaign again."
        )
        raise UsageError("the trial's snapshot is no longer in the cache, and the workspace has changed", fix)
    return snapshot
