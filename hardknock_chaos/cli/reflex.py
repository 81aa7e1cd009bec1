"""`hardknock-chaos reflex`"""

import sys
from pathlib import Path

import click

from hardknock_chaos.cli.output import json_option, print_blocks, print_json, tell
from hardknock_chaos.errors import ExitCode, UsageError

_EXIT_CODES = {"supported": ExitCode.OK, "contradicted": ExitCode.MISSED}


@click.group("reflex")
def command() -> None:
    """List, inspect and verify the recoveries that runs have proposed."""


@command.command("list")
@json_option
def list_reflexes(as_json: bool) -> None:
    """List the stored reflexes with their status."""
    from hardknock_chaos.evidence.store import read_evidence
    from hardknock_chaos.reports.learned import reflexes_blocks

    reflexes = read_evidence(lambda evidence: evidence.reflexes())
    print_json([each.model_dump() for each in reflexes]) if as_json else print_blocks(
        reflexes_blocks(reflexes)
    )


@command.command("show")
@click.argument("id")
@json_option
def show(id: str, as_json: bool) -> None:
    """Show a reflex, and the trials that suggested and tested it."""
    from hardknock_chaos.evidence.store import read_evidence
    from hardknock_chaos.reports.learned import reflex_blocks

    reflex = read_evidence(lambda evidence: evidence.load_reflex(id))
    print_json(reflex.model_dump()) if as_json else print_blocks(reflex_blocks(reflex))


@command.command("verify")
@click.argument("id")
@json_option
@click.option(
    "--campaign",
    "file",
    type=click.Path(readable=False, path_type=Path),
    metavar="FILE",
    help="In place of the campaign that proposed it.",
)
@click.option("--jobs", type=click.IntRange(min=1), metavar="N", help="How many trials run at once.")
def verify(id: str, as_json: bool, file: Path | None, jobs: int | None) -> int:
    """Test a reflex with fresh pairs of trials, which add to its earlier ones.

    It exits 0 if the reflex is supported, 1 if it is contradicted and 3 if it is undecided.
    """
    from hardknock_chaos.campaign.loader import load_campaign
    from hardknock_chaos.evidence.store import read_evidence
    from hardknock_chaos.reports.files import own_reports
    from hardknock_chaos.reports.learned import reflex_blocks
    from hardknock_chaos.reports.progress import open_progress
    from hardknock_chaos.reports.summary import notice
    from hardknock_chaos.scheduler import verifying
    from hardknock_chaos.scheduler.run import Commission

    reflex = read_evidence(lambda evidence: evidence.load_reflex(id))
    id = reflex.reflex_id
    remembered = read_evidence(lambda evidence: evidence.reflex_campaign(id))
    if file is None and not remembered.exists():
        raise UsageError(
            f"{remembered}, the campaign of {id}, is gone", "Say where it is now with --campaign FILE."
        )
    campaign = load_campaign(file or remembered)
    if jobs:
        campaign = campaign.model_copy(
            update={"limits": campaign.limits.model_copy(update={"concurrency": jobs})}
        )
    with open_progress(sys.stderr) as progress:
        result = verifying.verify(
            reflex, campaign, Commission(progress=progress, own_output=own_reports(None))
        )
    reflex = read_evidence(lambda evidence: evidence.load_reflex(id))
    if as_json:
        print_json(reflex.model_dump() | {"run": result.run, "caveats": result.model_dump()["caveats"]})
    else:
        tell("\n")
        print_blocks(reflex_blocks(reflex))
    for each in map(notice, result.caveats):
        tell(f"{each.label}: {each.text}")
    # Earlier support is no answer if a limit cut this test short.
    is_cut_short = result.status != "complete" and reflex.status == "supported"
    return result.exit_code or _EXIT_CODES.get(
        "" if is_cut_short else reflex.status, ExitCode.NO_SOUND_ANSWER
    )
