"""A run's summary, laid out for one screen."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import RenderableType
from rich.text import Text

from hardknock_chaos.reports.layout import STYLES, Blocks, cell, columns, unbroken
from hardknock_chaos.reports.summary import Row, Summary


def summary_blocks(summary: Summary, folder: Path | None = None) -> Blocks:
    title: list[RenderableType] = [
        cell("").join([cell(summary.campaign, "bold"), cell(f": {summary.facts}")])
    ]
    if summary.status:
        title.append(cell(summary.status, "bold yellow"))
    return [
        title,
        _envelopes(summary),
        _counts(summary),
        _failures(summary),
        _reflexes(summary),
        _closing(summary, folder),
    ]


def _labelled(rows: Sequence[Row]) -> Iterator[tuple[str, Row]]:
    """A profile is named only on the first of its rows."""
    for position, row in enumerate(rows):
        yield "" if position and rows[position - 1].profile == row.profile else row.profile, row


def _envelopes(summary: Summary) -> list[RenderableType]:
    rows: list[Sequence[Text | str]] = [
        (cell(profile, "bold"), row.agent, cell(row.headline, STYLES[row.outcome]))
        for profile, row in _labelled(summary.rows)
    ]
    return [columns(rows)] if rows else []


def _counts(summary: Summary) -> list[RenderableType]:
    rows = [
        (name, row.agent, row.counts, row.recovery, row.slowdown) for name, row in _labelled(summary.rows)
    ]
    header = ("Profile", "Agent", "Successes by level", "Recovery", "Duration")
    block: list[RenderableType] = [columns(rows, header, keep=[3, 4])] if rows else []
    if summary.controls:
        baseline = " (duration 1.0x)" if rows else ""
        block.append(cell(f"With no faults{baseline}: {', '.join(summary.controls)}"))
    return block


def _failures(summary: Summary) -> list[RenderableType]:
    rows: list[Sequence[Text | str]] = [
        (f"{failure.profile}, {failure.agent}", failure.what, cell(failure.command, "cyan"))
        for failure in summary.failures
    ]
    return [columns(rows, ("What went wrong", "", ""), keep=[2])] if rows else []


def _reflexes(summary: Summary) -> list[RenderableType]:
    rows: list[Sequence[Text | str]] = [
        (cell(reflex.id, "cyan"), reflex.scope, reflex.what) for reflex in summary.reflexes
    ]
    return [cell("Candidate reflexes (unverified)", "bold"), columns(rows, keep=[0])] if rows else []


def _closing(summary: Summary, folder: Path | None) -> list[RenderableType]:
    lines: list[RenderableType] = [
        cell(f"{caveat.label}: {caveat.text}", "yellow") for caveat in summary.caveats
    ]
    lines += [cell(note, "dim") for note in summary.notes]
    return lines + ([unbroken(f"Reports: {folder}")] if folder else [])
