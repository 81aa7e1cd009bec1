"""A series of JSON objects, each kept whole or as `{"like": N, "changes": [...]}` of the one N before it."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hardknock_chaos.protocols.messages import JsonObject
from hardknock_chaos.recordings.compact.changes import ChangeFinder, changed, saves_half
from hardknock_chaos.recordings.compact.fingerprints import fingerprint

_AT_HAND = 64
"""How many whole objects are held at a time, and so how many conversations may take turns."""
_MARKED_DEPTH = 5
_MARK_LENGTH = 64
_MAX_MARKED_KEYS = 32
_MAX_MISSES = 16
_SMALL_BYTES = 2048


@dataclass(eq=False)
class _Base:
    number: int
    value: JsonObject
    is_continued: bool = False

    @cached_property
    def marks(self) -> set[int]:
        return set(_marks(self.value, "", 0))


class SeriesWriter:
    """Shortens each object by the most similar earlier one, since several conversations may take turns."""

    def __init__(self) -> None:
        self._bases: list[_Base] = []
        self._differ = ChangeFinder()
        self._count = 0
        self._usual_size = 0
        """Of the last changes. It is 0 unless they, or those before, were made to the latest object."""
        self._took_the_latest = False
        self._misses = 0
        """How many objects in a row were kept whole."""

    def add(self, value: JsonObject, *, in_order: bool = False, is_shared: bool = False) -> JsonObject:
        """The object as it is kept. With `in_order`, it will come back with its keys in the same order.

        With `is_shared`, what it has in common with earlier ones is already the very same objects."""
        own = _Base(self._count, value)
        is_tried = self._bases and self._is_worth_a_try(value)
        short = self._shortened(own, in_order=in_order, is_shared=is_shared) if is_tried else None
        self._misses = 0 if short else self._misses + 1
        self._bases.append(own)
        if len(self._bases) > _AT_HAND:
            older = range(_AT_HAND * 3 // 4)
            del self._bases[next((at for at in older if self._bases[at].is_continued), 0)]
        self._count += 1
        return short or value

    def _is_worth_a_try(self, value: JsonObject) -> bool:
        """Where nothing has been shortened for long, as with a model's replies, few small ones are tried."""
        is_due = self._misses < _MAX_MISSES or self._misses % _MAX_MISSES == 0
        return is_due or len(fingerprint(value)) > _SMALL_BYTES

    def _shortened(self, own: _Base, *, in_order: bool, is_shared: bool) -> JsonObject | None:
        base, changes = self._nearest(own)
        if not saves_half(short := {"like": own.number - base.number, "changes": changes}, own.value):
            self._usual_size = 0
            return None
        shared = own.value if is_shared else changed(base.value, changes)
        if in_order and fingerprint(shared) != fingerprint(own.value):
            return None
        own.value, base.is_continued = shared, True
        if not any("cut" in each or isinstance(each.get("set"), dict | list) for each in changes):
            self._bases.remove(base)  # little of it is not in the new one
        return short

    def _nearest(self, own: _Base) -> tuple[_Base, list[JsonObject]]:
        """While one conversation goes on at its usual pace, the others are not searched."""
        base = latest = self._bases[-1]
        changes = self._differ.changes(latest.value, own.value) if self._usual_size else None
        if changes is None or 2 * len(fingerprint(changes)) > 3 * self._usual_size:
            if len(self._bases) > 1:
                base = max(reversed(self._bases), key=lambda each: len(own.marks & each.marks))
            if changes is None or base is not latest:
                changes = self._differ.changes(base.value, own.value)
        self._usual_size = len(fingerprint(changes)) if base is latest or self._took_the_latest else 0
        self._took_the_latest = base is latest
        return base, changes


def _marks(value: Any, where: str, depth: int) -> Iterator[int]:
    """Hashes of a few places in a value, at doubling distances. A conversation keeps them as it grows."""
    if isinstance(value, dict) and depth < _MARKED_DEPTH:
        for key in list(value)[:_MAX_MARKED_KEYS]:
            yield from _marks(value[key], f"{where}.{key}", depth + 1)
    elif isinstance(value, list):
        distances = [2**power - 1 for power in range(len(value).bit_length())]
        # Those near the end tell apart the conversations that began alike, or that drop their oldest turns.
        for item in [*(value[at] for at in distances), *value[-8:]]:
            data = fingerprint(item)
            yield hash((where, data))
            starts = (_MARK_LENGTH * 4**power for power in range(1, (len(data).bit_length() - 5) // 2))
            yield from (hash(data[start - _MARK_LENGTH : start]) for start in starts)
    elif isinstance(value, str):
        for power in range(max(1, (len(value) // _MARK_LENGTH).bit_length())):
            start = _MARK_LENGTH * (2**power - 1)
            yield hash((where, value[start : start + _MARK_LENGTH]))


class SeriesReader:
    """The whole objects, by number. They share their parts, and are quickest to read in order."""

    def __init__(self, kept: Sequence[JsonObject]) -> None:
        self._kept = kept
        self._whole: OrderedDict[int, JsonObject] = OrderedDict()

    def __getitem__(self, number: int) -> JsonObject:
        """Raises `ValueError` if what was kept is damaged."""
        pending, at = [], number
        while at not in self._whole and "like" in (kept := self._kept[at]):
            pending.append(kept["changes"])
            if (at := at - kept["like"]) < 0:
                raise ValueError("`like` points to before the first exchange")
        value = self._whole[at] if at in self._whole else self._kept[at]
        for changes in reversed(pending):
            value = changed(value, changes)
        if pending:
            if at in self._whole:  # its conversation has moved on, so it is the first to go
                self._whole.move_to_end(at, last=False)
            self._whole[number] = value
            if len(self._whole) > _AT_HAND:
                self._whole.popitem(last=False)
        return value
