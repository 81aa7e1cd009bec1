"""Where a command reads a run from: the evidence or, with `--from`, a report."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from hardknock_chaos.cli.output import ANY_PATH, print_commands_from

if TYPE_CHECKING:
    from hardknock_chaos.evidence.files.reports import Report
    from hardknock_chaos.evidence.store import Evidence

    Store = Evidence | Report

T = TypeVar("T")
from_option = click.option(
    "--from",
    "source",
    type=ANY_PATH,
    metavar="FOLDER",
    help="Read a report in place of the evidence: its folder, its zip, or any folder above it.",
)


def read(source: Path | None, typed: str, reader: Callable[["Store"], Awaitable[T]]) -> T:
    """Runs one read of whichever holds this id. The commands that are then printed read it too."""
    import trio

    from hardknock_chaos.evidence.files.reports import find_report
    from hardknock_chaos.evidence.ids import REFLEX, RUN, TRIAL
    from hardknock_chaos.evidence.store import read_evidence

    if source is None:
        return read_evidence(reader)
    print_commands_from(source)
    return trio.run(reader, find_report(source, typed, (RUN, TRIAL, REFLEX))[0])
