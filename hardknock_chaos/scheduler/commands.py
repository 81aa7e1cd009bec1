"""The runs behind the commands `baseline`, `replay` and `reflex verify`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import trio

from hardknock_chaos.campaign.hashes import digest
from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.overrides import narrowed
from hardknock_chaos.campaign.plugins import NOT_INSTALLED, versions_of
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot, find_snapshot
from hardknock_chaos.errors import ExitCode, UsageError
from hardknock_chaos.evidence.files.baselines import check_replaceable, write_baseline
from hardknock_chaos.evidence.store import StoredTrial
from hardknock_chaos.reports.wording.sensitivity import forecast_lines
from hardknock_chaos.results import Record, Reflex, RunResult, Trial
from hardknock_chaos.results.changes import Inputs
from hardknock_chaos.results.gate import Baseline, Condition, detected_by
from hardknock_chaos.scheduler.against.sides import two_sides
from hardknock_chaos.scheduler.options import RunOptions
from hardknock_chaos.scheduler.pins.present import file_hashes, own_output_of, scope_now, snapshot_of
from hardknock_chaos.scheduler.run import run_workflow
from hardknock_chaos.studies.regression.forecast import Forecast
from hardknock_chaos.studies.regression.guarded_tasks import passed_tasks
from hardknock_chaos.studies.workflows.baseline import BaselineWorkflow
from hardknock_chaos.studies.workflows.replay import ReplayWorkflow, on_its_task, require_replayable
from hardknock_chaos.studies.workflows.verify import VerifyWorkflow, require_testable


class RecordedBaseline(Record):
    """A run of `baseline`, with the conditions that it found to hold and those that it dropped."""

    result: RunResult
    file: str | None
    """None if the run gave no sound answer, and the file was left as it was."""
    held: list[Condition]
    dropped: list[Condition]
    lost: list[Condition]
    """The conditions that the earlier file had and the new one lacks."""


def record_baseline(
    campaign: Campaign, file: Path, trials: int, options: RunOptions, detect: float | None = None
) -> RecordedBaseline:
    earlier = check_replaceable(file)
    note = options.progress.note
    if earlier and not detect and (detect := detected_by(earlier.conditions)):
        note(f"Keeping the --detect {detect:g} of the earlier {file}. To do without, delete that file first.")

    def announce(forecast: Forecast) -> None:
        for line in forecast_lines(forecast):
            note(line)

    workflow = partial(BaselineWorkflow, trials, detect=detect, announce=announce)
    options = replace(options, workflow=workflow, own_output=[*options.own_output, file.absolute()])
    result = run_workflow(campaign, options)
    held, dropped = (result.recorded.held, result.recorded.dropped) if result.recorded else ([], [])
    if result.exit_code != ExitCode.OK:
        return RecordedBaseline(result=result, file=None, held=held, dropped=dropped, lost=[])
    baseline = Baseline(
        baseline=campaign.name,
        target=campaign.target,
        pins=result.pins,
        inputs=_unless_only_committed(result.inputs, earlier.inputs if earlier else None),
        passed_tasks=passed_tasks(result.trials, held),
        conditions=held,
    )
    write_baseline(file, baseline)
    kept = set(map(_identity, held))
    lost = [each for each in earlier.conditions if _identity(each) not in kept] if earlier else []
    return RecordedBaseline(result=result, file=str(file), held=held, dropped=dropped, lost=lost)


def _unless_only_committed(now: Inputs | None, earlier: Inputs | None) -> Inputs | None:
    """The same values and files keep their commit, or committing a baseline would change the next one."""
    is_same = (
        now and earlier and earlier.commit and (now.values, now.files) == (earlier.values, earlier.files)
    )
    return earlier if is_same else now


def _identity(condition: Condition) -> str:
    return digest(condition.model_dump(include={"agent", "task", "profile", "faults"}))


def replay(stored: StoredTrial, original: RunResult, options: RunOptions) -> RunResult:
    """Run a stored trial again, on its snapshot and with its fault schedule.

    The agent, services and checks are those of the campaign file as it is now, so that a fix can be tried.
    The clock is the trial's, unless `options` names one."""
    require_repeatable(stored.trial, original)
    campaign = load_campaign(stored.campaign_file).model_copy(update={"seed": original.seed})
    commit = original.pins.get("against")
    require_replayable(
        stored.trial.model_copy(update={"treatment": None}) if commit else stored.trial, campaign
    )
    snapshot = trio.run(_snapshot_to_replay, original, campaign, own_output_of(campaign, options.own_output))
    workflow = partial(ReplayWorkflow, on_its_task(stored.trial, campaign))
    clock = options.clock or stored.trial.clock
    options = replace(options, workflow=workflow, snapshot=snapshot, recordings_of=original, clock=clock)
    if not commit:
        return run_workflow(campaign, options)
    with two_sides(campaign, commit, options) as (campaign, options, _):
        return run_workflow(campaign, options)


def require_repeatable(trial: Trial, original: RunResult) -> None:
    """Refuse a trial that needs more than its campaign and what is installed."""
    if original.kind == "experiment" and trial.treatment:
        raise UsageError(
            f"{trial.id} ran with a patch sent to the bridge, and its trials cannot be replayed",
            "Send it to the bridge again, or add it to the campaign's `candidates` and run that.",
        )
    used = original.pins.get("plugins", {})
    if gone := [key for key, version in versions_of(used).items() if version == NOT_INSTALLED]:
        cause = f"the run used {gone[0]} of {used[gone[0]]}, which is not installed"
        raise UsageError(cause, "Install the plugin again.")


def verify(reflex: Reflex, campaign: Campaign, options: RunOptions) -> RunResult:
    """Test a stored reflex with fresh pairs, on the workspace as it is now."""
    require_testable(reflex, campaign)
    workflow = partial(VerifyWorkflow, reflex)
    own_output = [*options.own_output, *_left_out_by_its_run(reflex, campaign, options.own_output)]
    options = replace(options, workflow=workflow, own_output=own_output)
    return run_workflow(narrowed(campaign, reflex.agent, reflex.task, reflex.profile), options)


def _left_out_by_its_run(reflex: Reflex, campaign: Campaign, own_output: Sequence[Path]) -> list[Path]:
    """The reports and baselines that the reflex's run did not count among the agent's files."""
    then = reflex.scope
    for files, more in file_hashes(campaign, reflex.agent, own_output_of(campaign, own_output)).items():
        if then and scope_now(campaign, then.agent, then.version, files).identity == then.identity:
            return more
    return []


async def _snapshot_to_replay(
    original: RunResult, campaign: Campaign, own_output: Sequence[Path]
) -> Snapshot:
    tree = original.pins["tree"]
    snapshot = await find_snapshot(tree) or await snapshot_of(campaign, own_output)
    if snapshot.tree != tree:
        commit = None if original.pins["dirty"] else original.pins["commit"]
        fix = f"Check out {commit[:12]}." if commit else "Run the campaign again."
        raise UsageError("the trial's snapshot is no longer in the cache, and the workspace has changed", fix)
    return snapshot.within(original.surroundings or snapshot.surroundings)
