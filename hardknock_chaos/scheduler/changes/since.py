"""Sets a finished run beside its baseline, or else beside the campaign's last run."""

from itertools import islice
from pathlib import Path

import trio

from hardknock_chaos.analysis.contrast import contrast
from hardknock_chaos.analysis.moves import moves_of, obstacles_of
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.errors import HardknockError
from hardknock_chaos.evidence.reading import runs_before
from hardknock_chaos.evidence.store import Evidence
from hardknock_chaos.results import RunResult
from hardknock_chaos.results.changes import Changes, Since
from hardknock_chaos.results.gate import Baseline, PinChange
from hardknock_chaos.scheduler.changes.between import RunPaths, explained_changes
from hardknock_chaos.studies.workflows.base import Workflow
from hardknock_chaos.studies.workflows.gate import GateWorkflow
from hardknock_chaos.trial.environment.secrets import redactor_for

_MEASURING = ("run", "scan")
KEEPING_INPUTS = (*_MEASURING, "gate", "baseline", "replay")
_MOST_PASSED_OVER = 50


async def since_of(
    result: RunResult, campaign: Campaign, workflow: Workflow, evidence: Evidence
) -> Since | None:
    async def changes(pins: list[PinChange], before: RunResult | Baseline, file: Path | None) -> Changes:
        places = RunPaths(campaign.file, campaign.workspace.path, file)
        redactor = redactor_for(campaign)
        return await trio.to_thread.run_sync(explained_changes, pins, before, result, places, redactor)

    if result.inputs is None:
        return None
    if result.gate and isinstance(workflow, GateWorkflow):
        return Since(changes=await changes(result.gate.changed_pins, workflow.baseline, workflow.file))
    if result.kind not in _MEASURING or not (last := await _last_run(result, evidence)):
        return None
    found = contrast(last, result)
    return Since(
        run=last.run,
        changes=await changes(found.changed_pins, last, None),
        moves=moves_of(found, last, result),
        not_compared=obstacles_of(found),
    )


async def _last_run(result: RunResult, evidence: Evidence) -> RunResult | None:
    """The newest that ran to its end and had one of this run's profiles. None if it is damaged."""
    profiles = {each.profile for each in result.envelopes}

    def newest() -> RunResult | None:
        finished = (
            run
            for run in islice(runs_before(evidence.home, result), _MOST_PASSED_OVER)
            if run.kind in _MEASURING and run.status == "complete" and run.pins
        )
        alike = (it for it in finished if not profiles or any(at.profile in profiles for at in it.envelopes))
        return next(alike, None)

    try:
        last = await trio.to_thread.run_sync(newest)
        return last and await evidence.load_run(last.run)
    except HardknockError:
        return None
