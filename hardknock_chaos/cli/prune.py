"""The `prune` command."""

import click

from hardknock_chaos.cli.output import json_option, print_as
from hardknock_chaos.common.units import parse_duration
from hardknock_chaos.errors import UsageError


@click.command("prune")
@click.option("--older-than", metavar="DURATION", help="Only runs that ended longer ago, such as 30d.")
@click.option(
    "--keep",
    type=click.IntRange(min=0),
    metavar="N",
    help="Spare each campaign's newest N runs of each kind.",
)
@click.option("--dry-run", is_flag=True, help="Say what would go, and remove nothing.")
@json_option
def command(older_than: str | None, keep: int | None, dry_run: bool, as_json: bool) -> None:
    """Remove old runs, but not what a lesson or reflex cites."""
    import trio

    if older_than is None and keep is None:
        raise UsageError("prune must be told what to remove", "Give --older-than 30d, --keep 10, or both.")
    try:
        age = None if older_than is None else parse_duration(older_than)
    except ValueError as error:
        cause = str(error).partition("\n")[0]
        raise UsageError(f"--older-than: {cause}", "Write it like 30d or 12h.") from error
    trio.run(_prune, age, keep, dry_run, as_json)


async def _prune(age: float | None, keep: int | None, dry_run: bool, as_json: bool) -> None:
    from hardknock_chaos.dojo.snapshots.cache import release_snapshots
    from hardknock_chaos.evidence.home import evidence_home
    from hardknock_chaos.evidence.pruning import prune
    from hardknock_chaos.reports.terminal.listings import pruned_blocks

    home = evidence_home()
    pruned = await prune(home, age, keep, dry_run=dry_run)
    if not dry_run:
        pruned.bytes_freed += await release_snapshots(home, pruned.unneeded_trees)
    document = {key: getattr(pruned, key) for key in ("removed", "thinned", "trials_removed", "trials_kept")}
    document |= {"bytes_freed": None if dry_run else pruned.bytes_freed, "dry_run": dry_run}
    print_as(as_json, document, lambda _: pruned_blocks(pruned, dry_run=dry_run))
