"""The texts that belong to one trial, such as its folders and ports, and the marks that stand for them."""

import json
import re
from collections.abc import Callable, Mapping
from copy import copy
from typing import Any
from urllib.parse import quote

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_MARK = re.compile(r"<hk:([\w.]+)>|\[redacted-[0-9a-f]{6}\]")
_OWN = re.compile(
    r"HOME|TMPDIR|HK_(WORKSPACE|TRIAL_ID|CLOCK_FILE|CAMPAIGN_DIR|PYTHON\w*|\w+_(URL|COMMAND|ADDRESS))"
)
_LOOPBACK = re.compile(r"http://(127\.0\.0\.1:\d+)")
_MIN_LENGTH = 6  # a shorter value, such as /tmp, turns up in texts that are not about it


class Places:
    """One trial's own texts, by name. `mark` replaces each with a mark, and `fill` puts them back."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = dict(values)
        self._names = {
            spelling: name
            for name in sorted(values, reverse=True)
            for spelling in ({values[name]} if name.startswith("[") else _spellings(values[name]))
        }
        self._longest_first = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True))) or "(?!)"
        self._pattern = re.compile(rf"(?:{self._longest_first})(?![A-Za-z0-9])")

    def with_ids(self, names: Mapping[str, str]) -> "Places":
        """These places, and the UUIDs that have `names`. A conversation has too many to list in a pattern."""
        if not names:
            return self
        places = copy(self)
        places.values = self.values | dict(zip(names.values(), names, strict=True))
        places._names = {**self._names, **names}
        places._pattern = re.compile(rf"(?:{self._longest_first}|(?i:{UUID}))(?![A-Za-z0-9])")
        return places

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> "Places":
        """The places that an agent with these variables knows."""
        own = {name: text for name, text in environment.items() if _OWN.fullmatch(name)}
        hosts = {f"{name}.host": found[1] for name, text in own.items() if (found := _LOOPBACK.match(text))}
        return cls({name: text for name, text in (own | hosts).items() if len(text) >= _MIN_LENGTH})

    def _mark_for(self, found: re.Match[str]) -> str:
        if (name := self._names.get(found[0])) is None:
            return found[0]
        return name if name.startswith("[") else f"<hk:{name}>"

    def mark(self, text: str) -> str:
        return self._pattern.sub(self._mark_for, text)

    def spans(self, text: str) -> list[tuple[int, int]]:
        return [found.span() for found in self._pattern.finditer(text) if found[0] in self._names]

    def fill(self, text: str) -> str:
        return _MARK.sub(lambda found: self.values.get(found[1] or found[0], found[0]), text)


def _spellings(value: str) -> set[str]:
    in_json = json.dumps(value)[1:-1]
    return {value, in_json, in_json.replace("/", "\\/"), quote(value, safe="", errors="replace")}


def with_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """A JSON value with every key, text and number changed."""
    if isinstance(value, dict):
        return {change(key): with_leaves(item, change) for key, item in value.items()}
    return [with_leaves(item, change) for item in value] if isinstance(value, list) else change(value)


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    return with_leaves(value, lambda leaf: change(leaf) if isinstance(leaf, str) else leaf)
