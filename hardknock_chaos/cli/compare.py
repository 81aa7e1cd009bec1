"""The `compare` command."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hardknock_chaos.cli.output import json_option, print_as
from hardknock_chaos.cli.reading import from_option, read
from hardknock_chaos.errors import UsageError

if TYPE_CHECKING:
    from hardknock_chaos.cli.reading import Store


@click.command("compare")
@click.argument("first", metavar="ID")
@click.argument("second", metavar="ID")
@from_option
@json_option
@click.option("--full", is_flag=True, help="Fold nothing in two trials.")
def command(first: str, second: str, source: Path | None, as_json: bool, full: bool) -> None:
    """Say what changed between two runs, or where two trials part.

    ID is the id of a run or a trial, any unique start of one, or `last` for the newest run.
    """
    read(source, first, lambda evidence: _compare(evidence, (first, second), as_json, full))


async def _compare(evidence: "Store", typed: tuple[str, str], as_json: bool, full: bool) -> None:
    from hardknock_chaos.evidence.ids import RUN, TRIAL

    try:  # With no letter, the starts of two runs may be those of trials too.
        ids = [await evidence.resolve(each, [RUN]) for each in typed]
    except UsageError:
        ids = [await evidence.resolve(each, [RUN, TRIAL]) for each in typed]
    run, trial = sorted(ids)
    if trial.startswith(RUN):
        await _compare_runs(evidence, ids, as_json)
    elif run.startswith(TRIAL):
        await _compare_trials(evidence, ids, as_json, full)
    else:
        raise UsageError(
            f"{run} is a run and {trial} is a trial, and one cannot be compared with the other",
            f"Give two runs or two trials. `hardknock-chaos show {run} --trials` lists the run's trials, "
            f"and `hardknock-chaos show {trial}` names the trial's run.",
        )


async def _compare_runs(evidence: "Store", ids: list[str], as_json: bool) -> None:
    from hardknock_chaos.analysis.contrast import contrast
    from hardknock_chaos.evidence.home import evidence_home
    from hardknock_chaos.reports.terminal.contrast import contrast_blocks
    from hardknock_chaos.scheduler.changes.between import changes_of_runs

    old, new = [await evidence.load_run(each) for each in ids]
    found = contrast(old, new)
    changes = changes_of_runs(found.changed_pins, old, new, evidence_home())
    print_as(as_json, found.model_copy(update={"changes": changes}), lambda it: contrast_blocks(it, old, new))


async def _compare_trials(evidence: "Store", ids: list[str], as_json: bool, full: bool) -> None:
    from hardknock_chaos.reports.model.side_by_side import ComparedTrial, side_by_side
    from hardknock_chaos.reports.terminal.side_by_side import side_by_side_blocks

    stored = [await evidence.load_trial(each) for each in ids]
    runs = {run: await evidence.load_run(run) for run in {each.run for each in stored}}
    found = side_by_side(*(ComparedTrial(it.trial, it.artifacts, runs[it.run]) for it in stored), full=full)
    print_as(as_json, asdict(found), lambda _: side_by_side_blocks(found))
