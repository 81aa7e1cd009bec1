"""The texts that a stream spells out over several events."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from hardknock_chaos.protocols.messages import JsonObject
from hardknock_chaos.recordings.details import label_for
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.redaction.redactor import Redactor

_SPELLED = {"delta", "content", "text", "arguments", "partial_json", "input", "refusal"}
_SPELLED |= {"thinking", "reasoning", "reasoning_content"}
_TELLING_APART = ("index", "output_index", "content_index", "summary_index", "contentBlockIndex", "type")
_NAME_BEFORE = 80

Fragment = tuple[JsonObject, str]
"""An object, and the key under which it holds a piece of text."""


def threads(documents: Sequence[Any]) -> list[list[Fragment]]:
    """A stream's fragments, grouped by the text that they make up. Parallel tool calls may interleave."""
    found: dict[str, list[Fragment]] = {}
    for document in documents:
        for where, fragment in _fragments(document, ""):
            found.setdefault(where, []).append(fragment)
    return list(found.values())


def _fragments(value: Any, where: str) -> Iterator[tuple[str, Fragment]]:
    if isinstance(value, list):
        for item in value:
            yield from _fragments(item, where)
    elif isinstance(value, dict):
        # Only the first piece of a chat's tool call states its type.
        keys = _TELLING_APART[:-1] if where else _TELLING_APART
        here = where + repr([value.get(key) for key in keys])
        for key, item in value.items():
            if isinstance(item, str) and key in _SPELLED:
                yield here + key, (value, key)
            else:
                yield from _fragments(item, here + key)


def joined(thread: Sequence[Fragment]) -> str:
    return "".join(holder[key] for holder, key in thread)


def mark_across(thread: Sequence[Fragment], places: Places, redactor: Redactor) -> None:
    """Hides places and secrets that span fragments. Each mark goes whole into the fragment where it began."""
    text = joined(thread)
    ends = list(accumulate(len(holder[key]) for holder, key in thread))
    named = [(start, end) for start, end, _ in redactor.notice(text)]
    spans = [*redactor.spans(text), *(found.span() for found in places.pattern.finditer(text))]
    # A short secret is known only by its name, so that goes into the same fragment.
    spans += [(max(0, start - _NAME_BEFORE), end + 2) for start, end in named]
    for start, end in sorted(spans):
        for index in range(bisect_right(ends, start), bisect_right(ends, end)):
            ends[index] = min(end, len(text))
    for (holder, key), start, end in zip(thread, [0, *ends], ends, strict=False):
        holder[key] = places.mark(redactor.labelled(text[start:end], label_for))
