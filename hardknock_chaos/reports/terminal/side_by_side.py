"""Two trials side by side, laid out for the terminal."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text

from hardknock_chaos.reports.model.side_by_side import FoldedSteps, SideBySide, SideRow, SideText
from hardknock_chaos.reports.terminal.layout import Blocks, cell, colour, columns

_GAP = " | "


@dataclass(frozen=True)
class _Halves:
    """Two columns of equal width, after a sign. A line that wraps is indented."""

    sign: str
    sides: tuple[list[Text], list[Text]]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = max(4, (options.max_width - 2 - len(_GAP)) // 2)
        left, right = ([part for line in it for part in _wrapped(line, width, console)] for it in self.sides)
        for at, (ours, theirs) in enumerate(zip_longest(left, right, fillvalue=Text())):
            padding = " " * (width - ours.cell_len)
            yield Text.assemble("  " if at else f"{self.sign} ", ours, padding, (_GAP, "dim"), theirs)


def _wrapped(line: Text, width: int, console: Console) -> Iterator[Text]:
    for at, part in enumerate([line] if line.cell_len <= width else line.wrap(console, width - 2)):
        part.rstrip()
        yield Text.assemble("  " if at else "", part)


def side_by_side_blocks(found: SideBySide) -> Blocks:
    headings = [
        [Text(f"{it.trial}  {it.verdict.upper()}", f"bold {colour(it.verdict)}"), Text(it.condition)]
        for it in (found.first, found.second)
    ]
    marks = [(cell(each.label, "bold"), each.text) for each in found.marks]
    ending = [part for row in found.ending for part in _row(row, cell(f"  {row.label}", "bold"))]
    return [
        [cell(note) for note in found.notes],
        [columns(marks, keep=[0])] if marks else [],
        [_Halves(" ", (headings[0], headings[1]))],
        [part for row in found.steps for part in _step(row)],
        ending,
        [cell("* marks a difference. --full leaves nothing out.", "dim")] if found.differs else [],
    ]


def _step(row: SideRow | FoldedSteps) -> Iterator[RenderableType]:
    if isinstance(row, FoldedSteps):
        yield cell(f"  ... {row.text}", "dim")
    else:
        yield from _row(row, cell(f">> {row.label}", "bold yellow"))


def _row(row: SideRow, label: Text) -> Iterator[RenderableType]:
    def lines(side: SideText | None) -> list[Text]:
        style = "" if row.differs and side else "dim"
        return [Text(each, style, overflow="fold") for each in (side.lines if side else ["(no such step)"])]

    if row.label:
        yield label
    yield _Halves("*" if row.differs else " ", (lines(row.first), lines(row.second)))
