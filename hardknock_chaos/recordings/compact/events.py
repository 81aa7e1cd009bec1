"""A stream's events, without what each repeats of the one before it or of a template.

`«:40»` stands for the first 40 characters of the event before, and `«2@-40:»` for the last 40 of template 2.
`««` is the bracket itself.
"""

import re
from collections.abc import Iterable, Sequence

from hardknock_chaos.recordings.compact.hunks import hunks

_COPY = re.compile(r"«(?:«|(?:(\d{1,9})@)?(-?\d{1,9}|):(-?\d{1,9}|)»)")
_MIN_COPIED = 24
_MAX_KINDS = 256
_MAX_TEMPLATES_OF_A_KIND = 4


class EventWriter:
    """Shortens the events of one stream after another. A provider repeats ids in every event, and may repeat
    the request's instructions and tools in every stream."""

    def __init__(self) -> None:
        self.templates: list[str] = []
        self._by_kind: dict[str, list[int]] = {}
        self._unused: dict[str, str] = {}
        """By kind, the latest event that was kept whole. It becomes a template if a later one is like it."""

    def add(self, events: Iterable[str]) -> list[str]:
        kept: list[str] = []
        before, its_kind = "", None
        for event in events:
            kind = event.partition("\n")[0][:80] if event.startswith("event:") else ""
            short = _shortened(event, before, "") if kind == its_kind else None
            kept.append(short or self._from_a_template(event, kind) or _escaped(event))
            before, its_kind = event, kind
        return kept

    def _from_a_template(self, event: str, kind: str) -> str | None:
        if len(event) < 3 * _MIN_COPIED or (kind not in self._unused and len(self._unused) >= _MAX_KINDS):
            return None
        numbers = self._by_kind.setdefault(kind, [])
        for number in reversed(numbers[-_MAX_TEMPLATES_OF_A_KIND:]):
            if short := _shortened(event, self.templates[number], f"{number}@"):
                return short
        if short := _shortened(event, unused := self._unused.get(kind, ""), f"{len(self.templates)}@"):
            numbers.append(len(self.templates))
            self.templates.append(unused)
        self._unused[kind] = "" if short else event
        return short


def _shortened(event: str, base: str, source: str) -> str | None:
    """None unless that saves a third."""
    pieces, copied = [], 0
    for start, end, new_start, new_end in hunks(base, event, _MIN_COPIED):
        pieces += [_copy(base, source, copied, start), _escaped(event[new_start:new_end])]
        copied = end
    short = "".join(pieces) + _copy(base, source, copied, len(base))
    return short if 3 * len(short) < 2 * len(event) else None


def _copy(base: str, source: str, start: int, end: int) -> str:
    if end - start < _MIN_COPIED // 2:
        return _escaped(base[start:end])
    if end == len(base):
        return f"«{source}{start - end if start else ''}:»"
    return f"«{source}{start or ''}:{end}»"


def _escaped(text: str) -> str:
    return text.replace("«", "««")


def whole_events(kept: Iterable[str], templates: Sequence[str]) -> list[str]:
    """Raises `ValueError` if what was kept is damaged."""
    events = [""]
    room = 0

    def copied(found: re.Match[str]) -> str:
        nonlocal room
        number, start, end = found.groups()
        if start is None:
            return "«"
        if number and int(number) >= len(templates):
            raise ValueError(f"there is no template {number}")
        base = templates[int(number)] if number else events[-1]
        text = base[int(start or 0) : int(end or len(base))]
        if (room := room + len(text)) > len(base):  # or else each event could double the one before
            raise ValueError("an event copies more than there is")
        return text

    for each in kept:
        room = 0
        events.append(_COPY.sub(copied, each))
    return events[1:]
