"""A run's summary, laid out for the terminal."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from rich.console import RenderableType
from rich.text import Text

from hardknock_chaos.reports.model import blocks
from hardknock_chaos.reports.terminal.layout import Blocks, Rows, cell, colour, columns, unbroken
from hardknock_chaos.reports.terminal.problems import change_lines, labelled_lines, problem_lines
from hardknock_chaos.reports.wording.phrases import replay_command
from hardknock_chaos.reports.wording.text import safe_lines

_SHORT_COLUMN = 12
_SHORT_REASON = 30


def summary_blocks(summary: blocks.Summary, folder: Path | None = None, *, brief: bool = False) -> Blocks:
    """With `brief` it aims at one screen of answer, and leaves appendices and details to `show`."""
    caveats = [each for each in summary.caveats if not (brief and each.is_detail)]
    head: list[RenderableType] = [Text.assemble(cell(summary.campaign, "bold"), cell(f": {summary.facts}"))]
    if summary.status:
        head.append(cell(summary.status, "bold yellow"))
    head += answer_lines(summary.answer, brief=brief)
    head += [_paragraph(each, "yellow") for each in caveats if each.unsound]
    ranks: list[blocks.Rank] = ["answer", "evidence"] if brief else ["answer", "evidence", "appendix"]
    body = [list(_section(each, brief)) for each in summary.ranked(*ranks)]
    foot: list[RenderableType] = [cell(note, "dim") for note in summary.scope]
    foot += [cell(str(each)) for each in summary.footer if not (brief and each.is_detail)]
    if brief and summary.reflex_hint:
        foot.append(cell(summary.reflex_hint))
    if folder:
        foot.append(unbroken(f"Reports: {folder}"))
    # The notes go last, where they cannot scroll out of sight.
    return [head, *body, foot, [_paragraph(each, "yellow") for each in caveats if not each.unsound]]


def answer_lines(answer: blocks.Answer, *, brief: bool = True) -> list[RenderableType]:
    lines = [cell(answer.decision, f"bold {colour(answer.outcome)}"), cell(answer.headline, "bold")]
    return [*lines, *(_paragraph(each) for each in answer.support if not (brief and each.is_detail))]


def _paragraph(paragraph: blocks.Paragraph, style: str = "") -> Text:
    label = cell(f"{paragraph.label}: " if paragraph.label else "", style)
    return label.append_text(cell(paragraph.text, style))


def _section(section: blocks.Section, brief: bool) -> Iterator[RenderableType]:
    shown = [each for each in section.blocks if not (brief and getattr(each, "is_detail", False))]
    if shown:
        yield cell(section.heading, "bold underline")
    for at, block in enumerate(shown):
        is_apart = isinstance(block, blocks.Table | blocks.Statements | blocks.CodeChange)
        if at and (is_apart or isinstance(shown[at - 1], blocks.CodeChange)):
            yield cell("")
        yield from _block(block, brief)


def _block(block: blocks.Block, brief: bool) -> Iterator[RenderableType]:
    match block:
        case blocks.Paragraph():
            yield _paragraph(block)
        case blocks.ItemList():
            yield cell(f"{block.label}: ").append_text(cell("; ").join(map(cell, block.items)))
        case blocks.Statements():
            yield _statements(block, brief, names_outcomes=block.about != "Profile")
        case blocks.Table():
            yield _table(block)
        case blocks.Snippet():
            yield cell(block.caption, "dim")
            yield from () if brief else map(unbroken, safe_lines(block.text))
        case blocks.CodeChange():
            yield from change_lines(block)
        case blocks.TestedFix():
            yield _fix(block, brief)
        case blocks.ProblemList():
            yield from problem_lines(block)
        case blocks.Lines():
            yield from labelled_lines(block)


def _statements(block: blocks.Statements, brief: bool, *, names_outcomes: bool) -> RenderableType:
    rows: Rows = []
    for subject, own in groupby(block.items, lambda each: each.subject):
        for position, each in enumerate(own):
            style, name = colour(each.outcome), cell("" if position else subject, "bold")
            lines = [cell(each.heading)] if each.heading else []
            lines.append(cell(each.text, "" if names_outcomes else style))
            lines += _what_happened(each)
            lines += _task_lines(each, brief)
            outcome = cell(each.outcome.upper(), f"bold {style}")
            if not names_outcomes:
                labels = [name, cell(each.agent)] if each.agent else [name]
            elif each.agent:
                labels = [outcome, cell(subject, "bold"), cell(each.agent)]
            else:  # A gate's scenario is too long for a column.
                labels, lines[0] = [outcome], Text.assemble(cell(f"{subject}: ", "bold"), lines[0])
            for line in lines:
                rows.append([*labels, line])
                labels = [cell("") for _ in labels]
    return columns(rows, keep=[0] if names_outcomes else [])


def _what_happened(statement: blocks.Statement) -> list[Text]:
    """After a long reason, the command has a line of its own, so that it is not broken."""
    if statement.is_explained:
        return []
    why = [cell(statement.why, "dim")] if statement.why else []
    if not statement.trial:
        return why
    command = cell(replay_command(statement.trial), "cyan")
    if why and len(statement.why) <= _SHORT_REASON:
        return [Text.assemble(*why, cell(" -> ", "dim"), command)]
    return [*why, command]


def _task_lines(statement: blocks.Statement, brief: bool) -> Iterator[Text]:
    for each in statement.first_tasks if brief else statement.tasks:
        yield Text.assemble(cell(f"{each} -> ", "dim"), cell(replay_command(each.trial), "cyan"))
    if brief and statement.other_tasks:
        yield cell(f"and {len(statement.other_tasks):,} more tasks, which `show` lists", "dim")


def _table(table: blocks.Table) -> RenderableType:
    """A name is given only on the first of its rows."""
    rows: Rows = []
    for name, own in groupby(table.rows, lambda row: row.cells[0]):
        for position, row in enumerate(own):
            score = cell(row.cells[1], f"bold {colour(row.outcome)}" if row.case else "")
            rows.append(["" if position else name, score, *row.cells[2:]])
    # Short columns, such as ids and times, are never wrapped.
    texts = zip(table.header, *(row.cells for row in table.rows), strict=True)
    widths = (max(map(len, column)) for column in texts)
    return columns(rows, table.header, keep=[at for at, width in enumerate(widths) if width <= _SHORT_COLUMN])


def _fix(fix: blocks.TestedFix, brief: bool) -> RenderableType:
    short_reason = fix.short_reason if brief else None
    rows: Rows = [(cell(fix.standing.upper(), f"bold {colour(fix.outcome)}"), cell(fix.title, "bold"))]
    for label, text in [*fix.effect, ("why", short_reason or fix.reason)]:
        rows.append((cell(f"  {label}", "dim"), text))
    if fix.command and not short_reason:
        rows.append(("", cell(fix.command, "cyan")))
    return columns(rows, keep=[0])
