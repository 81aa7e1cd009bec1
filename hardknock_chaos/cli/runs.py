"""The `runs` command."""

import click

from hardknock_chaos.cli.output import json_option, print_as


@click.command("runs")
@json_option
def command(as_json: bool) -> None:
    """List the stored runs, newest first."""
    from hardknock_chaos.evidence.home import evidence_home
    from hardknock_chaos.evidence.store import read_evidence
    from hardknock_chaos.reports.terminal.listings import runs_blocks

    runs = read_evidence(lambda evidence: evidence.runs())
    print_as(as_json, runs, lambda runs: runs_blocks(runs, evidence_home()))
