"""How a run ended: its status, its exit code and what the reader must be told of it."""

from collections.abc import Iterator, Sequence

from hardknock_chaos.campaign.model.campaign import Limits
from hardknock_chaos.common.units import counted, exact_duration
from hardknock_chaos.errors import ExitCode
from hardknock_chaos.results import Caveat, RunResult, Status, Trial
from hardknock_chaos.scheduler.dispatch import Dispatcher, Stop
from hardknock_chaos.studies.workflows.base import Workflow

RESUMABLE = ("run", "gate")

_FIXES = {
    "no_price": "Add it under `prices`, or remove limits.cost.",
    "changed_file": "Leave it alone during a run. If it is meant to change, list `files` without it.",
}


def stop_that_mattered(dispatcher: Dispatcher, workflow: Workflow) -> Stop | None:
    """A limit that was reached with nothing left to do stopped nothing."""
    stop = dispatcher.stopped_by
    if stop in (None, "trials", "duration", "cost") and workflow.is_complete:
        return (stop or "trials") if (stop or not dispatcher.trials_left()) and workflow.wants_more else None
    return stop


def status_of(stop: Stop | None) -> Status:
    return "complete" if stop is None else "interrupted" if stop == "interrupt" else "stopped"


def ending_caveats(
    limits: Limits, stop: Stop | None, dispatcher: Dispatcher, workflow: Workflow
) -> Iterator[Caveat]:
    resume = " Continue with --resume." * (workflow.kind in RESUMABLE)
    if broken := dispatcher.broken:
        yield Caveat(
            code="trials_broke",
            text=f"{counted(len(broken), 'trial')} could not be run. {broken[0].reason}",
            fix=f"See what happened with: hardknock-chaos show {broken[0].id}",
            unsound=True,
        )
    if retried := dispatcher.retried:
        yield Caveat(
            code="trials_retried",
            text=f"{counted(len(retried), 'trial')} broke and had to be run again. {retried[0].reason}",
            fix="One in which the agent had started counts as not judged. "
            f"See: hardknock-chaos show {retried[0].id}",
        )
    if stop == "interrupt":
        text = "The run was interrupted. Only the trials that had finished count."
        yield Caveat(code="interrupted", text=text, fix=resume.strip() or None, unsound=True)
    elif stop in _FIXES:
        yield Caveat(
            code=stop,
            text=f"The run was stopped: {dispatcher.detail}",
            fix=_FIXES[stop] + resume * (stop == "no_price"),
            unsound=True,
        )
    elif stop is not None:
        value = {"trials": limits.trials, "duration": exact_duration(limits.duration), "cost": limits.cost}[
            stop
        ]
        yield Caveat(
            code=f"limit_{stop}",
            text=f"The run reached limits.{stop} ({value}) before it was done.",
            fix=f"Raise that limit. `hardknock-chaos plan` says what the campaign needs.{resume}",
            unsound=not workflow.is_complete,
        )


def exit_code_of(result: RunResult, stop: Stop | None, broken: Sequence[Trial]) -> ExitCode:
    if stop == "no_price":
        return ExitCode.USAGE
    if broken:
        return ExitCode.HARNESS
    outcomes = {requirement.outcome for requirement in result.requirements}
    if "missed" in outcomes or (result.gate and result.gate.regressions):
        return ExitCode.MISSED
    if "undecided" in outcomes or any(caveat.unsound for caveat in result.caveats):
        return ExitCode.NO_SOUND_ANSWER
    return ExitCode.OK
