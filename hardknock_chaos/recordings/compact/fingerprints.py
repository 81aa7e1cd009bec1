"""Fingerprints of JSON values: equal only for the same JSON with its keys in the same order.

`==` would take 1 for true, and writing JSON is several times slower. They are never stored.
"""

import marshal
from collections.abc import Iterable, Sequence
from itertools import compress, count, repeat
from operator import is_not, ne
from typing import Any, NamedTuple

_WITHOUT_REFERENCES = 2  # the last version of marshal whose output depends on the value alone
_MIN_SCANNED = 8
_MAX_LISTS = 16


def fingerprint(value: Any) -> bytes:
    return marshal.dumps(value, _WITHOUT_REFERENCES)


def fingerprints(values: Iterable[Any]) -> list[bytes]:
    return list(map(marshal.dumps, values, repeat(_WITHOUT_REFERENCES)))


def value_of(fingerprint: bytes) -> Any:
    return marshal.loads(fingerprint)


def _identical_start(one: Sequence[Any], other: Sequence[Any]) -> int:
    return next(compress(count(), map(is_not, one, other)), min(len(one), len(other)))


class _Scanned(NamedTuple):
    values: list[Any]
    with_numbers: list[int]


class Comparer:
    """Compares lists by `==`, which is quicker still. Only items with numbers need fingerprints."""

    def __init__(self) -> None:
        self._recent: list[_Scanned] = []

    def equal_start(self, old: list[Any], new: list[Any]) -> int:
        """How many of their first items are the same JSON. It is quickest if `old` extends an earlier one."""
        same = _identical_start(old, new)
        try:
            unequal = compress(count(same), map(ne, old[same:], new[same:]))
            equal = next(unequal, min(len(old), len(new)))
        except RecursionError:
            return same
        doubtful = self._with_numbers(old[:equal]) if equal - same >= _MIN_SCANNED else range(same, equal)
        return next(
            (at for at in doubtful if at >= same and fingerprint(old[at]) != fingerprint(new[at])), equal
        )

    def _with_numbers(self, values: list[Any]) -> list[int]:
        known = ((_identical_start(each.values, values), at) for at, each in enumerate(self._recent))
        same, best = max(known, default=(0, 0))
        found = [at for at in self._recent[best].with_numbers if at < same] if same else []
        found += [at for at in range(same, len(values)) if _has_a_number(values[at])]
        if same and 2 * same >= len(self._recent[best].values):
            del self._recent[best]
        self._recent = [*self._recent[-_MAX_LISTS:], _Scanned(values, found)]
        return found


def _has_a_number(value: Any) -> bool:
    pending = [value]
    while pending:
        if isinstance(each := pending.pop(), int | float):
            return True
        if isinstance(each, dict | list):
            pending += each.values() if isinstance(each, dict) else each
    return False
