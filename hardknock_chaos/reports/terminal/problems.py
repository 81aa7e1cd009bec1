"""Ranked problems and labelled lines, laid out to fit one screen."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text

from hardknock_chaos.common.units import counted
from hardknock_chaos.reports.model.blocks import CodeChange, Lines, ProblemList
from hardknock_chaos.reports.terminal.layout import cell, colour, unbroken
from hardknock_chaos.reports.wording.phrases import replay_command, show_command
from hardknock_chaos.reports.wording.text import safe_lines

_MAX_BRIEF = 6
_LABEL_WIDTH = len("Not reached  ")


@dataclass(frozen=True)
class _Hanging:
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


def problem_lines(block: ProblemList, *, brief: bool) -> Iterator[RenderableType]:
    shown = [each for at, each in enumerate(block.items) if each.is_grave or at < _MAX_BRIEF or not brief]
    for number, each in enumerate(shown, 1):
        label = f"{number}. ".rjust(len(f"{len(shown)}. "))
        indent, style = " " * len(label), "bold red" if each.is_grave else "bold"
        yield _Hanging(cell(label, style), cell(each.title, style), replay_command(each.trial))
        yield _Hanging(cell(indent), cell(each.cause))
        for change in each.changes:
            yield from change_lines(change, indent)
        if each.fix:
            yield _Hanging(cell(f"{indent}Fix: ", "bold"), cell(each.fix))
        for fix in each.verified[: 1 if brief else None]:
            yield _Hanging(cell(f"{indent}     "), Text.assemble(cell("Verified: ", "green"), cell(fix)))
    if rest := len(block.items) - len(shown):
        yield _Hanging(cell(""), cell(f"And {counted(rest, 'more plain failure')}:"), show_command(block.run))


def change_lines(change: CodeChange, indent: str = "") -> Iterator[RenderableType]:
    """The code starts at the margin, so that it can be pasted as it is."""
    said = Text.assemble(cell(f"{change.label}: ", "bold"), cell(change.text))
    yield _Hanging(cell(indent), said)
    yield from (unbroken(line, "green") for line in safe_lines(change.code))


def labelled_lines(block: Lines) -> Iterator[RenderableType]:
    for label, own in groupby(block.items, lambda each: each.label):
        for at, each in enumerate(own):
            name = cell(("" if at else label).ljust(_LABEL_WIDTH), f"bold {colour(each.outcome)}")
            yield _Hanging(name, cell(each.text), each.command)
