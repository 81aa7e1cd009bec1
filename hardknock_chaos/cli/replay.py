"""The `replay` command."""

import shlex
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hardknock_chaos.cli.options import clock_option
from hardknock_chaos.cli.output import ANY_PATH, json_option, print_blocks, print_json, tell
from hardknock_chaos.cli.reading import from_option
from hardknock_chaos.errors import UsageError

if TYPE_CHECKING:
    from hardknock_chaos.results import RunResult, Trial
    from hardknock_chaos.results.base import ClockKind
    from hardknock_chaos.scheduler.options import RunOptions

    Replayable = tuple[Trial, RunResult, Callable[[RunOptions], RunResult]]
    """A trial, its run, and what runs it again."""


@click.command("replay")
@click.argument("trial")
@click.argument("campaign", type=ANY_PATH, required=False)
@from_option
@click.option("--keep", is_flag=True, help="Leave a copy of the worktree, as the agent left it.")
@clock_option("the trial's")
@json_option
def command(
    trial: str,
    campaign: Path | None,
    source: Path | None,
    keep: bool,
    clock: "ClockKind | None",
    as_json: bool,
) -> int | None:
    """Run a stored trial again, with the same snapshot and fault schedule.

    With --from, run a report's trial on your files as they are now. CAMPAIGN is needed only if the checkout
    has several of its name.
    """
    from hardknock_chaos.evidence.store import read_evidence
    from hardknock_chaos.reports.files import own_reports
    from hardknock_chaos.reports.model.replays import change_notes, changed_pins, checkout_notes
    from hardknock_chaos.reports.model.summary import notice, summarise
    from hardknock_chaos.reports.terminal.details import trial_blocks
    from hardknock_chaos.reports.terminal.progress import open_progress
    from hardknock_chaos.reports.terminal.summary import answer_lines
    from hardknock_chaos.scheduler.options import RunOptions
    from hardknock_chaos.trial.spec import kept_worktree

    before, original, replay = _reported(trial, source, campaign) if source else _stored(trial, campaign)
    with open_progress(sys.stderr) as progress:
        options = RunOptions(
            progress=progress, own_output=own_reports(None), clock=clock, keep_worktrees=keep
        )
        result = replay(options)
    again = [each.id for each in result.trials if each.purpose == before.purpose]
    after = read_evidence(lambda each: each.load_trial(again[-1])) if again else None
    changed = [each.pin for each in changed_pins(original, result)] if after else []
    if after and after.trial.task_hash != before.task_hash:
        changed.append("task_row")
    worktree = path if keep and after and (path := kept_worktree(after.trial.id)).is_dir() else None
    if as_json:
        extras = {
            "run": result.run,
            "replay_of": before.id,
            "changed_pins": changed,
            "worktree": worktree,
            "caveats": result.caveats,
        }
        print_json((after.trial.model_dump() if after else {}) | extras)
    elif after:
        # The first run's envelopes put the levels into words, but the task is the one that ran now.
        run = original.model_copy(update={"contracts": result.contracts})
        if source:  # The report's trials and paths are not this machine's.
            run = run.model_copy(update={"trials": result.trials, "recipe_check": result.recipe_check})
        print_blocks([answer_lines(summarise(result).answer), *trial_blocks(after, run, full=False)])
        if "task_row" in changed:
            tell(f"The row of the task {before.task} has been edited, and ran as it is now.")
        of_the_checkout = checkout_notes(original, result, before.agent) if source else ()
        for note in (*of_the_checkout, *change_notes(original, result)):
            tell(note)
        if worktree:
            tell(f"The worktree was kept; delete it when you are done: {shlex.quote(str(worktree))}")
    for caveat in result.caveats:
        tell(str(notice(caveat)))
    return result.exit_code


def _stored(typed: str, file: Path | None) -> "Replayable":
    from hardknock_chaos.evidence.store import read_evidence
    from hardknock_chaos.scheduler.commands import replay

    if file:
        raise UsageError(
            "CAMPAIGN goes with --from, since a stored trial has its own",
            "Leave it out, or add --from FOLDER.",
        )
    stored = read_evidence(lambda evidence: evidence.load_trial(typed))
    original = read_evidence(lambda evidence: evidence.load_run(stored.run))
    return stored.trial, original, partial(replay, stored, original)


def _reported(typed: str, source: Path, file: Path | None) -> "Replayable":
    from hardknock_chaos.campaign.loading.loader import load_campaign
    from hardknock_chaos.evidence.files.reports import find_report
    from hardknock_chaos.evidence.ids import TRIAL
    from hardknock_chaos.scheduler.checkouts import find_campaign
    from hardknock_chaos.scheduler.from_report.running import replay_from

    report, id = find_report(source, typed, [TRIAL])
    campaign = load_campaign(file or find_campaign(report, "after the trial's id"), runs_here=False)
    return report.trial(id), report.result, partial(replay_from, report, report.trial(id), campaign)
