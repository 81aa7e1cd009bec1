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
    from hardknock_chaos.evidence.home import evidence_home
    from hardknock_chaos.evidence.store import read_evidence
    from hardknock_chaos.reports.terminal.contrast import contrast_blocks
    from hardknock_chaos.scheduler.changes.between import changes_of_runs

    old = read_evidence(lambda evidence: evidence.load_run(before))
    new = read_evidence(lambda evidence: evidence.load_run(after))
    found = contrast(old, new)
    changes = changes_of_runs(found.changed_pins, old, new, evidence_home())
    print_as(as_json, found.model_copy(update={"changes": changes}), lambda it: contrast_blocks(it, old, new))
