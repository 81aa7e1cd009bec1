"""How a run ended: its status, its exit code and what the reader must be told of it."""

from collections.abc import Iterator, Sequence

from hardknock_chaos.campaign.waits import profiles_with_long_waits
from hardknock_chaos.common.units import counted, exact_duration
from hardknock_chaos.errors import ExitCode
from hardknock_chaos.results import Caveat, RunResult, Trial
from hardknock_chaos.scheduler.budget import RunBudget, Stop
from hardknock_chaos.scheduler.dispatch import TrialErrors
from hardknock_chaos.studies.workflows.base import Workflow


def stop_that_mattered(budget: RunBudget, workflow: Workflow) -> Stop | None:
    """Why the run ended early. A limit that was reached with nothing left to do stopped nothing."""
    stop = budget.stopped_by
    if stop in (None, "trials", "duration", "cost") and workflow.is_complete:
        return (stop or "trials") if not budget.trials_left() and workflow.wants_more else None
    return stop


def error_caveats(errors: TrialErrors) -> Iterator[Caveat]:
    if broken := errors.broken:
        yield Caveat(
            code="trials_broke",
            text=f"{counted(len(broken), 'trial')} could not be run. {broken[0].reason}",
            fix=f"See what happened with: hardknock-chaos show {broken[0].id}",
            unsound=True,
        )
    if retried := errors.retried:
        yield Caveat(
            code="trials_retried",
            text=f"{counted(len(retried), 'trial')} broke and had to be run again. {retried[0].reason}",
            fix="One in which the agent had started counts as not judged. "
            f"See: hardknock-chaos show {retried[0].id}",
        )


def stop_caveat(stop: Stop, budget: RunBudget, workflow: Workflow) -> Caveat:
    resume = " Continue with --resume." if workflow.is_resumable else ""
    if stop == "interrupt":
        text = "The run was interrupted. Only the trials that had finished count."
        return Caveat(code="interrupted", text=text, fix=resume.strip() or None, unsound=True)
    fixes = {
        "no_price": f"Add it under `prices`, or remove limits.cost.{resume}",
        "unseen_cost": "Under `prices`, give its model or its path a `per_call` (`per_hosted_call` for the "
        f"provider's tools), which may be 0. For a reply that ended early, a maximum of output "
        f"tokens in the agent's request will do. Or remove limits.cost.{resume}",
        "changed_file": "Leave it alone during a run. If it is meant to change, list `files` without it.",
    }
    if stop in fixes:
        return Caveat(code=stop, text=f"The run was stopped: {budget.detail}", fix=fixes[stop], unsound=True)
    limit = exact_duration(budget.limits.duration) if stop == "duration" else getattr(budget.limits, stop)
    campaign, quicker = workflow.campaign, ""
    if stop == "duration" and campaign.clock == "real" and profiles_with_long_waits(campaign):
        quicker = " `--clock skip` may spare it the long waits."
    return Caveat(
        code=f"limit_{stop}",
        text=f"The run reached limits.{stop} ({limit}) before it was done.",
        fix=f"Raise that limit. `hardknock-chaos plan` says what the campaign needs.{quicker}{resume}",
        unsound=not workflow.is_complete,
    )


def exit_code_of(result: RunResult, stop: Stop | None, broken: Sequence[Trial]) -> ExitCode:
    if stop in ("no_price", "unseen_cost"):
        return ExitCode.USAGE
    if broken:
        return ExitCode.HARNESS
    outcomes: set[str] = {requirement.outcome for requirement in result.requirements}
    outcomes |= {each.status for each in result.candidates if each.against}
    if outcomes & {"missed", "contradicted"} or (result.gate and result.gate.regressions):
        return ExitCode.MISSED
    if "undecided" in outcomes or any(caveat.unsound for caveat in result.caveats):
        return ExitCode.NO_SOUND_ANSWER
    return ExitCode.OK
