"""The texts that a stream spells out over several events."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

from hardknock_chaos.protocols.messages import JsonObject
from hardknock_chaos.recordings.compact.fingerprints import fingerprint, value_of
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
    return list(_Reading(documents).threads.values())


def texts_in(documents: Sequence[Any]) -> list[str]:
    """Each key and text of the documents once, and the texts that their fragments make up."""
    reading = _Reading(documents)
    return [*reading.texts, *(joined(each) for each in reading.threads.values() if len(each) > 1)]


class _Reading:
    """One walk through the documents of a stream."""

    def __init__(self, documents: Sequence[Any]) -> None:
        self.threads: dict[str, list[Fragment]] = {}
        self.texts: dict[str, None] = {}
        self._read_items(documents, "")

    def _read_items(self, items: Iterable[Any], where: str) -> None:
        for item in items:
            if isinstance(item, dict):
                self._read_object(item, where)
            elif isinstance(item, list):
                self._read_items(item, where)
            elif isinstance(item, str):
                self.texts[item] = None

    def _read_object(self, value: JsonObject, where: str) -> None:
        # Only the first piece of a chat's tool call states its type.
        here = f"{where}{[*map(value.get, _TELLING_APART[:-1] if where else _TELLING_APART)]}"
        texts = self.texts
        for key, item in value.items():
            texts[key] = None
            if isinstance(item, str):
                texts[item] = None
                if key in _SPELLED:
                    self.threads.setdefault(here + key, []).append((value, key))
            elif isinstance(item, dict):
                self._read_object(item, here + key)
            elif isinstance(item, list):
                # OpenAI's Responses repeat the request's tools in several events of each stream.
                if key == "tools" and (text := _text_without_fragments(fingerprint(item))) is not None:
                    texts[text] = None
                else:
                    self._read_items(item, here + key)


@lru_cache(maxsize=8)
def _text_without_fragments(items: bytes) -> str | None:
    reading = _Reading(value_of(items))
    return None if reading.threads else "\n".join(reading.texts)


def joined(thread: Sequence[Fragment]) -> str:
    return "".join(holder[key] for holder, key in thread)


def mark_across(thread: Sequence[Fragment], places: Places, redactor: Redactor) -> None:
    """Hides places and secrets that span fragments. Each mark goes whole into the fragment where it began."""
    text = joined(thread)
    ends = list(accumulate(len(holder[key]) for holder, key in thread))
    named = [(start, end) for start, end, _ in redactor.notice(text)]
    spans = [*redactor.spans(text), *places.spans(text)]
    # A short secret is known only by its name, so that goes into the same fragment.
    spans += [(max(0, start - _NAME_BEFORE), end + 2) for start, end in named]
    for start, end in sorted(spans):
        for index in range(bisect_right(ends, start), bisect_right(ends, end)):
            ends[index] = min(end, len(text))
    for (holder, key), start, end in zip(thread, [0, *ends], ends, strict=False):
        holder[key] = places.mark(redactor.labelled(text[start:end], label_for))
