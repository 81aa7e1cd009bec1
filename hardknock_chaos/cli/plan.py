"""`hardknock-chaos plan`"""

from pathlib import Path

import click

from hardknock_chaos.cli.output import json_option, print_blocks, print_json


@click.command("plan")
@click.argument("campaign", type=click.Path(readable=False, path_type=Path))
@json_option
def command(campaign: Path, as_json: bool) -> None:
    """Check a campaign and count its trials. Runs nothing."""
    from hardknock_chaos.campaign.loader import load_campaign
    from hardknock_chaos.reports.listings import plan_blocks
    from hardknock_chaos.studies.plan import plan_campaign

    plan = plan_campaign(load_campaign(campaign))
    if as_json:
        print_json(plan.model_dump())
    else:
        print_blocks(plan_blocks(plan))
