"""A run's summary as Markdown of bounded size, for a pull request or a CI page.

All text enters through `_escaped`.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import TypeVar

from hardknock_chaos.reports.model import blocks
from hardknock_chaos.reports.wording.phrases import gravity, replay_command, show_command
from hardknock_chaos.reports.wording.text import one_line

T = TypeVar("T")
_MAX_BYTES = 55_000
"""With the footer, this fits the 65,536 characters of a comment on GitHub."""
_MAX_ROWS = 30
_KEPT_START, _KEPT_END = 600, 400
"""A longer text loses its middle, since the clauses that limit a claim come last."""
# Inline markup, an underscore that is not inside a word, what makes a bare link, and a list's marker.
_MARKUP = re.compile(
    r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+]|(?<=\d)[.)](?= )", re.IGNORECASE
)


def to_markdown(summary: blocks.Summary) -> str:
    caveats = _worst_first(
        [each for each in summary.caveats if not each.is_detail], lambda it: not it.unsound
    )
    notes = _folded("Notes", _bullets(_paragraph(each) for each in summary.caveats if each.is_detail))
    head = [
        f"# {_escaped(summary.campaign)}",
        f"**{summary.status}**" if summary.status else "",
        f"**{_escaped(summary.answer.headline)}**",
        _bullets(map(_paragraph, caveats)),
        _bullets(map(_paragraph, summary.answer.support)),
    ]
    body = _within_bounds([*head, *(part for each in summary.sections for part in _section(each)), notes])
    foot = [_bullets(map(_escaped, summary.scope)), _escaped(summary.facts), *map(_paragraph, summary.footer)]
    return _joined([*body, *foot]) + "\n"


def _within_bounds(parts: Sequence[str]) -> list[str]:
    kept, room = [], _MAX_BYTES
    for part in parts:
        if (size := len(part.encode(errors="replace")) + 2) <= room:
            kept.append(part)
            room -= size
    if len(kept) < len(parts):
        kept.append("Some sections are too long for this page: see report.html.")
    return kept


def _section(section: blocks.Section) -> list[str]:
    """The section in parts, each of which is kept or left out whole."""
    parts = list(_blocks(section))
    if section.rank == "answer":
        return [f"## {_escaped(section.heading)}", *parts]
    # Backslashes escape nothing inside a tag, so a task's name goes below it.
    return [_folded(section.title, _joined([section.task and f"### {_escaped(section.task)}", *parts]))]


def _blocks(section: blocks.Section) -> Iterator[str]:
    for is_prose, run in groupby(section.blocks, lambda block: isinstance(block, blocks.Paragraph)):
        parts = (part for block in run for part in _block(block, section))
        yield from [_bullets(parts)] if is_prose else parts


def _block(block: blocks.Block, section: blocks.Section) -> Iterator[str]:
    match block:
        case blocks.Paragraph():
            yield _paragraph(block)
        case blocks.ItemList():
            yield f"**{block.label}:**\n\n{_bullets(map(_escaped, block.items))}"
        case blocks.Statements():
            outcomes, trials = _statements(block)
            yield outcomes
            yield trials if section.decides else _folded("What went wrong", trials)
        case blocks.Table():
            rows = _worst_first(block.rows, lambda row: gravity(row.outcome))
            yield _table(block.header, [list(map(_escaped, row.cells)) for row in rows])
        case blocks.Snippet():
            fence = _backticks_around(block.text, 3)
            yield _folded(block.caption, f"{fence}yaml\n{block.text}{fence}")
        case blocks.CodeChange():
            yield _change(block)
        case blocks.TestedFix():
            facts = [*block.effect, ("why", block.reason)]
            lines = [f"{label.capitalize()}: {_escaped(text)}" for label, text in facts]
            lines += [f"`{block.command}`"] if block.command else []
            yield f"**{block.standing.capitalize()}:** {_escaped(block.title)}\n\n{_bullets(lines)}"
        case blocks.ProblemList():
            yield from (_problem(number, each) for number, each in enumerate(block.items, 1))
        case blocks.Lines():
            yield _bullets(
                f"**{each.label}:** {_escaped(each.text)}"
                + (f" {_code(each.command)}" if each.command else "")
                for each in block.items
            )


def _problem(number: int, problem: blocks.ProblemEntry) -> str:
    facts = [("Cause", problem.cause), ("Fix", problem.fix), *(("Verified", it) for it in problem.verified)]
    lines = [f"{label}: {_escaped(text)}" for label, text in facts if text]
    replay = f"Replay: `{replay_command(problem.trial)}`"
    title = f"**{number}\\. {_escaped(problem.title)}**"
    return _joined([title, _bullets([*lines, replay]), *map(_change, problem.changes)])


def _change(change: blocks.CodeChange) -> str:
    fence = _backticks_around(change.code, 3)
    said = f"**{_escaped(change.label)}:** {_escaped(change.text)}"
    return f"{said}\n\n{fence}{change.language}\n{change.code}\n{fence}"


def _code(text: str) -> str:
    ticks = _backticks_around(text, 1)
    return f"{ticks} {one_line(text)} {ticks}" if "`" in text else f"`{one_line(text)}`"


def _backticks_around(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _paragraph(paragraph: blocks.Paragraph) -> str:
    return (f"**{paragraph.label}:** " if paragraph.label else "") + _escaped(paragraph.text)


def _statements(block: blocks.Statements) -> tuple[str, str]:
    """A table of the outcomes, and one of the trials that show them."""
    header = [block.about, "Agent"] if block.items[0].agent else [block.about]
    rows, trials = [], []
    for each in _worst_first(block.items, lambda each: gravity(each.outcome)):
        names = [_escaped(name) for name in (each.subject, each.agent)[: len(header)]]
        if each.heading:
            rows.append(["", *names, _escaped(each.heading)])
        rows.append([f"**{each.outcome}**", *names, "<br>".join([_escaped(each.text), *_task_lines(each)])])
        if each.trial:
            commands = (f"`{command(each.trial)}`" for command in (show_command, replay_command))
            trials.append([*names, _escaped(each.why), *commands])
    outcomes = _table(["Outcome", *header, "Evidence"], rows)
    return outcomes, _table([*header, "What happened", "Timeline", "Run again"], trials)


def _task_lines(statement: blocks.Statement) -> Iterator[str]:
    yield from (f"{_escaped(str(each))}: `{replay_command(each.trial)}`" for each in statement.first_tasks)
    if statement.other_tasks:
        yield f"And {len(statement.other_tasks):,} more tasks: see report.html."


def _worst_first(items: Sequence[T], rank: Callable[[T], int]) -> Sequence[T]:
    """Sorts only if there are too many to show, so that what is left out is the good news."""
    return sorted(items, key=rank) if len(items) > _MAX_ROWS else items


def _escaped(text: str) -> str:
    line = one_line(text).strip()
    if len(line) > _KEPT_START + _KEPT_END:
        line = f"{line[:_KEPT_START]} ... {line[-_KEPT_END:]}"
    return _MARKUP.sub(r"\\\g<0>", line)


def _joined(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>" if body else ""


def _bullets(items: Iterable[str]) -> str:
    lines = [f"- {item}" for item in items]
    return "\n".join(lines[:_MAX_ROWS]) + _rest(len(lines))


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows[:_MAX_ROWS]] if rows else []
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + _rest(len(rows))


def _rest(count: int) -> str:
    return f"\n\nAnd {count - _MAX_ROWS} more: see report.html." if count > _MAX_ROWS else ""
