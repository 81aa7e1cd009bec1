"""The `baseline` command."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hardknock_chaos.cli.options import clock_option, jobs_option, only_option, seed_option
from hardknock_chaos.cli.output import ANY_PATH, json_option, print_blocks, print_json, tell
from hardknock_chaos.common.units import counted

if TYPE_CHECKING:
    from hardknock_chaos.results.base import ClockKind
    from hardknock_chaos.results.gate import Condition


def _share(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    with suppress(ValueError):
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 < (share := round(share, 9)) < 1:
            return share
    raise click.BadParameter(f"{text!r} is not a success rate above 0 and under 1. Write it as 0.5 or 50%.")


@click.command("baseline")
@click.argument("campaign", type=ANY_PATH)
@click.option(
    "--file", required=True, type=click.Path(path_type=Path), metavar="FILE", help="The file to write."
)
@click.option(
    "--trials",
    type=click.IntRange(min=2),
    metavar="N",
    help="How many trials each condition gets: 30, or 5 if every service is replayed strictly. "
    "With --detect, the least that it gets.",
)
@click.option(
    "--detect",
    callback=_share,
    metavar="SHARE",
    help="Size the baseline and its nights to catch a fall to this success rate, such as 0.5 or 50%, "
    "on 90% of nights.",
)
@jobs_option
@seed_option
@only_option
@clock_option()
@json_option
def command(
    campaign: Path,
    file: Path,
    trials: int | None,
    detect: float | None,
    jobs: int | None,
    seed: int | None,
    only: Sequence[str],
    clock: "ClockKind | None",
    as_json: bool,
) -> int | None:
    """Record the conditions that hold, for `run --baseline`."""
    from hardknock_chaos.campaign.loading.loader import load_campaign
    from hardknock_chaos.campaign.overrides import overridden
    from hardknock_chaos.reports.files import own_reports
    from hardknock_chaos.reports.model.summary import summarise
    from hardknock_chaos.reports.terminal.progress import open_progress
    from hardknock_chaos.reports.terminal.summary import summary_blocks
    from hardknock_chaos.scheduler.commands import record_baseline
    from hardknock_chaos.scheduler.options import RunOptions
    from hardknock_chaos.studies.workflows.baseline import default_trials

    loaded = overridden(load_campaign(campaign), jobs, seed, only)
    trials = trials or default_trials(loaded)
    with open_progress(sys.stderr) as progress:
        options = RunOptions(progress=progress, own_output=own_reports(None), clock=clock)
        recorded = record_baseline(loaded, file, trials, options, detect)
    if as_json:
        print_json(recorded.result.model_dump() | recorded.model_dump(exclude={"result", "lost"}))
    else:
        tell("\n")
        print_blocks(summary_blocks(summarise(recorded.result), brief=True))
    same_clock = ["--clock", clock] if clock else []
    if recorded.lost:
        again = ["hardknock-chaos", "baseline", str(campaign), "--file", str(file), "--trials", str(trials)]
        again += ["--detect", str(detect)] if detect else []
        _warn_of(
            recorded.lost, file, only, again + same_clock + ([] if seed is None else ["--seed", str(seed)])
        )
    if recorded.file:
        nightly = shlex.join(["hardknock-chaos", "run", str(campaign), "--baseline", str(file), *same_clock])
        commit = "If that is what you meant, commit it" if recorded.lost else "Commit it"
        tell(f"Wrote {file}. {commit}, and each night run:\n  {nightly}")
    else:
        tell(f"{file} was not written.")
    return recorded.result.exit_code


def _warn_of(lost: "Sequence[Condition]", file: Path, only: Sequence[str], again: Sequence[str]) -> None:
    from hardknock_chaos.reports.wording.gate import condition_text

    tell(f"Warning: the earlier {file} held {counted(len(lost), 'condition')} that the new one does not:")
    for each in lost:
        tell(f"  {condition_text(each)}")
    if only and any(each.profile not in (None, *only) for each in lost):
        tell(f"--only replaces the whole file. To guard every profile, run:\n  {shlex.join(again)}")
    else:
        tell("What no longer holds, or is no longer in the campaign, is not guarded any more.")
        tell("To go on guarding it, restore the earlier file from version control.")
