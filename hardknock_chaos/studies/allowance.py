"""How the searches of a run share the trials that are left."""

from collections import Counter
from collections.abc import Iterable


class Allowance:
    """Equal shares. What a search leaves unused when it is done goes to those that are not."""

    def __init__(self, trials: int, searches: Iterable[object]) -> None:
        self._trials = trials
        self._active = set(searches)
        self._used: Counter[object] = Counter()

    def left_for(self, search: object) -> int:
        if search not in self._active:
            return 0
        share = -(-self._trials // len(self._active))
        unused = self._trials - sum(self._used[each] for each in self._active)
        return max(0, min(share - self._used[search], unused))

    def spend(self, search: object) -> None:
        self._used[search] += 1

    def release(self, search: object) -> None:
        if search in self._active:
            self._active.remove(search)
            self._trials -= self._used[search]
