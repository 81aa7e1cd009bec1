"""Ranked problems and labelled lines, laid out to fit one screen."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text

from hardknock_chaos.reports.model.blocks import CodeChange, Lines, ProblemList
from hardknock_chaos.reports.terminal.layout import cell, colour, unbroken
from hardknock_chaos.reports.wording.phrases import replay_command
from hardknock_chaos.reports.wording.text import safe_lines


@dataclass(frozen=True)
class Hanging:
    """Text that wraps beside its label. A command ends the last line if it fits, and is never broken."""

    label: Text
    text: Text
    command: str | None = None

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        indent = self.label.cell_len
        width = max(1, options.max_width - indent)
        lines = list(self.text.wrap(console, width))
        for line in lines:
            line.rstrip()
        if self.command:
            command = unbroken(self.command, "cyan")
            if lines[-1].cell_len + 2 + command.cell_len <= width:
                command = Text.assemble(lines.pop(), "  ", command)
            lines.append(command)
        for at, line in enumerate(lines):
            whole = Text.assemble(" " * indent if at else self.label, line, end="\n")
            yield from whole.render(console, end="\n")


def problem_lines(block: ProblemList) -> Iterator[RenderableType]:
    for each in block.items:
        label = f"{each.number}. ".rjust(len(f"{block.items[-1].number}. "))
        style = "bold red" if each.is_grave else "bold"
        title = Text.assemble(cell(each.title, style), cell(f", in {each.count}", "dim"))
        yield Hanging(cell(label, style), title)
        yield Hanging(cell(" " * len(label)), cell(each.cause), replay_command(each.trial))


def change_lines(change: CodeChange) -> Iterator[RenderableType]:
    """The code starts at the margin, so that it can be pasted as it is."""
    said = Text.assemble(cell(f"{change.label}: ", "bold"), cell(change.text))
    yield Hanging(cell(""), said)
    yield from (unbroken(line, "green") for line in safe_lines(change.code))


def labelled_lines(block: Lines) -> Iterator[RenderableType]:
    width = max((len(each.label) for each in block.items), default=0) + 2
    for label, own in groupby(block.items, lambda each: each.label):
        for at, each in enumerate(own):
            name = cell(("" if at else label).ljust(width), f"bold {colour(each.outcome)}")
            yield Hanging(name, cell(each.text), each.command)
