"""A run's summary, laid out for the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rich.console import RenderableType
from rich.text import Text

from hardknock_chaos.reports.model.gate import GateView
from hardknock_chaos.reports.model.scorecard import Board
from hardknock_chaos.reports.model.view import Failure, Row, Summary
from hardknock_chaos.reports.terminal.layout import STYLES, Blocks, cell, columns, unbroken
from hardknock_chaos.reports.wording.phrases import replay_command, show_command


def summary_blocks(summary: Summary, folder: Path | None = None, *, brief: bool = False) -> Blocks:
    """With `brief` it aims at one screen: reflexes, and scorecards that do not lead, are left to `show`."""
    title: list[RenderableType] = [
        cell("").join([cell(summary.campaign, "bold"), cell(f": {summary.facts}")])
    ]
    if summary.status:
        title.append(cell(summary.status, "bold yellow"))
    if summary.gate:
        required = [cell(""), _requirements(summary)] if summary.requirements else []
        return _night(summary, title + _gate(summary.gate) + required, folder, brief=brief)
    if summary.requirements:
        title += [_requirements(summary), cell("")]
    envelopes, counts, fixes = _envelopes(summary), _counts(summary), _fixes(summary, brief)
    caveats: list[RenderableType] = [cell(f"{each.label}: {each.text}", "yellow") for each in summary.caveats]
    notes: list[RenderableType] = [cell(note, "dim") for note in summary.notes]
    reports = [unbroken(f"Reports: {folder}")] if folder else []
    total = [cell(summary.total)] if summary.total else []
    footer = [*notes, *total, *([cell(summary.pins, "dim")] if summary.pins else [])]
    if brief and not summary.boards_lead:
        ending = [*notes, *total, *_reflex_count(summary), *reports]
        return [title + envelopes, *([counts, fixes + ending] if fixes else [counts + ending]), caveats]
    boards = [block for board in summary.boards for block in _board(board, reasons=summary.boards_lead)]
    body = [*boards, envelopes, counts] if summary.boards_lead else [envelopes, counts, *boards]
    if brief:
        return [title, *body, fixes, [*footer, *_reflex_count(summary), *reports], caveats]
    return [title, *body, fixes, _reflexes(summary), [*caveats, *footer, *reports]]


def _night(summary: Summary, answer: list[RenderableType], folder: Path | None, *, brief: bool) -> Blocks:
    """A gate's envelopes only serve its requirements, and its mutants matter when they raise a caveat."""
    terms = [f"{name}: {text}" for board in summary.boards for name, text in board.terms]
    details = [*([] if brief else terms), *summary.notes, summary.total, None if brief else summary.pins]
    return [
        answer,
        [
            *(cell(line, "dim") for line in details if line),
            *([unbroken(f"Reports: {folder}")] if folder else []),
        ],
        [cell(f"{each.label}: {each.text}", "yellow") for each in summary.caveats],
    ]


def _board(board: Board, *, reasons: bool) -> Blocks:
    terms: list[Sequence[Text | str]] = [("Task", cell(board.task, "bold"))] if board.task else []
    terms += board.terms
    heading: list[RenderableType] = [columns(terms, keep=[0])] if terms else []
    if not board.scores:
        return [heading]
    results: list[Sequence[Text | str]] = [
        (score.who, cell(score.results[0], f"bold {STYLES[score.outcome]}"), *score.results[1:])
        for score in board.scores
    ]
    why: list[Sequence[Text | str]] = []
    for score in board.scores:
        if reasons and score.why and score.example:
            why.append((cell(score.who, STYLES[score.outcome]), score.why))
            why.append(("", cell(show_command(score.example), "cyan")))
            why.append(("", cell(replay_command(score.example), "cyan")))
    return [
        heading,
        [columns(results, board.results_header)],
        [columns(why)] if why else [],
        [columns([(score.who, *score.effort) for score in board.scores], board.effort_header)],
        [cell(line) for line in board.comparisons],
    ]


def _labelled(rows: Sequence[Row]) -> Iterator[tuple[str, Row]]:
    """A profile is named only on the first of its rows."""
    for position, row in enumerate(rows):
        yield "" if position and rows[position - 1].profile == row.profile else row.profile, row


def _gate(gate: GateView) -> list[RenderableType]:
    rows: list[Sequence[Text | str]] = []
    for row in gate.rows:
        rows += [
            (cell(row.outcome.upper(), STYLES.get(row.outcome, "dim")), cell(row.condition, "bold")),
            ("", row.what),
        ]
        if row.trial:
            rows.append(("", cell(replay_command(row.trial), "cyan")))
    changed = (
        f"Changed since the baseline: {'; '.join(gate.changes)}" if gate.changes else "No pin has changed."
    )
    return [
        cell(gate.headline, f"bold {STYLES[gate.outcome]}"),
        *([columns(rows, keep=[0])] if rows else []),
        cell(changed),
    ]


def _requirements(summary: Summary) -> RenderableType:
    rows: list[Sequence[Text | str]] = []
    for each in summary.requirements:
        outcome = cell(each.outcome.upper(), f"bold {STYLES[each.outcome]}")
        rows.append((outcome, cell(each.profile, "bold"), each.agent, each.what))
        if each.trial:
            rows.append(("", "", "", cell(replay_command(each.trial), "cyan")))
    return columns(rows, keep=[0])


def _envelopes(summary: Summary) -> list[RenderableType]:
    rows: list[Sequence[Text | str]] = []
    for profile, row in _labelled(summary.rows):
        headline = cell(row.headline, STYLES[row.outcome])
        if row.frontier:
            rows += [(cell(profile, "bold"), row.agent, row.frontier), ("", "", headline)]
        else:
            rows.append((cell(profile, "bold"), row.agent, headline))
        if row.failure:
            rows.append(("", "", _explained(row.failure)))
    for found in summary.interactions:
        rows.append((cell(found.profile, "bold"), found.agent, cell(found.what, STYLES["broke"])))
        rows.append(("", "", _explained(replace(found, what="in interactions.yaml"))))
    for failure in [] if summary.boards_lead else summary.failed_controls:
        rows.append((cell(failure.profile, "bold"), failure.agent, _explained(failure)))
    return [columns(rows)] if rows else []


def _explained(failure: Failure) -> Text:
    command = cell(replay_command(failure.trial), "cyan")
    return cell("").join([cell(f"{failure.what} -> ", "dim"), command])


def _counts(summary: Summary) -> list[RenderableType]:
    rows = [
        (name, row.agent, row.counts, row.recovery, row.slowdown) for name, row in _labelled(summary.rows)
    ]
    header = ("Profile", "Agent", "Successes by level", "Recovery", "Duration")
    block: list[RenderableType] = [columns(rows, header, keep=[3, 4])] if rows else []
    if summary.controls and not summary.boards_lead:
        baseline = " (duration 1.0x)" if rows else ""
        block.append(cell(f"With no faults{baseline}: {', '.join(summary.controls)}"))
    return block


def _fixes(summary: Summary, brief: bool) -> list[RenderableType]:
    rows: list[Sequence[Text | str]] = []
    for fix in summary.fixes:
        rows.append((cell(fix.status.upper(), f"bold {STYLES.get(fix.status, '')}"), cell(fix.what, "bold")))
        rows += [(cell(f"  {label}", "dim"), text) for label, text in fix.effect]
        rows.append((cell("  why", "dim"), fix.tally if brief and fix.tally else fix.reason))
        if fix.command and not (brief and fix.tally):
            rows.append(("", cell(fix.command, "cyan")))
    return [columns(rows, keep=[0])] if rows else []


def _reflex_count(summary: Summary) -> list[RenderableType]:
    count = len(summary.reflexes)
    what = f"{count} candidate {'reflex' if count == 1 else 'reflexes'}"
    line = [cell(f"{what} (unverified) -> "), cell(show_command(summary.run), "cyan")]
    if tested := sum(fix.id is not None for fix in summary.fixes):
        line = [
            cell(f"Reflexes: {tested} tested, {count} untested -> "),
            cell("hardknock-chaos reflex list", "cyan"),
        ]
    return [cell("").join(line)] if count or tested else []


def _reflexes(summary: Summary) -> list[RenderableType]:
    rows: list[Sequence[Text | str]] = [
        (cell(reflex.id, "cyan"), reflex.scope, reflex.profile, reflex.what) for reflex in summary.reflexes
    ]
    return [cell("Candidate reflexes (unverified)", "bold"), columns(rows, keep=[0])] if rows else []
