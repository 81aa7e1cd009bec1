"""The `doctor` command."""

import sys
from pathlib import Path

import click

from hardknock_chaos.cli.output import ANY_PATH, json_option, print_as, tell


@click.command("doctor")
@click.argument("campaign", type=ANY_PATH)
@click.option("--agent", metavar="NAME", help="Which agent to try.  [default: the first]")
@click.option("--task", metavar="NAME", help="Which task to try.  [default: the first]")
@json_option
def command(campaign: Path, agent: str | None, task: str | None, as_json: bool) -> int:
    """Run one trial with no faults, and explain what it saw."""
    from hardknock_chaos.campaign.loading.loader import load_campaign
    from hardknock_chaos.doctor.layout import diagnosis_blocks
    from hardknock_chaos.doctor.workflow import run_doctor
    from hardknock_chaos.reports.terminal.progress import open_progress

    loaded = load_campaign(campaign)
    with open_progress(sys.stderr) as progress:
        diagnosis = run_doctor(loaded, agent, task, progress)
    if not as_json:
        tell("\n")
    print_as(as_json, diagnosis, diagnosis_blocks)
    return diagnosis.exit_code
