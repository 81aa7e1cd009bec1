"""`hardknock-chaos doctor`"""

import sys
from pathlib import Path

import click

from hardknock_chaos.cli.output import json_option, print_blocks, print_json, tell


@click.command("doctor")
@click.argument("campaign", type=click.Path(readable=False, path_type=Path))
@click.option("--agent", metavar="NAME", help="Which agent to try.  [default: the first]")
@click.option("--task", metavar="NAME", help="Which task to try.  [default: the first]")
@json_option
def command(campaign: Path, agent: str | None, task: str | None, as_json: bool) -> int:
    """Run one trial with no faults, and explain what it saw."""
    from hardknock_chaos.campaign.loading.loader import load_campaign
    from hardknock_chaos.doctor.layout import diagnosis_blocks
    from hardknock_chaos.doctor.workflow import visit
    from hardknock_chaos.reports.terminal.progress import open_progress

    loaded = load_campaign(campaign)
    with open_progress(sys.stderr) as progress:
        diagnosis = visit(loaded, agent, task, progress)
    if as_json:
        print_json(diagnosis.model_dump())
    else:
        tell("\n")
        print_blocks(diagnosis_blocks(diagnosis))
    return diagnosis.exit_code
