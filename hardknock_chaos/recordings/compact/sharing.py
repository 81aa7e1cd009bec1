"""Knowing the earlier messages of a conversation by their bytes, which is quicker than comparing them."""

import json
import re
from bisect import bisect_right
from typing import Any, NamedTuple

from hardknock_chaos.protocols.messages import JsonObject, Request
from hardknock_chaos.recordings.compact.fingerprints import fingerprint
from hardknock_chaos.recordings.compact.hunks import shared_start

_MIN_ITEMS = 32
_MAX_KNOWN, _MAX_KNOWN_BYTES = 16, 32 * 2**20
_NEXT_OBJECT = re.compile(r"\s*[\[,]\s*(?=\{)")
_decode = json.JSONDecoder().raw_decode


class _Known(NamedTuple):
    body: bytes
    key: str
    items: list[Any]
    ends: list[int]
    """Where each item ends in the body."""


class SharedMessages:
    """The longest list of each recent request."""

    def __init__(self) -> None:
        self._known: list[_Known] = []
        self._misses = 0

    def json_of(self, request: Request) -> JsonObject | None:
        """Its JSON, with the very objects of an earlier request whose bytes began alike. None without one."""
        document, body = request.json, request.body
        lists = [key for key, item in document.items() if isinstance(item, list) and len(item) >= _MIN_ITEMS]
        if not (lists and body):
            return None
        items = document[key := max(lists, key=lambda each: len(document[each]))]
        for at in reversed(range(len(self._known))):
            known = self._known[at]
            same = bisect_right(known.ends, shared_start(known.body, body)) if known.key == key else 0
            if 2 * same > len(items):
                ends = known.ends[:same] + _ends_of_objects(body, known.ends[same - 1])
                if len(ends) == len(items) and _is_named_once(key, body, ends[-1]):
                    self._known[at] = _Known(body, key, items := known.items[:same] + items[same:], ends)
                    self._misses = 0
                    return document | {key: items}
        self._misses += 1
        if self._misses <= _MAX_KNOWN or self._misses.bit_count() == 1:  # this agent's bytes may never recur
            self._learn(body, key, items)
        return None

    def _learn(self, body: bytes, key: str, items: list[Any]) -> None:
        name = re.search(re.escape(json.dumps(key).encode()) + rb"\s*:(?=\s*\[)", body)
        ends = _ends_of_objects(body, name.end()) if name else []
        if name and len(ends) == len(items):
            try:
                is_that_list = fingerprint(json.loads(body[name.end() : ends[-1]] + b"]")) == fingerprint(
                    items
                )
            except (ValueError, RecursionError):
                return
            if is_that_list and _is_named_once(key, body, ends[-1]):
                self._known.append(_Known(body, key, items, ends))
        while (
            len(self._known) > _MAX_KNOWN
            or sum(len(each.body) for each in self._known[1:]) > _MAX_KNOWN_BYTES
        ):
            del self._known[0]


def _is_named_once(key: str, body: bytes, end: int) -> bool:
    """Otherwise the list that ends there may be a nested one, and not the request's own."""
    return body.find(json.dumps(key).encode(), end) < 0


def _ends_of_objects(body: bytes, start: int) -> list[int]:
    """Where the objects of a list end, from its bracket or from the end of an item."""
    text, ends, at = body[start:].decode("latin-1"), [], 0
    try:
        while found := _NEXT_OBJECT.match(text, at):
            ends.append(start + (at := _decode(text, found.end())[1]))
    except (ValueError, RecursionError):
        return []
    return ends
