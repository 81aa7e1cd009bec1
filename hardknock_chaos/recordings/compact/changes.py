"""The changes that turn one JSON value into another. docs/reference/replay.md describes their form."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any

from hardknock_chaos.protocols.messages import JsonObject
from hardknock_chaos.recordings.compact.fingerprints import Comparer, fingerprint, fingerprints
from hardknock_chaos.recordings.compact.hunks import Hunk, hunks

Path = list[str | int]

_MAX_DEPTH = 12
_MIN_SPLICED_TEXT = 256
_MIN_SHARED_TEXT = 48


class ChangeFinder:
    """Finds the changes between two objects. It is quickest on the same objects again and again."""

    def __init__(self) -> None:
        self._comparer = Comparer()

    def changes(self, old: JsonObject, new: JsonObject) -> list[JsonObject]:
        """What `changed` needs to make `new` of `old`. A key that is added goes to the end of its object."""
        return list(self._in_object(old, new, []))

    def _in_object(self, old: JsonObject, new: JsonObject, at: Path) -> Iterator[JsonObject]:
        for key, item in new.items():
            if key in old:
                yield from self._in_value(old[key], item, [*at, key])
            else:
                yield {"at": [*at, key], "set": item}
        yield from ({"at": [*at, key], "remove": True} for key in old if key not in new)

    def _in_value(self, old: Any, new: Any, at: Path) -> list[JsonObject]:
        if old is new:
            return []
        whole = [{"at": at, "set": new}]
        is_alike = type(old) is type(new) and len(at) < _MAX_DEPTH
        if is_alike and isinstance(new, list):
            found = list(self._in_list(old, new, at))
        elif is_alike and isinstance(new, str) and len(new) >= _MIN_SPLICED_TEXT and old != new:
            found = [_splice(each, old, new, at) for each in hunks(old, new, _MIN_SHARED_TEXT)]
        elif is_alike and isinstance(new, dict) and _may_differ(old, new, at):
            found = list(self._in_object(old, new, at))
        else:
            return [] if fingerprint(old) == fingerprint(new) else whole
        only_adds = all("add" in each and "cut" not in each for each in found)
        return found if (only_adds and (old or not found)) or saves_half(found, whole) else whole

    def _in_list(self, old: list[Any], new: list[Any], at: Path) -> Iterator[JsonObject]:
        for start, end, new_start, new_end in self._hunks(old, new):
            # An item may only have been edited, as when a cache marker moves on to the latest message.
            while start < end and new_start < new_end:
                place = [*at, _place(start, new_start, len(old))]
                edits = self._in_value(old[start], new[new_start], place)
                if edits and "set" in edits[0] and edits[0]["at"] == place:
                    break
                yield from edits
                start, new_start = start + 1, new_start + 1
            if start < end or new_start < new_end:
                yield _splice(Hunk(start, end, new_start, new_end), old, new, at)

    def _hunks(self, old: list[Any], new: list[Any]) -> list[Hunk]:
        """It compares the lists as texts, with a character for each distinct item."""
        same = self._comparer.equal_start(old, new)
        is_only_the_last = len(old) == len(new) == same + 1
        if same in (len(old), len(new)) or is_only_the_last or len(old) + len(new) > sys.maxunicode:
            return [Hunk(same, len(old), same, len(new))]
        theirs, ours = fingerprints(old[same:]), fingerprints(new[same:])
        letters = dict(zip([*theirs, *ours], map(chr, count()), strict=False))
        texts = ["".join(map(letters.__getitem__, each)) for each in (theirs, ours)]
        return [Hunk(*(same + each for each in hunk)) for hunk in hunks(texts[0], texts[1], 1)]


def _may_differ(old: JsonObject, new: JsonObject, at: Path) -> bool:
    """A body, and an item in a hunk of a list, nearly always do, and may be long."""
    return len(at) == 1 or isinstance(at[-1], int) or fingerprint(old) != fingerprint(new)


def saves_half(short: Any, whole: Any) -> bool:
    """A value is easier to read than changes, so they must be worth it."""
    return _size(whole, enough := 2 * len(fingerprint(short))) > enough


def _size(value: Any, enough: int) -> int:
    """About the length of its fingerprint. Beyond `enough`, it looks no further into a long conversation."""
    pending, size = [value], 0
    while pending and size <= enough:
        size += 5
        if isinstance(each := pending.pop(), str):
            size += len(each)
        elif isinstance(each, dict):
            size += 5 * len(each) + sum(map(len, each))
            pending += each.values()
        elif isinstance(each, list):
            pending += each
    return size


def _place(start: int, new_start: int, length: int) -> int:
    """An index, once the changes before it are made. It counts from the nearer end, so that one more turn
    in a conversation does not change every later request in a diff."""
    return new_start if new_start < length - start else start - length


def _splice(hunk: Hunk, old: Sequence[Any], new: Sequence[Any], at: Path) -> JsonObject:
    change: JsonObject = {"at": at}
    if hunk.start < len(old):
        change["from"] = _place(hunk.start, hunk.new_start, len(old))
    if hunk.start < hunk.end:
        change["cut"] = hunk.end - hunk.start
    return change | {"add": new[hunk.new_start : hunk.new_end]}


def changed(value: JsonObject, changes: Iterable[JsonObject]) -> JsonObject:
    """A value with the changes made. It shares all else with the old one, so neither may be edited."""
    for change in changes:
        try:
            value = _made(value, change["at"], change)
        except (LookupError, TypeError, ValueError, RecursionError) as error:
            raise ValueError(f"the change at {change.get('at')} does not fit what it changes") from error
    return value


def _made(holder: Any, at: Path, change: JsonObject) -> Any:
    key, *further = at
    if not isinstance(holder, dict if isinstance(key, str) else list):
        raise TypeError
    holder = holder.copy()
    if further:
        holder[key] = _made(holder[key], further, change)
    elif change.keys() == {"at", "set"}:
        holder[key] = change["set"]
    elif change.keys() == {"at", "remove"}:
        del holder[key]
    else:
        holder[key] = _spliced(holder[key], change)
    return holder


def _spliced(old: Any, change: JsonObject) -> Any:
    start, cut = change.get("from", len(old)), change.get("cut", 0)
    start += len(old) if start < 0 else 0
    if change.keys() - {"at", "from", "cut", "add"} or not 0 <= start <= start + cut <= len(old):
        raise IndexError
    return old[:start] + change["add"] + old[start + cut :]
