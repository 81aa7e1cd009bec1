"""Recording a baseline, and preparing a run against one."""

import shlex
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

from hardknock_chaos.campaign.hashes import digest
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.errors import ExitCode, UsageError
from hardknock_chaos.evidence.files.baselines import check_replaceable, read_baseline, write_baseline
from hardknock_chaos.results import Record, RunResult
from hardknock_chaos.results.gate import Baseline, Condition
from hardknock_chaos.scheduler.run import RunOptions, conduct
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.workflows.base import Workflow
from hardknock_chaos.studies.workflows.baseline import BaselineWorkflow
from hardknock_chaos.studies.workflows.gate import GateWorkflow
from hardknock_chaos.trial.environment.secrets import redactor_for


class Recorded(Record):
    result: RunResult
    file: str | None
    """None if the run gave no sound answer, and the file was left as it was."""
    held: list[Condition]
    dropped: list[Condition]
    lost: list[Condition]
    """Those of the file that was written over, which the new one lacks."""


def record_baseline(campaign: Campaign, file: Path, trials: int, options: RunOptions) -> Recorded:
    earlier = check_replaceable(file)
    recordings: list[BaselineWorkflow] = []

    def workflow(context: WorkflowContext) -> Workflow:
        recordings.append(BaselineWorkflow(trials, context))
        return recordings[-1]

    result = conduct(
        campaign, replace(options, workflow=workflow, own_output=[*options.own_output, file.absolute()])
    )
    redact = redactor_for(campaign).value
    held, dropped = (
        [each.model_copy(update={"faults": redact(each.faults)}) for each in conditions]
        for conditions in (recordings[-1].held(), recordings[-1].dropped())
    )
    if is_sound := result.exit_code == ExitCode.OK:
        write_baseline(
            file, Baseline(baseline=campaign.name, target=campaign.target, pins=result.pins, conditions=held)
        )
    kept = set(map(_identity, held))
    lost = (
        [each for each in earlier.conditions if _identity(each) not in kept] if earlier and is_sound else []
    )
    return Recorded(
        result=result, file=str(file) if is_sound else None, held=held, dropped=dropped, lost=lost
    )


def _identity(condition: Condition) -> str:
    return digest(condition.model_dump(include={"agent", "task", "profile", "faults"}))


def screening(campaign: Campaign, file: Path, only: Collection[str]) -> Callable[[WorkflowContext], Workflow]:
    """A condition that can no longer be run is refused: leaving it out would read as a pass."""
    baseline = read_baseline(file)
    conditions = [each for each in baseline.conditions if not only or each.profile in (None, *only)]
    record = shlex.join(["hardknock-chaos", "baseline", str(campaign.file), "--file", str(file)])
    again = f"Put it back, or record the baseline again: {record}"
    if not conditions:
        raise UsageError(
            f"{file} has no condition to run", "Record it again with `hardknock-chaos baseline`."
        )
    if unguarded := sorted(set(only) - {each.profile for each in conditions}):
        raise UsageError(f"{file} has no condition of {', '.join(unguarded)}", "Leave it out of --only.")
    for each in conditions:
        if lacking := campaign.first_lacking(each.agent, each.task, each.faults, each.profile):
            raise UsageError(f"{file} guards {lacking}, which {campaign.file} no longer has", again)
        if each.profile and each.expect not in (None, expect := campaign.profiles[each.profile].expect):
            cause = f"{file} guards the profile '{each.profile}' with `expect: {each.expect}`"
            raise UsageError(f"{cause}, and it now has `expect: {expect}`", again)
        if each.basis != campaign.basis:
            cause = f"{file} is of a {each.basis} model, and {campaign.file} has a {campaign.basis} one"
            raise UsageError(cause, again)
    if only:  # the profiles that were not asked for have not changed by being left out
        asked = {
            key: value
            for key, value in baseline.pins.get("settings", {}).items()
            if not key.startswith("profiles.") or key.removeprefix("profiles.") in only
        }
        baseline = baseline.model_copy(update={"pins": baseline.pins | {"settings": asked}})
    return partial(GateWorkflow, baseline.model_copy(update={"conditions": conditions}))
