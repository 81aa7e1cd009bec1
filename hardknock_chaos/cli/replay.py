"""The `replay` command."""

import shlex
import sys
from typing import TYPE_CHECKING

import click

from hardknock_chaos.cli.options import clock_option
from hardknock_chaos.cli.output import json_option, print_blocks, print_json, tell

if TYPE_CHECKING:
    from hardknock_chaos.results.base import ClockKind


@click.command("replay")
@click.argument("trial")
@click.option("--keep", is_flag=True, help="Leave a copy of the worktree, as the agent left it.")
@clock_option("the trial's")
@json_option
def command(trial: str, keep: bool, clock: "ClockKind | None", as_json: bool) -> int | None:
    """Run a stored trial again, with the same snapshot and fault schedule."""
    from hardknock_chaos.evidence.store import read_evidence
    from hardknock_chaos.reports.files import own_reports
    from hardknock_chaos.reports.model.summary import notice, summarise
    from hardknock_chaos.reports.terminal.details import trial_blocks
    from hardknock_chaos.reports.terminal.progress import open_progress
    from hardknock_chaos.reports.terminal.summary import answer_lines
    from hardknock_chaos.results.pins import pin_changes
    from hardknock_chaos.scheduler.commands import replay
    from hardknock_chaos.scheduler.options import RunOptions
    from hardknock_chaos.trial.spec import kept_worktree

    before = read_evidence(lambda evidence: evidence.load_trial(trial))
    original = read_evidence(lambda evidence: evidence.load_run(before.run))
    with open_progress(sys.stderr) as progress:
        options = RunOptions(
            progress=progress, own_output=own_reports(None), clock=clock, keep_worktrees=keep
        )
        result = replay(before, original, options)
    again = [each.id for each in result.trials if each.purpose == before.trial.purpose]
    after = read_evidence(lambda each: each.load_trial(again[-1])) if again else None
    changed = [
        each.pin
        for each in (pin_changes(original.pins, result.pins) if after else [])
        if not each.pin.startswith(("models.", "commit", "dirty"))
    ]
    if after and after.trial.task_hash != before.trial.task_hash:
        changed.append("task_row")
    worktree = path if keep and after and (path := kept_worktree(after.trial.id)).is_dir() else None
    if as_json:
        extras = {
            "run": result.run,
            "replay_of": before.trial.id,
            "changed_pins": changed,
            "worktree": worktree,
            "caveats": result.caveats,
        }
        print_json((after.trial.model_dump() if after else {}) | extras)
    elif after:
        # The first run's envelopes put the levels into words, but the task is the one that ran now.
        run = original.model_copy(update={"contracts": result.contracts})
        print_blocks([answer_lines(summarise(result).answer), *trial_blocks(after, run, full=False)])
        if "task_row" in changed:
            tell(f"The row of the task {before.trial.task} has been edited, and ran as it is now.")
        if changed:
            tell(f"Changed since then: {', '.join(changed)}.")
        if worktree:
            tell(f"The worktree was kept; delete it when you are done: {shlex.quote(str(worktree))}")
    for caveat in result.caveats:
        tell(str(notice(caveat)))
    return result.exit_code
