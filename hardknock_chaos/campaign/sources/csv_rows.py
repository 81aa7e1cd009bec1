"""Reads rows from CSV, whose first row names the fields."""

import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, TextIO

from hardknock_chaos.campaign.model.task_source import SourceRow
from hardknock_chaos.errors import UsageError

_LIST = re.compile(r'\[\s*["{]')
_HEADER_FIRST = "The first row must name the columns: remove any title above it"


def csv_rows(file: TextIO) -> Iterator[SourceRow]:
    records = _records(file, _separator(file))
    header_line, header = next(records, (1, []))
    names = [name.strip() for name in header]
    named = list(filter(None, names))
    if repeated := next((name for name in named if named.count(name) > 1), None):
        raise UsageError(
            f"line {header_line} names two columns '{repeated}'", f"{_HEADER_FIRST}, or rename one."
        )
    width = len(names) - names[::-1].index(named[-1]) if named else 0
    hint = f" (line {header_line} is read as the header: remove it if it is a title)" if width == 1 else ""
    for line, cells in records:
        if len(cells) < width or any(map(str.strip, cells[width:])):
            cause = f"line {line} has {len(cells)} cells, and the header on line {header_line} names {width}"
            fix = f"{_HEADER_FIRST} and any note below, and quote a cell that holds the separator."
            raise UsageError(cause, fix)
        if cells == header:
            raise UsageError(f"line {line} repeats the header", "Remove it.")
        fields = {name: _value(cell) for name, cell in zip(names, cells, strict=False) if name}
        yield SourceRow(fields, f"line {line}{hint}")


def _separator(file: TextIO) -> str:
    """From the header alone, since the cells below are prose, full of commas."""
    header = "".join(islice(filter(str.strip, file), 1))[:4096]
    file.seek(0)
    try:
        return csv.Sniffer().sniff(header, ",;\t|").delimiter
    except csv.Error:
        return ","


def _records(file: TextIO, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line on which it starts."""
    csv.field_size_limit(2**31 - 1)
    reader, line = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        fix = 'Close each quote just before the separator, and write "" for a quote inside a cell.'
        raise UsageError(f"the row on line {line} is not CSV: {error}", fix) from None


def _value(cell: str) -> Any:
    """A JSON list of texts or of messages is that list. Any other cell is text."""
    if _LIST.match(cell):
        with suppress(ValueError):
            return json.loads(cell)
    return cell
