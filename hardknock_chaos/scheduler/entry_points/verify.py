"""Testing a stored reflex with fresh pairs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.errors import UsageError
from hardknock_chaos.results import Reflex, RunResult
from hardknock_chaos.scheduler.pins.present import file_hashes, own_output_of, scope_now
from hardknock_chaos.scheduler.run import RunOptions, conduct
from hardknock_chaos.studies.workflows.verify import VerifyWorkflow, still_needs


def verify(reflex: Reflex, campaign: Campaign, options: RunOptions) -> RunResult:
    """On the workspace as it is now."""
    _require_its_parts(reflex, campaign)
    if needs := still_needs(reflex, campaign):
        raise UsageError(f"{reflex.reflex_id} cannot be tested yet", f"It needs {needs.rstrip('.')}.")
    narrowed = {
        "agents": {reflex.agent: campaign.agents[reflex.agent]},
        "tasks": {reflex.task: campaign.tasks[reflex.task]},
        "profiles": {reflex.profile: campaign.profiles[reflex.profile]},
        "candidates": {},
    }
    workflow = partial(VerifyWorkflow, reflex)
    own_output = [*options.own_output, *_left_out_by_its_run(reflex, campaign, options.own_output)]
    options = replace(options, workflow=workflow, own_output=own_output)
    return conduct(campaign.model_copy(update=narrowed), options)


def _left_out_by_its_run(reflex: Reflex, campaign: Campaign, own_output: Sequence[Path]) -> list[Path]:
    for files, more in file_hashes(campaign, reflex.agent, own_output_of(campaign, own_output)).items():
        if (then := reflex.scope) and scope_now(
            campaign, then.agent, then.version, files
        ).identity == then.identity:
            return more
    return []


def _require_its_parts(reflex: Reflex, campaign: Campaign) -> None:
    faults = [{"service": reflex.service}, *reflex.provenance["condition"]["faults"]]
    if lacking := campaign.first_lacking(reflex.agent, reflex.task, faults, reflex.profile):
        raise UsageError(
            f"{campaign.file} lacks {lacking}, which {reflex.reflex_id} is about",
            "Put it back, or name another campaign with --campaign.",
        )
    if campaign.basis != reflex.basis:
        raise UsageError(
            f"the model was {reflex.basis} for the reflex, and is {campaign.basis} in {campaign.file}",
            "Such evidence is never pooled. Run the campaign: it proposes a reflex of its own.",
        )
