"""The unfinished run that `--resume` continues, and the check that it is still the same experiment."""

from dataclasses import dataclass
from pathlib import Path

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.errors import ExitCode, UsageError
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.evidence.running.run_files import InventoryFile, PendingReport
from hardknock_chaos.evidence.store import Evidence
from hardknock_chaos.history import Billed, History, Noted
from hardknock_chaos.results import RunResult, Trial
from hardknock_chaos.results.base import FAULT_FREE, WHOLE_SET
from hardknock_chaos.results.gate import Gate
from hardknock_chaos.results.pins import Pins, pin_changes
from hardknock_chaos.scheduler.resume.inputs import RunInputs
from hardknock_chaos.studies.workflows.base import Workflow

# `code.` is here because changed code is refused by the name of its file.
_MAY_CHANGE = ("commit", "dirty", "code.", "models.", "versions.python", "versions.git", "versions.os")


@dataclass(frozen=True)
class Unfinished:
    """A stored run whose lock this process holds."""

    result: RunResult
    recorded: list[tuple[Trial, Artifacts]]
    """Its fault-free trials that succeeded, with what they recorded."""
    spent: float


async def claim_unfinished(evidence: Evidence, campaign: Campaign, workflow: Workflow) -> Unfinished | None:
    file, is_newest = campaign.file.resolve(), True
    listings = [each for each in await evidence.runs() if Path(each.campaign_file).resolve() == file]
    if workflow.kind == "gate":  # A gate that has completed supersedes the nights before it.
        done = (at for at, each in enumerate(listings) if (each.kind, each.status) == ("gate", "complete"))
        listings = listings[: next(done, len(listings)) + 1]
    for listing in listings:
        if not (is_newest or listing.status != "complete"):
            continue
        if not _has_same_purpose(result := await evidence.load_run(listing.run), workflow):
            continue
        if _is_unfinished(evidence, result, is_newest) and evidence.liveness.claim(listing.run):
            result = await evidence.load_run(listing.run)  # Another process may have finished it meanwhile.
            if _is_unfinished(evidence, result, is_newest):
                return await _unfinished(evidence, result)
            evidence.liveness.release(listing.run)
        is_newest = False
    return None


def lacks_trials(run: RunResult) -> bool:
    """Whether the run was cut short, had trials that broke, or had a search that ran out of trials."""
    is_starved = any(each.code == "search_starved" for each in run.caveats)
    return run.status != "complete" or run.exit_code == ExitCode.HARNESS or is_starved


def settle(home: Path, run: RunResult) -> None:
    """Delete what a resume would have needed. Call it once the run's reports are written."""
    PendingReport(home, run.run).clear()
    if not lacks_trials(run):
        InventoryFile(home, run.run).discard()


def _is_unfinished(evidence: Evidence, run: RunResult, is_newest: bool) -> bool:
    """The newest run is unfinished, even if complete, while it lacks its reports or some trials."""
    is_owed = is_newest and (lacks_trials(run) or PendingReport(evidence.home, run.run).exists())
    return run.status != "complete" or is_owed


def _has_same_purpose(result: RunResult, workflow: Workflow) -> bool:
    """A run that ended before it had pins has no trials either, and is passed over."""

    def guarded(gate: Gate | None) -> list[str]:
        conditions = gate.conditions if gate else ()
        own = (each for each in conditions if each.step_change in (None, "gone"))
        return [each.condition.model_dump_json() for each in own]

    is_alike = result.kind == workflow.kind and "tree" in result.pins
    return is_alike and guarded(result.gate) == guarded(workflow.findings().get("gate"))


async def _unfinished(evidence: Evidence, result: RunResult) -> Unfinished:
    recorded, spent = [], 0.0
    for trial in result.trials:
        if trial.purpose in FAULT_FREE and trial.succeeded:
            recorded.append((trial, (await evidence.load_trial(trial.id)).artifacts))
        if trial.cost is None and trial.models:  # Estimated bills count toward the limit too.
            history = (await evidence.load_trial(trial.id)).artifacts.history
            spent += sum(bill.cost or 0 for bill in history.of(Billed))
        spent += trial.cost or 0
    return Unfinished(result, recorded, spent)


def refuse_changes(before: RunResult, campaign: Campaign, pins: Pins, inputs: RunInputs) -> None:
    """Refuse to resume a run whose pins, files or seed have changed."""
    others, files = inputs.others, f" ({a_few_of(inputs.in_workspace)})" if inputs.in_workspace else ""
    in_words = {
        "tree": f"the workspace's files{files}",
        "settings.task_set": "the task set's rows",
        f"graders.{WHOLE_SET}": "the task set's files",
        "versions.hardknock_chaos": "the version of hardknock-chaos",
    }
    changed = [
        f"the value of {change.pin.removeprefix('variables.')}"
        if change.pin.startswith("variables.")
        else in_words.get(change.pin, change.pin.removeprefix("settings."))
        for change in pin_changes(before.pins, pins)
        if not change.pin.startswith(_MAY_CHANGE)
    ]
    if others:
        changed.append(f"files that the agents, checks or services may load ({a_few_of(others)})")
    if campaign.seed not in (None, before.seed):
        changed.append(f"the seed (it was {before.seed})")
    if changed:
        only = " and give the same --only" if any(name.startswith("profiles.") for name in changed) else ""
        unloaded = " A new run leaves out the files that git ignores." if others else ""
        raise UsageError(
            f"{before.run} cannot be resumed, because this has changed since: {', '.join(changed)}",
            f"Put it back{only}, or start a new run without --resume.{unloaded}",
        )
    if others is None:
        raise UsageError(
            f"{before.run} cannot be resumed, because the list of the files that it began with is lost",
            "Start a new run without --resume. If you move or cache the evidence folder, take all of it.",
        )


async def store_lost_trials(evidence: Evidence, run: RunResult, died_ns: int) -> list[Trial]:
    """Store the trials that were under way when the run died, as cancelled, and return them."""
    stored = {trial.id for trial in run.trials}
    lost = []
    for trial, launched_ns in evidence.launch_log(run.run).read():
        if trial.id not in stored:
            longest = max((died_ns - launched_ns) // 10**6, trial.cancelled_after_wall_ms or 0)
            lost.append(trial.model_copy(update={"cancelled_after_wall_ms": longest}))
    for trial in lost:
        history = History([Noted(text=trial.reason, spoils="inconclusive")])
        await evidence.save_trial(run.run, trial, Artifacts(history, b"", b"", b""))
    return lost
