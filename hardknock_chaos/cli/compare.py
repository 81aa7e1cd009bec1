"""The `compare` command."""

import click

from hardknock_chaos.cli.output import json_option, print_as


@click.command("compare")
@click.argument("before", metavar="RUN")
@click.argument("after", metavar="RUN")
@json_option
def command(before: str, after: str, as_json: bool) -> None:
    """Say what changed from the first run to the second.

    RUN is a run's id, any unique start of one, or `last`.
    """
    from hardknock_chaos.analysis.contrast import contrast
    from hardknock_chaos.evidence.store import read_evidence
    from hardknock_chaos.reports.terminal.contrast import contrast_blocks

    old = read_evidence(lambda evidence: evidence.load_run(before))
    new = read_evidence(lambda evidence: evidence.load_run(after))
    print_as(as_json, contrast(old, new), lambda found: contrast_blocks(found, old, new))
