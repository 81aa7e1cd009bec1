"""The `run` command."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hardknock_chaos.cli.options import clock_option, jobs_option, only_option, out_option, seed_option
from hardknock_chaos.cli.output import ANY_PATH, json_option, print_blocks, print_json, tell

if TYPE_CHECKING:
    from hardknock_chaos.progress import Progress
    from hardknock_chaos.results import RunResult


@click.command("run")
@click.argument("campaign", type=ANY_PATH)
@json_option
@out_option
@jobs_option
@seed_option
@only_option
@click.option("--task", "tasks", multiple=True, metavar="ID", help="Run just this task. May be repeated.")
@clock_option()
@click.option("--resume", is_flag=True, help="Continue the newest unfinished run, if there is one.")
@click.option(
    "--baseline",
    type=ANY_PATH,
    metavar="FILE",
    help="Gate against this baseline; exit 1 on a regression or an unmet `require`.",
)
@click.option(
    "--against",
    metavar="GIT_REF",
    help="Compare the present files with this commit: better, no worse, or harmful (exit 1).",
)
@click.option("--cluster", metavar="ADDRESS", help="Run the trials on the workers of this Dask scheduler.")
def command(campaign: Path, as_json: bool, out: Path | None, **options: Any) -> int | None:
    """Run a campaign and report how much each agent can take."""
    return run_and_report(campaign, as_json=as_json, out=out, **options).exit_code


def run_and_report(campaign: Path, *, as_json: bool, out: Path | None, **options: Any) -> "RunResult":
    """Run a campaign with a progress display, and print its result. `options` are `run_campaign`'s."""
    from hardknock_chaos.api import run_campaign

    with showing(out, as_json=as_json) as (progress, deliver):
        return run_campaign(campaign, out=out, progress=progress, deliver=deliver, **options)


@contextmanager
def showing(out: Path | None, *, as_json: bool) -> Iterator[tuple["Progress", Callable[["RunResult"], None]]]:
    """A progress display, and the function that ends it and prints the result."""
    from hardknock_chaos.reports.terminal.progress import open_progress

    with ExitStack() as display:

        def deliver(result: "RunResult") -> None:
            display.close()
            _print_result(result, out, as_json=as_json)

        yield display.enter_context(open_progress(sys.stderr)), deliver


def _print_result(result: "RunResult", out: Path | None, *, as_json: bool) -> None:
    from hardknock_chaos.reports.files import report_folder
    from hardknock_chaos.reports.model.summary import summarise
    from hardknock_chaos.reports.terminal.summary import summary_blocks

    folder = report_folder(out, result.campaign, result.run)
    if as_json:
        tell(f"Reports: {folder}")
        print_json(result)
    else:
        tell("\n")
        print_blocks(summary_blocks(summarise(result), folder, brief=True))
