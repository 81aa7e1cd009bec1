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
    from hardknock_chaos.evidence.kinds import kinds_of_runs
    from hardknock_chaos.evidence.store import open_evidence
    from hardknock_chaos.reports.listings import runs_blocks

    async with open_evidence(create=False) as evidence:
        runs = await evidence.runs()
    kinds = await kinds_of_runs(evidence.home) if runs else {}
    if as_json:
        print_json([run.model_dump() | {"kind": kinds.get(run.run) or "run"} for run in runs])
    else:
        print_blocks(runs_blocks(runs, kinds, evidence.home))
