"""How a request differs from the nearest one in a recording, in words."""

import json
from collections.abc import Iterable, Iterator
from itertools import compress, count, islice, zip_longest
from operator import ne
from os.path import commonprefix
from typing import Any

from hardknock_chaos.recordings.compact.fingerprints import fingerprints

_BEFORE, _SHOWN = 20, 70
_ABSENT = object()


def from_the_nearest(body: Any, recorded: Iterable[Any]) -> str | None:
    """Where it differs from the first of the `recorded` bodies with the fewest differences."""
    nearest: list[tuple[str, Any, Any]] = []
    for each in recorded:
        found = list(islice(_differences(body, each, ""), len(nearest) or None))
        if found and (not nearest or len(found) < len(nearest)):
            nearest = found
        if len(nearest) == 1:
            break
    if not nearest:
        return None
    where, ours, theirs = nearest[0]
    more = f" (and {len(nearest) - 1} more)" if len(nearest) > 1 else ""
    return f"differs at {where.lstrip('.') or 'its body'}: {_contrast(ours, theirs)}{more}"


def _differences(ours: Any, theirs: Any, where: str) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in ours | theirs:
            yield from _differences(ours.get(key, _ABSENT), theirs.get(key, _ABSENT), f"{where}.{key}")
    elif isinstance(ours, list) and isinstance(theirs, list):
        unlike = [*compress(count(), map(ne, fingerprints(ours), fingerprints(theirs)))]
        for index in unlike:
            yield from _differences(ours[index], theirs[index], f"{where}[{index}]")
        both = min(len(ours), len(theirs))
        for index, pair in enumerate(zip_longest(ours[both:], theirs[both:], fillvalue=_ABSENT), both):
            yield f"{where}[{index}]", *pair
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
