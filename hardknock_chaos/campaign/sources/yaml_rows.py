"""Reads rows from a YAML list, one at a time. As in a campaign, `no`, `007` and `1.10` stay as typed."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

import yaml

from hardknock_chaos.campaign.model.task_source import SourceRow
from hardknock_chaos.campaign.sources.records import fields_of, rows_in
from hardknock_chaos.errors import UsageError

MAX_ALIASED_CHARACTERS = 50_000_000

_LITERALS = {"true": True, "false": False} | dict.fromkeys(("", "~", "null", "Null", "NULL"))
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_QUOTE_IT = "Correct it. A text that holds ': ' or ' #', or starts with a sign, needs quotes."


def yaml_rows(file: TextIO) -> Iterator[SourceRow]:
    parser = _Parser(file)
    try:
        yield from parser.rows()
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        cause = f"{f'line {mark.line + 1}' if mark else 'this'} is not YAML: {problem or error}"
        raise UsageError(cause, _QUOTE_IT) from None
    except UnicodeError:
        raise
    except ValueError as error:
        raise UsageError(f"line {parser.line}: {error}", "Correct the row.") from None


class _Parser:
    """Builds values from the parser's events. PyYAML's own loader would hold the whole file's nodes."""

    def __init__(self, file: TextIO) -> None:
        self.line = 1
        self._next: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)(file).get_event
        self._anchors: dict[str, str] = {}
        self._aliased = 0

    def rows(self) -> Iterator[SourceRow]:
        in_the_list = False
        while event := self._next():
            if isinstance(event, yaml.SequenceEndEvent):
                in_the_list = False
            elif isinstance(event, yaml.SequenceStartEvent) and not in_the_list:
                in_the_list = True
            elif isinstance(event, yaml.NodeEvent):
                self.line = event.start_mark.line + 1 if event.start_mark else self.line
                yield from rows_in(self._value(event), self.line)

    def _value(self, event: Any) -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._alias(event.anchor)
        if event.tag and not event.tag.startswith("tag:yaml.org"):
            raise ValueError("YAML reads a leading ! as a tag, so the text needs quotes")
        value: Any
        if kind is yaml.ScalarEvent:
            value = event.value
            if not (event.style or event.tag):
                value = int(value) if _WHOLE_NUMBER.fullmatch(value) else _LITERALS.get(value, value)
        elif kind is yaml.MappingStartEvent:
            value = self._mapping()
        else:
            value = []
            while type(item := self._next()) is not yaml.SequenceEndEvent:
                value.append(self._value(item))
        if event.anchor:
            self._anchors[event.anchor] = json.dumps(value)
        return value

    def _mapping(self) -> dict[str, Any]:
        pairs = []
        while type(key := self._next()) is yaml.ScalarEvent:
            pairs.append((key.value, self._value(self._next())))
        if type(key) is not yaml.MappingEndEvent:
            raise ValueError("a field's name is not text, so a value that starts with {{ needs quotes")
        fields = fields_of(pairs)
        if merged := fields.pop("<<", None):
            for each in merged if isinstance(merged, list) else [merged]:
                if not isinstance(each, dict):
                    raise ValueError("<< merges only keys and values")
                fields = each | fields
        return fields

    def _alias(self, anchor: str) -> Any:
        if anchor not in self._anchors:
            raise ValueError(f"*{anchor} refers to no finished &{anchor} before it")
        self._aliased += len(self._anchors[anchor])
        if self._aliased > MAX_ALIASED_CHARACTERS:
            cause = f"its aliases stand for over {MAX_ALIASED_CHARACTERS:,} characters"
            raise UsageError(cause, "Move what the rows share into the campaign's `prompt`.")
        return json.loads(self._anchors[anchor])
