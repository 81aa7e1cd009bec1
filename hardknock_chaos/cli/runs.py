"""`hardknock-chaos runs`"""

import click

from hardknock_chaos.cli.output import json_option, print_blocks, print_json


@click.command("runs")
@json_option
def command(as_json: bool) -> None:
    """List the stored runs, newest first."""
    import trio

    trio.run(_list_runs, as_json)


async def _list_runs(as_json: bool) -> None:
    from hardknock_chaos.evidence.store import open_evidence
    from hardknock_chaos.reports.terminal.listings import runs_blocks

    async with open_evidence(create=False) as evidence:
        runs = await evidence.runs()
    if as_json:
        print_json([run.model_dump() for run in runs])
    else:
        print_blocks(runs_blocks(runs, evidence.home))
