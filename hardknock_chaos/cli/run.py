"""`hardknock-chaos run`"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hardknock_chaos.cli.output import json_option, print_blocks, print_json, tell

if TYPE_CHECKING:
    from hardknock_chaos.results import RunResult

out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    metavar="DIR",
    help="Where the reports go.  [default: reports/CAMPAIGN/RUN]",
)


@click.command("run")
@click.argument("campaign", type=click.Path(readable=False, path_type=Path))
@json_option
@out_option
@click.option("--jobs", type=click.IntRange(min=1), metavar="N", help="How many trials run at once.")
@click.option("--seed", type=int, metavar="N", help="The root of every random draw.")
@click.option("--only", multiple=True, metavar="PROFILE", help="Run just this profile. May be repeated.")
def command(
    campaign: Path, as_json: bool, out: Path | None, jobs: int | None, seed: int | None, only: Sequence[str]
) -> int | None:
    """Run a campaign and report how much each agent can take."""
    return run_and_report(campaign, as_json=as_json, out=out, jobs=jobs, seed=seed, only=only).exit_code


def run_and_report(
    campaign: Path,
    *,
    as_json: bool,
    out: Path | None,
    jobs: int | None = None,
    seed: int | None = None,
    only: Sequence[str] = (),
) -> "RunResult":
    from hardknock_chaos.api import run_campaign
    from hardknock_chaos.reports.files import report_folder
    from hardknock_chaos.reports.progress import open_progress
    from hardknock_chaos.reports.summary import summarise
    from hardknock_chaos.reports.terminal import summary_blocks

    with open_progress(sys.stderr) as progress:
        result = run_campaign(campaign, out=out, jobs=jobs, seed=seed, only=only, progress=progress)
    folder = report_folder(out, result.campaign, result.run)
    if as_json:
        tell(f"Reports: {folder}")
        print_json(result.model_dump())
    else:
        tell("\n")
        print_blocks(summary_blocks(summarise(result), folder, brief=True))
    return result
