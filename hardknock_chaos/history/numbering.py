"""The number of a step: the one that `at` takes, that the history holds and that every report shows."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

from hardknock_chaos.history.events import Requested


class StepNumbers:
    """The numbers of one service's steps. Its work counts up from 1. Housekeeping, such as an MCP handshake,
    counts down from -1, and so moves no step of the work."""

    def __init__(self) -> None:
        self._work, self._housekeeping = count(1), count(-1, -1)

    def take(self, *, housekeeping: bool) -> int:
        return next(self._housekeeping if housekeeping else self._work)


def renumber(requests: Sequence[Requested]) -> None:
    """Correct a history that was stored when housekeeping was counted with the work."""
    if not any(each.housekeeping and each.step > 0 for each in requests):
        return
    numbers: dict[str, StepNumbers] = defaultdict(StepNumbers)
    new: dict[tuple[str, int | None], int] = {}
    for each in requests:
        if (each.service, each.step) not in new:
            new[each.service, each.step] = numbers[each.service].take(housekeeping=each.housekeeping)
        each.step, each.resembles = new[each.service, each.step], new.get((each.service, each.resembles))
