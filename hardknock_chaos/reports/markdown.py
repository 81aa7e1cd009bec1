"""A run's summary as Markdown of bounded size, for a pull request or a CI page.

All text enters through `_escaped`.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from textwrap import indent
from typing import TypeVar

from hardknock_chaos.reports.model import blocks
from hardknock_chaos.reports.model.prose import Prose, spans_of
from hardknock_chaos.reports.wording.commands import from_report
from hardknock_chaos.reports.wording.phrases import gravity, replay_command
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
_REFERENCE = re.compile(r"@(?=[\w\\.-])|(?:#|\bGH-)(?=\d)|(?<!\w):(?=[\w\\+-]+:)", re.IGNORECASE)
"""GitHub finds mentions, addresses, issues and emoji in the rendered text, which has lost its backslashes.
A comment splits that text."""


def to_markdown(summary: blocks.Summary) -> str:
    answer, caveats = summary.answer, [each for each in summary.caveats if not each.is_detail]
    first_screen = [
        f"# {_escaped(summary.campaign)}",
        f"**{summary.status}**" if summary.status else "",
        f"**{_escaped(answer.decision)}** {_escaped(answer.headline)}",
        _bullets(_paragraph(each) for each in caveats if each.unsound),
        _bullets(_paragraph(each) for each in answer.support if not each.is_detail),
        *(part for each in summary.ranked("answer") for part in _unfolded(each)),
    ]
    notes = _bullets(_paragraph(each) for each in caveats if not each.unsound)
    details = [each for each in (*answer.support, *summary.caveats) if each.is_detail]
    rest = [
        notes and f"## Notes\n\n{notes}",
        *_evidence(summary),
        _folded("Details", _bullets(map(_paragraph, details))),
    ]
    body = _within_bounds([*first_screen, *rest])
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


def _unfolded(section: blocks.Section) -> list[str]:
    """The section in parts, each of which is kept or left out whole."""
    return [f"## {_escaped(section.heading)}", *_blocks(section)]


def _evidence(summary: blocks.Summary) -> Iterator[str]:
    """Folded, but for the first section if that has no table, which would be too wide for a phone."""
    for at, section in enumerate(summary.ranked("evidence", "appendix")):
        has_table = any(isinstance(each, blocks.Table) for each in section.blocks)
        if at == 0 and section.rank == "evidence" and not has_table:
            yield from _unfolded(section)
        else:
            # Backslashes escape nothing inside a tag, so a task's name goes below it.
            task = section.task and f"### {_escaped(section.task)}"
            yield _folded(section.title, _joined([task, *_blocks(section)]))


def _blocks(section: blocks.Section) -> Iterator[str]:
    for is_prose, run in groupby(section.blocks, lambda block: isinstance(block, blocks.Paragraph)):
        parts = [part for block in run for part in _block(block)]
        yield from [_bullets(parts)] if is_prose and parts[1:] else parts


def _block(block: blocks.Block) -> Iterator[str]:
    match block:
        case blocks.Paragraph():
            yield _paragraph(block)
        case blocks.ItemList():
            yield f"**{block.label}:**\n\n{_bullets(map(_escaped, block.items))}"
        case blocks.Statements():
            yield _bullets(map(_statement, _worst_first(block.items, lambda each: gravity(each.outcome))))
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
            lines += [_code(block.command)] if block.command else []
            yield f"**{block.standing.capitalize()}:** {_escaped(block.title)}\n\n{_bullets(lines)}"
        case blocks.ProblemList():
            yield from map(_problem, block.items[:_MAX_ROWS])
            yield _rest(len(block.items)).strip()
        case blocks.Lines():
            yield _bullets(_labelled(label, own) for label, own in groupby(block.items, lambda it: it.label))


def _labelled(label: str, lines: Iterable[blocks.LabelledLine]) -> str:
    said = [_escaped(each.text) + (f" {_code(each.command)}" if each.command else "") for each in lines]
    if len(said) == 1:
        return f"**{label}:** {said[0]}"
    return f"**{label}:**\n{indent(_bullets(said), '  ')}"


def _problem(problem: blocks.ProblemEntry) -> str:
    title = f"**{problem.number}\\. {_escaped(problem.title)}**, in {problem.count}"
    return "<br>".join([title, _escaped(problem.cause), _code(replay_command(problem.trial))])


def _change(change: blocks.CodeChange) -> str:
    fence = _backticks_around(change.code, 3)
    said = f"**{_escaped(change.label)}:** {_escaped(change.text)}"
    return f"{said}\n\n{fence}{change.language}\n{change.code}\n{fence}"


def _code(text: str) -> str:
    ticks = _backticks_around(text, 1)
    line = from_report(one_line(text))
    return f"{ticks} {line} {ticks}" if "`" in text else f"`{line}`"


def _backticks_around(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _paragraph(paragraph: blocks.Paragraph) -> str:
    return (f"**{_escaped(paragraph.label)}:** " if paragraph.label else "") + _escaped(paragraph.text)


def _statement(statement: blocks.Statement) -> str:
    names = ", ".join(map(_escaped, filter(None, [statement.subject, statement.agent])))
    lines = [f"**{statement.outcome.capitalize()}:** {names}"]
    lines += map(_escaped, filter(None, [statement.heading, statement.text]))
    if not statement.is_explained:
        lines += [_escaped(statement.why)] if statement.why else []
        lines += [_code(replay_command(statement.trial))] if statement.trial else []
    return "<br>".join([*lines, *_task_lines(statement)])


def _task_lines(statement: blocks.Statement) -> Iterator[str]:
    yield from (
        f"{_escaped(str(each))}: {_code(replay_command(each.trial))}" for each in statement.first_tasks
    )
    if statement.other_tasks:
        yield f"And {len(statement.other_tasks):,} more tasks: see report.html."


def _worst_first(items: Sequence[T], rank: Callable[[T], int]) -> Sequence[T]:
    """Sorts only if there are too many to show, so that what is left out is the good news."""
    return sorted(items, key=rank) if len(items) > _MAX_ROWS else items


def _escaped(text: str) -> str:
    line = one_line(text).strip()
    if len(line) > _KEPT_START + _KEPT_END:
        return _plain(f"{line[:_KEPT_START]} ... {line[-_KEPT_END:]}")
    # A bar would end a table's cell, even inside code.
    return (
        "".join(
            _code(span.text) if span.is_code and "|" not in span.text else _plain(one_line(span.text))
            for span in spans_of(text)
        ).strip()
        if isinstance(text, Prose)
        else _plain(line)
    )


def _plain(line: str) -> str:
    return _REFERENCE.sub(r"\g<0><!-- -->", _MARKUP.sub(r"\\\g<0>", from_report(line)))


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
