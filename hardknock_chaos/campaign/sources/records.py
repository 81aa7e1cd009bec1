"""What the readers of JSON and of YAML share: from a value to its rows."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from hardknock_chaos.campaign.model.task_source import SourceRow
from hardknock_chaos.errors import UsageError


def fields_of(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """ValueError names a repeated key, of which a parser would silently keep the last."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        names = sorted(name for name, _ in pairs)
        repeated = next(name for name, following in pairwise(names) if name == following)
        raise ValueError(f"the field '{repeated}' is given twice")
    return fields


def rows_in(value: Any, line: int) -> Iterator[SourceRow]:
    """The value as a row, or the rows that it only wraps, as `{"tests": [...]}` does."""
    if value is None or value == {}:
        return
    if not isinstance(value, dict):
        cause = f"line {line} has {'a list' if isinstance(value, list) else repr(str(value)[:60])}, not a row"
        raise UsageError(cause, 'Write each row as named fields, like {"question": ..., "answer": ...}.')
    inner = next(iter(value.values())) if len(value) == 1 else None
    if isinstance(inner, list) and all(isinstance(each, dict) and "role" not in each for each in inner):
        yield from map(SourceRow, inner)
    else:
        yield SourceRow(value, f"line {line}")
