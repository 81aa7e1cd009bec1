"""The `schema` command."""

import click

from hardknock_chaos.cli.output import json_option, print_json


@click.command("schema")
@json_option
def command(as_json: bool) -> None:
    """Print the JSON Schema of campaign files, for editors."""
    from hardknock_chaos.campaign.docgen.json_schema import campaign_schema

    print_json(campaign_schema())
