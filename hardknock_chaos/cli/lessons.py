"""The `lessons` command."""

import click

from hardknock_chaos.cli.output import json_option, print_as


@click.command("lessons")
@click.argument("id", required=False)
@json_option
def command(id: str | None, as_json: bool) -> None:
    """List what the stored runs have taught, or show one lesson with its trials."""
    from hardknock_chaos.evidence.store import read_evidence
    from hardknock_chaos.reports.terminal.learned import lesson_blocks, lessons_blocks

    if id is None:
        print_as(as_json, read_evidence(lambda evidence: evidence.lessons()), lessons_blocks)
    else:
        print_as(as_json, read_evidence(lambda evidence: evidence.load_lesson(id)), lesson_blocks)
