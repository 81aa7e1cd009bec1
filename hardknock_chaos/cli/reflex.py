"""The `reflex` command."""

import sys
from pathlib import Path

import click

from hardknock_chaos.cli.options import jobs_option
from hardknock_chaos.cli.output import ANY_PATH, json_option, print_as, print_blocks, print_json, tell
from hardknock_chaos.cli.reading import from_option, read
from hardknock_chaos.errors import ExitCode, UsageError

_EXIT_CODES = {"supported": ExitCode.OK, "contradicted": ExitCode.MISSED}


@click.group("reflex", no_args_is_help=False)
def command() -> None:
    """List, verify, arm and export the recoveries that runs have proposed."""


@command.command("list")
@json_option
def list_reflexes(as_json: bool) -> None:
    """List the stored reflexes with their status."""
    from hardknock_chaos.evidence.store import read_evidence
    from hardknock_chaos.reports.terminal.learned import reflexes_blocks

    print_as(as_json, read_evidence(lambda evidence: evidence.reflexes()), reflexes_blocks)


@command.command("show")
@click.argument("id")
@from_option
@json_option
def show(id: str, source: Path | None, as_json: bool) -> None:
    """Show a reflex, the trials that suggested and tested it, and its firings under `guard`."""
    from hardknock_chaos.evidence.firings import firings_of
    from hardknock_chaos.evidence.store import read_evidence
    from hardknock_chaos.reports.terminal.learned import reflex_blocks

    reflex = read(source, id, lambda store: store.load_reflex(id))
    firings = read_evidence(lambda evidence: firings_of(evidence, reflex.reflex_id))
    file = read(source, id, lambda store: store.reflex_campaign(reflex.reflex_id))
    document = reflex.model_dump() | {"firings": firings.as_data()}
    print_as(as_json, document, lambda _: reflex_blocks(reflex, file, firings))


@command.command("arm")
@click.argument("id")
@json_option
def arm(id: str, as_json: bool) -> None:
    """Let `guard` apply a supported reflex to real runs."""
    _set_armed(id, True, as_json, "Use it: hardknock-chaos guard CAMPAIGN -- COMMAND")


@command.command("disarm")
@click.argument("id")
@json_option
def disarm(id: str, as_json: bool) -> None:
    """Stop `guard` from applying a reflex."""
    _set_armed(id, False, as_json, "A guard that is already running, and any earlier export, still apply it.")


def _adopted(typed: str, source: Path, file: Path | None) -> str:
    """The whole id of a report's reflex, which the evidence now has. What it knew of it already stands."""
    import trio

    from hardknock_chaos.campaign.loading.loader import load_campaign
    from hardknock_chaos.evidence.files.reports import find_report
    from hardknock_chaos.evidence.ids import REFLEX
    from hardknock_chaos.evidence.store import read_evidence
    from hardknock_chaos.scheduler.checkouts import find_campaign
    from hardknock_chaos.scheduler.from_report.running import adopt_reflex

    report, id = find_report(source, typed, [REFLEX])
    if all(each.reflex_id != id for each in read_evidence(lambda evidence: evidence.reflexes())):
        campaign = load_campaign(file or find_campaign(report, "with --campaign FILE"), runs_here=False)
        trio.run(adopt_reflex, trio.run(report.load_reflex, id), report, campaign)
    return id


def _set_armed(id: str, armed: bool, as_json: bool, hint: str) -> None:
    from hardknock_chaos.evidence.store import read_evidence
    from hardknock_chaos.reports.terminal.layout import cell, unbroken

    read_evidence(lambda evidence: evidence.set_armed(id, armed))
    reflex = read_evidence(lambda evidence: evidence.load_reflex(id))
    said = f"{reflex.reflex_id} is {'armed' if armed else 'disarmed'}: {reflex.summary}."
    print_as(as_json, reflex, lambda _: [[cell(said), unbroken(hint, "dim")]])


@command.command("export")
@json_option
@click.option("--schema", is_flag=True, help="Print the JSON Schema of the export instead.")
@click.option(
    "--markdown",
    type=ANY_PATH,
    metavar="FILE",
    help="Instead, update a block of current lessons in this file, such as AGENTS.md.",
)
def export(as_json: bool, schema: bool, markdown: Path | None) -> None:
    """Print the reflexes as JSON, for review or for `guard --reflexes`."""
    from hardknock_chaos.evidence.files.lesson_block import write_block
    from hardknock_chaos.evidence.home import evidence_home
    from hardknock_chaos.evidence.store import read_evidence
    from hardknock_chaos.reflexes.export import export_schema, exported
    from hardknock_chaos.reports.wording.briefing import briefing

    if schema and markdown:
        raise UsageError("--schema and --markdown do not go together", "Give one of them.")
    if schema:
        print_json(export_schema())
        return
    if not read_evidence(lambda evidence: evidence.runs()):  # an empty export could replace a good one
        raise UsageError(
            f"there is no evidence in {evidence_home()}",
            "Go to the folder where the campaign ran, or set HARDKNOCK_CHAOS_HOME.",
        )
    reflexes = read_evidence(lambda evidence: evidence.reflexes())
    if markdown is None:
        print_json(exported(reflexes))
        return
    changed = write_block(markdown, briefing(read_evidence(lambda evidence: evidence.lessons()), reflexes))
    if as_json:
        print_json({"file": str(markdown), "changed": changed})
    else:
        tell(f"Updated the lessons in {markdown}." if changed else f"The lessons in {markdown} are current.")


@command.command("verify")
@click.argument("id")
@from_option
@json_option
@click.option("--campaign", "file", type=ANY_PATH, metavar="FILE", help="Test it in this campaign instead.")
@jobs_option
def verify(id: str, source: Path | None, as_json: bool, file: Path | None, jobs: int | None) -> int:
    """Test a reflex with fresh pairs of trials, which add to its earlier ones.

    It exits 0 if the reflex is supported, 1 if it is contradicted and 3 if it is undecided.
    """
    from hardknock_chaos.campaign.loading.loader import load_campaign
    from hardknock_chaos.campaign.overrides import overridden
    from hardknock_chaos.evidence.store import read_evidence
    from hardknock_chaos.reports.files import own_reports
    from hardknock_chaos.reports.model.summary import notice, summarise
    from hardknock_chaos.reports.terminal.learned import reflex_blocks
    from hardknock_chaos.reports.terminal.progress import open_progress
    from hardknock_chaos.reports.terminal.summary import answer_lines
    from hardknock_chaos.scheduler import commands
    from hardknock_chaos.scheduler.options import RunOptions

    id = _adopted(id, source, file) if source else id
    reflex = read_evidence(lambda evidence: evidence.load_reflex(id))
    id = reflex.reflex_id
    remembered = read_evidence(lambda evidence: evidence.reflex_campaign(id))
    if file is None and not remembered.exists():
        raise UsageError(
            f"{remembered}, the campaign of {id}, is gone", "Say where it is now with --campaign FILE."
        )
    campaign = overridden(load_campaign(file or remembered), jobs, None, ())
    with open_progress(sys.stderr) as progress:
        result = commands.verify(
            reflex, campaign, RunOptions(progress=progress, own_output=own_reports(None))
        )
    reflex = read_evidence(lambda evidence: evidence.load_reflex(id))
    if as_json:
        print_json(reflex.model_dump() | {"run": result.run, "caveats": result.caveats})
    else:
        tell("\n")
        print_blocks([answer_lines(summarise(result).answer), *reflex_blocks(reflex, campaign.file)])
    for caveat in result.caveats:
        tell(str(notice(caveat)))
    # Earlier support is no answer if a limit cut this test short.
    if result.status != "complete" and reflex.status == "supported":
        return result.exit_code or ExitCode.NO_SOUND_ANSWER
    return result.exit_code or _EXIT_CODES.get(reflex.status, ExitCode.NO_SOUND_ANSWER)
