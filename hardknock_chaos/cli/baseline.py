"""`hardknock-chaos baseline`"""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from hardknock_chaos.cli.options import jobs_option, only_option, seed_option
from hardknock_chaos.cli.output import json_option, print_blocks, print_json, tell


@click.command("baseline")
@click.argument("campaign", type=click.Path(readable=False, path_type=Path))
@click.option("--file", required=True, type=click.Path(path_type=Path), metavar="FILE", help="Where it goes.")
@click.option(
    "--trials",
    default=30,
    show_default=True,
    type=click.IntRange(min=2),
    metavar="N",
    help="For each condition.",
)
@jobs_option
@seed_option
@only_option
@json_option
def command(
    campaign: Path,
    file: Path,
    trials: int,
    jobs: int | None,
    seed: int | None,
    only: Sequence[str],
    as_json: bool,
) -> int | None:
    """Record the conditions that hold, for `run --baseline`."""
    from hardknock_chaos.campaign.loader import load_campaign
    from hardknock_chaos.campaign.overrides import overridden
    from hardknock_chaos.reports.files import own_reports
    from hardknock_chaos.reports.listings import baseline_blocks
    from hardknock_chaos.reports.progress import open_progress
    from hardknock_chaos.scheduler.gating import record_baseline
    from hardknock_chaos.scheduler.run import Commission

    loaded = overridden(load_campaign(campaign), jobs, seed, only)
    with open_progress(sys.stderr) as progress:
        recorded = record_baseline(
            loaded, file, trials, Commission(progress=progress, own_output=own_reports(None))
        )
    if as_json:
        print_json(recorded.result.model_dump() | recorded.model_dump(exclude={"result"}))
    else:
        tell("\n")
        print_blocks(baseline_blocks(recorded.held, recorded.dropped, recorded.result.caveats))
    if recorded.file:
        nightly = shlex.join(["hardknock-chaos", "run", str(campaign), "--baseline", str(file)])
        tell(f"Wrote {file}. Commit it, and each night run:\n  {nightly}")
    else:
        tell(f"{file} was not written.")
    return recorded.result.exit_code
