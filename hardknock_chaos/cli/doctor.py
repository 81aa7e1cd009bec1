"""The `doctor` command."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hardknock_chaos.cli.options import clock_option
from hardknock_chaos.cli.output import ANY_PATH, json_option, print_as, tell

if TYPE_CHECKING:
    from hardknock_chaos.results.base import ClockKind


@click.command("doctor")
@click.argument("campaign", type=ANY_PATH)
@click.option("--agent", metavar="NAME", help="Which agent to try.  [default: the first]")
@click.option("--task", metavar="NAME", help="Which task to try.  [default: the first]")
@clock_option()
@json_option
def command(
    campaign: Path, agent: str | None, task: str | None, clock: "ClockKind | None", as_json: bool
) -> int:
    """Run one trial with no faults, and explain what it saw."""
    from hardknock_chaos.campaign.loading.loader import load_campaign
    from hardknock_chaos.campaign.overrides import on_clock
    from hardknock_chaos.doctor.layout import diagnosis_blocks
    from hardknock_chaos.doctor.workflow import run_doctor
    from hardknock_chaos.reports.terminal.progress import open_progress

    loaded = on_clock(load_campaign(campaign), clock)
    with open_progress(sys.stderr) as progress:
        diagnosis = run_doctor(loaded, agent, task, progress)
    if not as_json:
        tell("\n")
    print_as(as_json, diagnosis, diagnosis_blocks)
    return diagnosis.exit_code
