"""A request's body, cut into parts such as messages, so that work on a part is done only once.

Every request of a conversation repeats the earlier ones. A body is cut only where nothing that is hidden or
marked can depend on what is across the cut.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import Any, Generic, NamedTuple, TypeVar

from hardknock_chaos.recordings.compact.fingerprints import Comparer, fingerprint
from hardknock_chaos.redaction import cuts

Result = TypeVar("Result")

_MAX_PART_BYTES = 8 * 1024
_MAX_CUT_DEPTH = 8
_MIN_TEXT_PART = 1024
_PROMPT_FIELDS = {"content", "text", "prompt", "input", "inputs"}
_TAG = re.compile("<(?:timezone|current_date|system_information)>")  # whose text may have several lines
_MIN_REMEMBERED_ITEMS, _MAX_LISTS = 8, 16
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

    def build(self, results: Iterator[Any]) -> list[Any]:
        built: list[Any] = []
        for index, builder in self.large.items():
            built += islice(results, index - len(built))
            built.append(builder(results))
        built += islice(results, len(self.values) - len(built))
        return built


class Parts(Generic[Result]):
    """The parts of the recent requests of one kind. One that no request has had for long is forgotten."""

    def __init__(self) -> None:
        self._young: dict[tuple[str, int, bytes], BodyPart[Result]] = {}
        self._old: dict[tuple[str, int, bytes], BodyPart[Result]] = {}
        self._lists: list[tuple[str, int, _SplitList[Result]]] = []
        self._comparer = Comparer()
        self._whole: set[str] = set()
        self._size = self._requests = 0

    def __iter__(self) -> Iterator[BodyPart[Result]]:
        return chain(self._young.values(), self._old.values())

    def never_cut(self, texts: Iterable[str]) -> None:
        self._whole.update(texts)
        self._lists = []

    def split(self, document: Any) -> tuple[list[BodyPart[Result]], Builder]:
        """The parts, in the order of the sorted keys."""
        self._requests += 1
        if self._size > _GENERATION_BYTES and self._requests > _GENERATION_REQUESTS:
            self._old, self._young, self._lists, self._size, self._requests = self._young, {}, [], 0, 0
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
                texts = _cut(value)
                parts += [self._part(name, each, depth, fingerprint(each)) for each in texts]
                return lambda results: "".join(islice(results, len(texts)))
        parts.append(self._part(name, value, depth, fingerprint(value)))
        return next

    def _objects(self, name: str, values: list[Any], depth: int) -> _SplitList[Result] | None:
        """None unless all are objects. It takes over what it can from a recent list that began alike."""
        same, earlier = 0, _SplitList[Result]([], [], [], {})
        for its_name, its_depth, each in self._lists:
            is_alike = (its_name, its_depth) == (name, depth)
            if is_alike and (equal := self._comparer.equal_start(each.values, values)) > same:
                same, earlier = equal, each
        if not all(isinstance(each, dict) for each in values[same:]):
            return None
        parts, ends = earlier.parts[: earlier.ends[same - 1]] if same else [], earlier.ends[:same]
        large = {index: builder for index, builder in earlier.large.items() if index < same}
        for index, value in enumerate(values[same:], same):
            if len(key := fingerprint(value)) > _MAX_PART_BYTES:
                large[index] = self._add(parts, name, value, depth)
            else:
                parts.append(self._part(name, value, depth, key))
            ends.append(len(parts))
        split = _SplitList(earlier.values[:same] + values[same:], parts, ends, large)
        if len(values) >= _MIN_REMEMBERED_ITEMS:
            is_continued = 2 * same > len(earlier.values)
            others = [each for each in self._lists if not (is_continued and each[2] is earlier)]
            self._lists = [*others[-_MAX_LISTS:], (name, depth, split)]
        return split

    def _part(self, name: str, value: Any, depth: int, content: bytes) -> BodyPart[Result]:
        if (part := self._young.get(key := (name, depth, content))) is None:
            part = self._young[key] = self._old.pop(key) if key in self._old else BodyPart(name, value, depth)
            self._size += len(content) + _BYTES_OF_A_PART
        return part


def _is_large(value: Any, depth: int) -> bool:
    return depth == 0 or len(fingerprint(value)) > _MAX_PART_BYTES


def _cut(text: str) -> list[str]:
    """An agent may keep its whole conversation in one text. As that grows, the earlier cuts stay."""
    tag = _TAG.search(text)
    places = [0, *cuts.in_text(text[: tag.start()] if tag else text, _MIN_TEXT_PART), len(text)]
    return [text[start:end] for start, end in pairwise(places)]
