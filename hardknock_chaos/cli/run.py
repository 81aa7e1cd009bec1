"""`hardknock-chaos run`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hardknock_chaos.cli.output import json_option, print_blocks, print_json, tell

if TYPE_CHECKING:
    from hardknock_chaos.progress import Progress
    from hardknock_chaos.results import RunResult

out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    metavar="DIR",
    help="Where the reports go.  [default: reports/CAMPAIGN/RUN]",
)
jobs_option = click.option(
    "--jobs", type=click.IntRange(min=1), metavar="N", help="How many trials run at once."
)
seed_option = click.option("--seed", type=int, metavar="N", help="The root of every random draw.")
only_option = click.option(
    "--only", multiple=True, metavar="PROFILE", help="Run just this profile. May be repeated."
)


@click.command("run")
@click.argument("campaign", type=click.Path(readable=False, path_type=Path))
@json_option
@out_option
@jobs_option
@seed_option
@only_option
@click.option("--resume", is_flag=True, help="Continue the newest unfinished run, if there is one.")
@click.option(
    "--baseline",
    type=click.Path(readable=False, path_type=Path),
    metavar="FILE",
    help="Run only its conditions, and exit 1 on a regression.",
)
@click.option("--cluster", metavar="ADDRESS", help="Run the trials on the workers of this Dask scheduler.")
def command(campaign: Path, as_json: bool, out: Path | None, **options: Any) -> int | None:
    """Run a campaign and report how much each agent can take."""
    return run_and_report(campaign, as_json=as_json, out=out, **options).exit_code


def run_and_report(campaign: Path, *, as_json: bool, out: Path | None, **options: Any) -> "RunResult":
    """`options` are those of `run_campaign`."""
    from hardknock_chaos.api import run_campaign
    from hardknock_chaos.evidence.debts import Debt
    from hardknock_chaos.evidence.home import evidence_home
    from hardknock_chaos.reports.files import report_folder
    from hardknock_chaos.reports.progress import open_progress
    from hardknock_chaos.reports.summary import summarise
    from hardknock_chaos.reports.terminal import summary_blocks

    with open_progress(sys.stderr) as progress:
        result = run_campaign(campaign, out=out, progress=_Owing(progress), **options)
    folder = report_folder(out, result.campaign, result.run)
    if as_json:
        tell(f"Reports: {folder}")
        print_json(result.model_dump())
    else:
        tell("\n")
        print_blocks(summary_blocks(summarise(result), folder, brief=True))
    Debt(evidence_home(), result.run).settle()
    return result


class _Owing:
    """Progress that also notes, once the run has an id, that the command owes a report on it."""

    def __init__(self, progress: "Progress") -> None:
        self._progress = progress

    def run_started(self, run: str, campaign: str, seed: int, planned: int) -> None:
        from hardknock_chaos.evidence.debts import Debt
        from hardknock_chaos.evidence.home import evidence_home

        Debt(evidence_home(), run).incur()
        self._progress.run_started(run, campaign, seed, planned)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._progress, name)
