"""Finds sets of faults that pass alone and fail together, and shrinks them under noise.

It is written as a generator: it yields the sets to try next, and is sent whether each trial failed (None if
it could not be judged).
"""

import math
import random
from collections.abc import Generator
from typing import TypeVar

Faults = frozenset[int]
T = TypeVar("T")
Steps = Generator[list[Faults], list[bool | None], T]

_FOR_A_FAILURE, _FOR_A_SUCCESS, _FAILS_AT, _PASSES_AT = 2, -1, 4, -3
_MOST_UNJUDGED = 3
_DRAWS = 12
"""Random halves: so many find a pair that fails 90% of the time with 95% probability."""
_DRAWS_AT_ONCE = 4


class Combination:
    def __init__(self, faults: int, seed: int) -> None:
        self.alone: set[int] = set()
        """The faults that fail by themselves."""
        self.together: list[Faults] = []
        """Sets that fail, and from which no single fault could be removed."""
        self._all = frozenset(range(faults))
        self._random = random.Random(seed)
        self._failures: dict[Faults, list[bool | None]] = {}

    def steps(self) -> Steps[None]:
        for single in (yield from self._screen([frozenset([index]) for index in sorted(self._all)])):
            self.alone |= single
        while failing := (yield from self._explore()):
            smallest = yield from self._shrink(failing)
            if len(smallest) == 1:
                self.alone |= smallest
            else:
                self.together.append(smallest)

    def _explore(self) -> Steps[Faults | None]:
        """All at once is likeliest to fail, but one fault can mask another, so random halves follow."""
        rest = sorted(self._all - self.alone)
        halves = ([index for index in rest if self._random.random() < 0.5] for _ in range(_DRAWS))
        candidates = [self._unexplained(each) for each in (rest, rest, *halves)]
        candidates = [each for each in candidates if len(each) > 1]
        batches = [
            candidates[:2],
            *(candidates[at : at + _DRAWS_AT_ONCE] for at in range(2, len(candidates), _DRAWS_AT_ONCE)),
        ]
        for batch in batches:
            if failing := (yield from self._screen([each for each in batch if self._verdict(each) is None])):
                return min(failing, key=len)
        return None

    def _unexplained(self, indices: list[int]) -> Faults:
        """Those faults, less one of each set that is already known to fail."""
        faults = frozenset(indices)
        for known in self.together:
            if known <= faults:
                faults -= {self._random.choice(sorted(known))}
        return faults

    def _screen(self, sets: list[Faults]) -> Steps[list[Faults]]:
        """One trial each. Only a set that fails it is looked at further."""
        yield from self._try(sets)
        failing = []
        for faults in dict.fromkeys(sets):
            if True in self._failures[faults] and (yield from self._fails(faults)):
                failing.append(faults)
        return failing

    def _shrink(self, faults: Faults) -> Steps[Faults]:
        size = len(faults) // 2
        while size:
            ordered = sorted(faults)
            for start in range(0, len(ordered), size):
                smaller = faults - set(ordered[start : start + size])
                if smaller and (yield from self._fails(smaller)):
                    faults, size = smaller, min(size, len(smaller) // 2)
                    break
            else:
                size //= 2
        return faults

    def _fails(self, faults: Faults) -> Steps[bool]:
        while (verdict := self._verdict(faults)) is None:
            score = self._score(faults)
            soonest = min(math.ceil((_FAILS_AT - score) / _FOR_A_FAILURE), score - _PASSES_AT)
            yield from self._try([faults] * soonest)
        return verdict

    def _verdict(self, faults: Faults) -> bool | None:
        if (score := self._score(faults)) >= _FAILS_AT:
            return True
        gave_up = self._failures.get(faults, []).count(None) >= _MOST_UNJUDGED
        return False if score <= _PASSES_AT or gave_up else None

    def _score(self, faults: Faults) -> int:
        failures = self._failures.get(faults, [])
        return _FOR_A_FAILURE * failures.count(True) + _FOR_A_SUCCESS * failures.count(False)

    def _try(self, sets: list[Faults]) -> Steps[None]:
        if sets:
            for faults, failed in zip(sets, (yield sets), strict=True):
                self._failures.setdefault(faults, []).append(failed)
