"""Reads rows from JSON Lines or from a JSON list, without holding the whole file."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from hardknock_chaos.campaign.model.task_source import SourceRow
from hardknock_chaos.campaign.sources.records import fields_of, rows_in
from hardknock_chaos.errors import UsageError

_CHUNK = 2**18
_NEXT_VALUE = re.compile(r"[^\s,\ufeff]")
# pandas writes NaN for a missing value.
_DECODER = json.JSONDecoder(object_pairs_hook=fields_of, parse_constant=lambda _: None)


def json_rows(file: TextIO) -> Iterator[SourceRow]:
    values = _Values(file)
    is_a_list = values.take("[")
    while not (is_a_list and values.take("]")):
        if not values.peek():
            if is_a_list:
                raise UsageError("the list has no closing ]", "The file may be cut short. Get all of it.")
            return
        line = values.line
        yield from rows_in(values.read(), line)
    if values.peek():
        fix = "Write one list of rows, or one row a line, each like {...}."
        raise UsageError(f"line {values.line} follows the end of the list", fix)


class _Values:
    """The JSON values of a file, one after the other."""

    def __init__(self, file: TextIO) -> None:
        self.line = 1
        self._file, self._text, self._at = file, "", 0

    def peek(self) -> str:
        """Go to the next value, and give its first character. It is empty at the end."""
        while not (found := _NEXT_VALUE.search(self._text, self._at)):
            if not self._read_more():
                return ""
        self._go_to(found.start())
        return found[0]

    def take(self, bracket: str) -> bool:
        if is_there := self.peek() == bracket:
            self._at += 1
        return is_there

    def read(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                line = self.line + self._text.count("\n", self._at, error.pos)
                if not self._read_more():
                    place = f"line {line}" if line == self.line else f"the row on lines {self.line} to {line}"
                    cause = f"{place} is not JSON: {error.msg.removesuffix(' at')}"
                    raise UsageError(
                        cause, "Correct it, or remove it. JSON has no comments or titles."
                    ) from None
            except ValueError as error:
                raise UsageError(f"line {self.line}: {error}", "Correct the row.") from None
            else:
                self._go_to(end)
                return value

    def _go_to(self, position: int) -> None:
        self.line += self._text.count("\n", self._at, position)
        self._at = position

    def _read_more(self) -> bool:
        more = self._file.read(max(_CHUNK, len(self._text) - self._at))
        self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
