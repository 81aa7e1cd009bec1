"""A request's body, cut into parts such as messages, so that work on a part is done only once.

Every request of a conversation repeats the earlier ones. A body is cut only where nothing that is hidden or
marked can depend on what is across the cut.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import Any, Generic, NamedTuple, TypeVar

from hardknock_chaos.recordings.compact.fingerprints import Comparer, fingerprint
from hardknock_chaos.recordings.compact.hunks import shared_start
from hardknock_chaos.redaction import cuts

Result = TypeVar("Result")

_MAX_PART_BYTES = 8 * 1024
_MAX_CUT_DEPTH = 8
_MIN_TEXT_PART = 1024
_PROMPT_FIELDS = {"content", "text", "prompt", "input", "inputs"}
_TAG = re.compile("<(?:timezone|current_date|system_information)>")  # whose text may have several lines
_MAX_TAG_LENGTH = 32
_MIN_REMEMBERED_ITEMS, _MAX_LISTS, _MAX_TEXTS = 8, 16, 16
_BYTES_OF_A_PART = 256
_GENERATION_BYTES, _GENERATION_REQUESTS = 8 * 2**20, 16


@dataclass(slots=True, eq=False)
class BodyPart(Generic[Result]):
    """A JSON value under a name. Equal ones in equal places are one `BodyPart`."""

    name: str
    value: Any
    depth: int
    is_checked: bool = False
    is_noticed: bool = False
    names_no_secret: bool = False
    result: Result | None = None


Builder = Callable[[Iterator[Any]], Any]
"""Puts a body together again from what has become of its parts, which it takes in order."""


class _SplitList(NamedTuple, Generic[Result]):
    """A list of objects, as it was cut."""

    values: list[Any]
    parts: list[BodyPart[Result]]
    ends: list[int]
    """After each item, how many parts there are."""
    large: dict[int, Builder]
    """By index, the items that were cut further."""
    first: Any = None
    """The very object that the request had first. `values` may have an equal one instead."""

    def build(self, results: Iterator[Any]) -> list[Any]:
        built: list[Any] = []
        for index, builder in self.large.items():
            built += islice(results, index - len(built))
            built.append(builder(results))
        built += islice(results, len(self.values) - len(built))
        return built


class _SplitText(NamedTuple, Generic[Result]):
    """A long text, as it was cut."""

    text: str
    places: list[int]
    parts: list[BodyPart[Result]]


class Parts(Generic[Result]):
    """The parts of the recent requests of one kind. One that no request has had for long is forgotten."""

    def __init__(self) -> None:
        self._young: dict[tuple[str, int, bytes], BodyPart[Result]] = {}
        self._old: dict[tuple[str, int, bytes], BodyPart[Result]] = {}
        self._lists: list[tuple[str, int, _SplitList[Result]]] = []
        self._texts: list[tuple[str, int, _SplitText[Result]]] = []
        self._comparer = Comparer()
        self._whole: set[str] = set()
        self._size = self._requests = 0

    def __iter__(self) -> Iterator[BodyPart[Result]]:
        return chain(self._young.values(), self._old.values())

    def never_cut(self, texts: Iterable[str]) -> None:
        self._whole.update(texts)
        self._lists, self._texts = [], []

    def split(self, document: Any) -> tuple[list[BodyPart[Result]], Builder]:
        """The parts, in the order of the sorted keys."""
        self._requests += 1
        if self._size > _GENERATION_BYTES and self._requests > _GENERATION_REQUESTS:
            self._old, self._young, self._size, self._requests = self._young, {}, 0, 0
            self._lists, self._texts = [], []
        parts: list[BodyPart[Result]] = []
        return parts, self._add(parts, "", document, 0)

    def _add(self, parts: list[BodyPart[Result]], name: str, value: Any, depth: int) -> Builder:
        if depth < _MAX_CUT_DEPTH:
            if isinstance(value, list) and value and (split := self._objects(name, value, depth + 1)):
                parts += split.parts
                return split.build
            if isinstance(value, dict) and cuts.has_independent_fields(value) and _is_large(value, depth):
                pairs = [
                    (self._add(parts, "", key, depth + 2), self._add(parts, key, value[key], depth + 1))
                    for key in sorted(value)
                ]
                return lambda results: {key(results): item(results) for key, item in pairs}
            is_a_prompt = isinstance(value, str) and name in _PROMPT_FIELDS
            if (
                is_a_prompt
                and len(value) > _MAX_PART_BYTES
                and not any(each in value for each in self._whole)
            ):
                parts += (texts := self._text(name, value, depth).parts)
                return lambda results: "".join(islice(results, len(texts)))
        parts.append(self._part(name, value, depth, fingerprint(value)))
        return next

    def _objects(self, name: str, values: list[Any], depth: int) -> _SplitList[Result] | None:
        """None unless all are objects. It takes over what it can from a recent list that began alike."""
        same, earlier = 0, _SplitList[Result]([], [], [], {})
        for its_name, its_depth, each in reversed(self._lists):
            is_alike = (its_name, its_depth) == (name, depth)
            if is_alike and (equal := self._comparer.equal_start(each.values, values)) > same:
                same, earlier = equal, each
                if same >= len(each.values) - 1 and 2 * same > len(values):  # it goes on from that one
                    break
        if not all(isinstance(each, dict) for each in values[same:]):
            return None
        parts, ends = earlier.parts[: earlier.ends[same - 1]] if same else [], earlier.ends[:same]
        large = {index: builder for index, builder in earlier.large.items() if index < same}
        for index, value in enumerate(values[same:], same):
            if _has_a_long_text(value) or len(key := fingerprint(value)) > _MAX_PART_BYTES:
                large[index] = self._add(parts, name, value, depth)
            else:
                parts.append(self._part(name, value, depth, key))
            ends.append(len(parts))
        # Comparing is quickest by identity, and next with objects that the comparer has seen before.
        kept = values if earlier.first is values[0] else earlier.values[:same] + values[same:]
        split = _SplitList(kept, parts, ends, large, values[0])
        if len(values) >= _MIN_REMEMBERED_ITEMS:
            is_continued = 2 * same > len(earlier.values)
            others = [each for each in self._lists if not (is_continued and each[2] is earlier)]
            self._lists = [*others[-_MAX_LISTS:], (name, depth, split)]
        return split

    def _text(self, name: str, text: str, depth: int) -> _SplitText[Result]:
        """An agent may keep its whole conversation in one text. As that grows, the earlier cuts stay."""
        same, earlier = 0, _SplitText[Result]("", [], [])
        for its_name, its_depth, each in reversed(self._texts):
            if (its_name, its_depth) == (name, depth) and (equal := shared_start(each.text, text)) > same:
                same, earlier = equal, each
                if same == len(each.text) and 2 * same > len(text):
                    break
        settled = earlier.places[: bisect_right(earlier.places, same - cuts.REACH - _MAX_TAG_LENGTH)]
        tag = _TAG.search(text, settled[-1] if settled else 0)
        places = list(cuts.in_text(text[: tag.start()] if tag else text, _MIN_TEXT_PART, settled))
        parts = earlier.parts[: len(settled)] if places else []
        for start, end in pairwise([0, *places, len(text)][len(parts) :]):
            parts.append(self._part(name, piece := text[start:end], depth, fingerprint(piece)))
        is_continued = 2 * same > len(earlier.text)
        others = [each for each in self._texts if not (is_continued and each[2] is earlier)]
        self._texts = [*others[-_MAX_TEXTS:], (name, depth, split := _SplitText(text, places, parts))]
        return split

    def _part(self, name: str, value: Any, depth: int, content: bytes) -> BodyPart[Result]:
        if (part := self._young.get(key := (name, depth, content))) is None:
            part = self._young[key] = self._old.pop(key) if key in self._old else BodyPart(name, value, depth)
            self._size += len(content) + _BYTES_OF_A_PART
        return part


def _is_large(value: Any, depth: int) -> bool:
    return depth == 0 or _has_a_long_text(value) or len(fingerprint(value)) > _MAX_PART_BYTES


def _has_a_long_text(value: dict[str, Any]) -> bool:
    """It spares copying the text into a fingerprint."""
    return any(isinstance(each, str) and len(each) > _MAX_PART_BYTES for each in value.values())
