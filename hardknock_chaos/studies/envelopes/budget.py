"""How the searches of a run share the trials that are left."""

from collections import Counter
from collections.abc import Iterable


class SharedBudget:
    """A number of trials, split equally between searches. What a finished search leaves goes to the others.

    If a share is under the `least` that a search can use, that search alone gets all that is left.
    """

    def __init__(self, trials: int, searches: Iterable[object]) -> None:
        self._trials = trials
        self._active = set(searches)
        self._used: Counter[object] = Counter()
        self._pooled_on: object = None

    @property
    def _share(self) -> int:
        return -(-self._trials // len(self._active))

    def left_for(self, search: object, least: int = 0) -> int:
        if search not in self._active or self._pooled_on not in (None, search):
            return 0
        share = self._trials if self._pooled_on is search or self._share < least else self._share
        unused = self._trials - sum(self._used[each] for each in self._active)
        return max(0, min(share - self._used[search], unused))

    def spend(self, search: object, least: int = 0) -> None:
        if self._share < least:
            self._pooled_on = search
        self._used[search] += 1

    def release(self, search: object) -> None:
        if self._pooled_on is search:
            self._pooled_on = None
        if search in self._active:
            self._active.remove(search)
            self._trials -= self._used[search]
