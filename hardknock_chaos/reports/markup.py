"""The shapes of a Markdown page, each of bounded size. All text enters through `escaped`."""

import re
from collections.abc import Iterable, Sequence

from hardknock_chaos.reports.wording.text import one_line

MAX_ROWS = 30
_LONGEST_TEXT = 600
# Inline markup, an underscore that is not inside a word, what makes a bare link, and a list's marker.
_MARKUP = re.compile(
    r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+]|(?<=\d)[.)](?= )", re.IGNORECASE
)


def escaped(text: str) -> str:
    line = one_line(text).strip()
    return _MARKUP.sub(r"\\\g<0>", line[:_LONGEST_TEXT]) + "..." * (len(line) > _LONGEST_TEXT)


def section(title: str, body: str) -> str:
    return f"## {title}\n\n{body}" if body else ""


def folded(title: str, *blocks: str) -> str:
    body = "\n\n".join(filter(None, blocks))
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>" if body else ""


def bullets(items: Iterable[str]) -> str:
    lines = [f"- {item}" for item in items]
    return "\n".join(lines[:MAX_ROWS]) + _rest(len(lines))


def table(header: Sequence[str], rows: Sequence[Iterable[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows[:MAX_ROWS]] if rows else []
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + _rest(len(rows))


def _rest(count: int) -> str:
    return f"\n\nAnd {count - MAX_ROWS} more: see report.html." if count > MAX_ROWS else ""
