"""Saying how a request differs from the recorded one that is most like it."""

import json
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from os.path import commonprefix
from typing import Any

from hardknock_chaos.recordings.recording import RecordedRequest

_BEFORE, _SHOWN = 20, 70
_ABSENT = object()


def difference(
    asked: RecordedRequest, unused: Sequence[RecordedRequest], used: Sequence[RecordedRequest]
) -> str:
    """`unused` is in the recording's order, and is preferred: it is what should have come next."""
    what = f"{asked.method} {asked.target}"
    if times := sum(each.key == asked.key for each in [*unused, *used]):
        return f"{what} was sent more often than the {times} recorded"
    for pool in (unused, used):
        if alike := [each for each in pool if (each.method, each.target) == (asked.method, asked.target)]:
            nearest = min((list(_differences(asked.body, each.body, "")) for each in alike), key=len)
            where, ours, theirs = nearest[0]
            more = f" (and {len(nearest) - 1} more)" if len(nearest) > 1 else ""
            return f"{what} differs at {where.lstrip('.') or 'its body'}: {_contrast(ours, theirs)}{more}"
    expected = f", whose next request is {unused[0].method} {unused[0].target}" if unused else ""
    return f"{what} is not in the recording{expected}"


def _differences(ours: Any, theirs: Any, where: str) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in ours | theirs:
            yield from _differences(ours.get(key, _ABSENT), theirs.get(key, _ABSENT), f"{where}.{key}")
    elif isinstance(ours, list) and isinstance(theirs, list):
        for index, (mine, other) in enumerate(zip_longest(ours, theirs, fillvalue=_ABSENT)):
            yield from _differences(mine, other, f"{where}[{index}]")
    elif _written(ours) != _written(theirs):
        yield where, ours, theirs


def _written(value: Any) -> str:
    return "nothing" if value is _ABSENT else json.dumps(value, ensure_ascii=False)


def _contrast(ours: Any, theirs: Any) -> str:
    texts = [_written(ours), _written(theirs)]
    shared = len(commonprefix(texts))  # noqa: RUF071
    start = max(0, shared - _BEFORE) if max(map(len, texts)) > _SHOWN else 0
    sent, recorded = (_excerpt(text, start) for text in texts)
    return f"it has {sent} where the recording has {recorded}"


def _excerpt(text: str, start: int) -> str:
    end = start + _SHOWN
    return f"{'...' if start else ''}{text[start:end]}{'...' if len(text) > end else ''}"
