"""The few shapes that every terminal report is made of. All text enters through `cell`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TextIO

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from hardknock_chaos.reports.model.prose import spans_of
from hardknock_chaos.reports.wording.phrases import tone_of
from hardknock_chaos.reports.wording.text import one_line

_WIDTH_IN_A_PIPE = 100
COLOURS = {"good": "green", "bad": "red", "unknown": "yellow", "plain": ""}

Blocks = list[list[RenderableType]]
"""A report for the terminal: groups of lines and tables, with a blank line between the groups."""
Rows = list[Sequence[Text | str]]


def colour(outcome: str) -> str:
    return COLOURS[tone_of(outcome)]


def cell(text: str, style: str = "") -> Text:
    """Code in a sentence keeps its backticks, as colour does not reach a pipe."""
    said = Text(style=style, overflow="fold")
    for span in spans_of(text):
        said.append(
            one_line(f"`{span.text}`" if span.is_code else span.text), "cyan" if span.is_code else None
        )
    return said


def unbroken(text: str, style: str = "") -> Text:
    """Text that only the terminal may wrap, so that a path or a command can be copied whole."""
    return Text(one_line(text), style=style, overflow="ignore", no_wrap=True)


def columns(
    rows: Iterable[Sequence[Text | str]], header: Sequence[str] = (), *, keep: Sequence[int] = ()
) -> Table:
    """Aligned columns. The widest wrap first, and those in `keep` never do."""
    body = [[part if isinstance(part, Text) else cell(part) for part in row] for row in rows]
    table = Table.grid(padding=(0, 2))
    for position in range(len(header or (body[0] if body else ()))):
        table.add_column(overflow="fold", no_wrap=position in keep)
    if header:
        table.add_row(*(cell(title, "bold") for title in header))
    for row in body:
        table.add_row(*row)
    return table


@dataclass(frozen=True)
class Remarked:
    """A table with a remark for each row: beside it where that fits, and else below it at full width."""

    table: Table
    """Its first column never wraps and is never empty, which tells where a row starts."""
    remarks: Sequence[str]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        rows: list[list[Text]] = []
        for segments in console.render_lines(self.table, options, pad=False):
            line = Text.assemble(*((each.text, each.style or "") for each in segments))
            if not rows or not line.plain.startswith(" "):
                rows.append([])
            rows[-1].append(line)
        for lines, text in zip(rows, self.remarks, strict=False):  # A width too small leaves no rows.
            remark = cell(text, "dim")
            fits = not text or lines[0].cell_len + 2 + remark.cell_len <= options.max_width
            yield Text.assemble(lines[0], "  ", remark) if text and fits else lines[0]
            yield from lines[1:]
            if not fits:
                yield Padding(remark, (0, 0, 0, 4))


def render(blocks: Iterable[Sequence[RenderableType]], stream: TextIO) -> str:
    """The blocks as text, in the width and colours that suit `stream`."""
    sized = stream.isatty() or "COLUMNS" in os.environ
    console = Console(file=stream, width=None if sized else _WIDTH_IN_A_PIPE)
    texts = []
    for block in filter(None, blocks):
        with console.capture() as capture:
            for part in block:
                whole = isinstance(part, Text) and bool(part.no_wrap)
                console.print(part, soft_wrap=whole, crop=isinstance(part, Table | Remarked))
        texts.append("".join(line.rstrip() + "\n" for line in capture.get().splitlines()))
    return "\n".join(texts)
