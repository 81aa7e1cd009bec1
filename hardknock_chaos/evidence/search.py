"""Finds lessons and reflexes by the words of an error, with SQLite's full-text search.

The index is made in memory from what the caller may show, so a query cannot probe text that is withheld."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from typing import Any, TypeVar

from hardknock_chaos.analysis.lessons.terms import Term, indexed, is_related, lines_of

Entry = TypeVar("Entry", bound=Mapping[str, Any])

_COLUMNS = {
    "problem": ("errors", "hypothesis"),
    "condition": ("condition", "trigger"),
    "other": ("claim", "summary", "agent", "task", "profile", "settings", "errors_with_fix"),
    "patch": ("patch",),
}
_TABLE = f"CREATE VIRTUAL TABLE entries USING fts5({', '.join(_COLUMNS)}, tokenize = 'porter unicode61')"
_MATCHES = "SELECT rowid, bm25(entries, 4, 2, 1, 1) FROM entries WHERE entries MATCH ?"


def search(entries: Sequence[Entry], query: str) -> list[Entry]:
    """The entries that bear on the query, best first, with stale and contradicted ones last.

    An entry has some fields of a lesson or reflex. A query is plain text, and a blank one finds all."""
    lines = lines_of(query)
    shared: defaultdict[int, dict[Term, float]] = defaultdict(dict)
    exact: defaultdict[int, float] = defaultdict(float)
    bm25: defaultdict[int, float] = defaultdict(float)
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute(_TABLE)
        index.executemany("INSERT INTO entries VALUES (?, ?, ?, ?)", map(_row, entries))
        for term in set().union(*lines):
            for row, score in index.execute(_MATCHES, [_any_of([term.text])]):
                shared[row][term] = 0.5  # A patch has many words that are beside the point.
                exact[row] += term.weight
                bm25[row] += score
            elsewhere = f"- patch : {_any_of([term.text])}"
            if term.synonyms:
                elsewhere += f" OR condition : {_any_of(term.synonyms)}"
            for row, _ in index.execute(_MATCHES, [elsewhere]):
                shared[row][term] = 1

    def rank(row: int) -> tuple[object, ...]:
        entry = entries[row - 1]
        is_out = bool(entry.get("stale") or entry.get("contradicted"))
        is_a_remedy = entry.get("kind") == "helps" or entry.get("status") == "supported"
        weight = exact[row] + sum(term.weight * share for term, share in shared[row].items())
        return is_out, -weight, not is_a_remedy, round(bm25[row], 9), -entry.get("trials_for", 0)

    rows = (row for row in range(1, len(entries) + 1) if not query.strip() or is_related(lines, shared[row]))
    return [entries[row - 1] for row in sorted(rows, key=rank)]


def _row(entry: Mapping[str, Any]) -> list[str]:
    changed = re.findall(r"(?m)^[-+].*", entry.get("patch") or "")
    fields = {**entry, "patch": changed}
    return [indexed(_text([fields.get(key) for key in keys])) for keys in _COLUMNS.values()]


def _text(value: object) -> str:
    if isinstance(value, Mapping):
        return _text([value.get("name"), value.get("text")])
    return "\n".join(map(_text, value)) if isinstance(value, list) else str(value or "")


def _any_of(phrases: Iterable[str]) -> str:
    """The phrases hold only letters, digits and spaces, so in quotes none of them is an operator."""
    return "(" + " OR ".join(f'"{each}"' for each in phrases) + ")"
