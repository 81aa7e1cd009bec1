"""Where two texts differ. Unlike difflib, it takes time in proportion to their length."""

from collections.abc import Iterator
from typing import AnyStr, NamedTuple

_MAX_DEPTH = 12
_PROBES = (4, 2, 6, 1, 7, 0, 8)
"""Where to look for a shared stretch, in eighths of the old text."""


class Hunk(NamedTuple):
    """A stretch of the old text, and the stretch of the new one that replaces it."""

    start: int
    end: int
    new_start: int
    new_end: int


def hunks(old: str, new: str, shortest: int) -> list[Hunk]:
    """The differences, in order. A shared stretch between two of them is at least `shortest` long."""
    return list(_within(old, new, Hunk(0, len(old), 0, len(new)), shortest, _MAX_DEPTH))


def _within(old: str, new: str, hunk: Hunk, shortest: int, depth: int) -> Iterator[Hunk]:
    start, end, new_start, new_end = hunk
    same = shared_start(old[start:end], new[new_start:new_end])
    start, new_start = start + same, new_start + same
    same = shared_start(old[start:end][::-1], new[new_start:new_end][::-1])
    end, new_end = end - same, new_end - same
    room = end - start - shortest
    for eighths in _PROBES if depth and room >= 0 and new_end - new_start >= shortest else ():
        at = start + room * eighths // 8
        if (found := _nearest(old[at : at + shortest], new, new_start, new_end, at - start)) >= 0:
            yield from _within(old, new, Hunk(start, at, new_start, found), shortest, depth - 1)
            yield from _within(old, new, Hunk(at, end, found, new_end), shortest, depth - 1)
            return
    if start < end or new_start < new_end:
        yield Hunk(start, end, new_start, new_end)


def _nearest(probe: str, text: str, start: int, end: int, offset: int) -> int:
    """The place of `probe` that is nearest to `offset` after `start`, or -1."""
    due = start + offset
    places = (text.find(probe, due, end), text.rfind(probe, start, min(end, due + len(probe))))
    return min((each for each in places if each >= 0), key=lambda each: abs(each - due), default=-1)


def shared_start(one: AnyStr, other: AnyStr) -> int:
    if other.startswith(one):
        return len(one)
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        if other.startswith(one[low:middle], low):
            low = middle
        else:
            high = middle - 1
    return low
