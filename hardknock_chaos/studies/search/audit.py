"""The audit for dips: levels that fail although a harsher one holds."""

from copy import copy
from math import log
from typing import Literal, NamedTuple, Self

from hardknock_chaos.studies.sample import Result

Status = Literal["open", "clear", "dip", "unclear"]

# A longer ladder is audited at this many evenly spread levels, and wherever a trial failed.
MAX_VISITS = 32
UNCLEAR_TO_GIVE_UP_A_LEVEL = 3  # results in a row
# A level a little under the target neither clears nor proves a dip, and would use up the budget.
TRIALS_TO_GIVE_UP_A_LEVEL = 25


def levels_to_visit(levels: int) -> list[int]:
    visits = min(levels, MAX_VISITS)
    return [visit * levels // visits for visit in range(visits)]


class LevelTally(NamedTuple):
    """The results at one level. An unclear result is any but a plain success or failure."""

    trials: int = 0
    successes: int = 0
    # Evidence for a dip since the level last looked clear, with and without the unclear results.
    doubt: float = 0.0
    proof: float = 0.0
    unclear_in_a_row: int = 0


class Audit:
    """Which levels have reached the target in their own trials. Immutable.

    It takes `bar` of evidence to show a dip, and as much to clear a level that has had a failure."""

    def __init__(self, levels: int, target: float, bar: float) -> None:
        self._target, self._bar = target, bar
        in_a_dip = target / 2
        self._on_success = log(in_a_dip / target)
        self._on_failure = log((1 - in_a_dip) / (1 - target))
        self._tallies: dict[int, LevelTally] = {}
        self._uncleared: dict[int, Status] = dict.fromkeys(levels_to_visit(levels), "open")
        self.given_up: frozenset[int] = frozenset()

    def after(self, level: int, result: Result) -> Self:
        if result == "cancelled":
            return self
        old = self._tallies.get(level, LevelTally())
        clear = result in ("success", "failure")
        step = self._on_success if result == "success" else self._on_failure
        tally = LevelTally(
            old.trials + 1,
            old.successes + (result == "success"),
            max(0, old.doubt + step),
            max(0, old.proof + step) if clear else old.proof,
            0 if clear else old.unclear_in_a_row + 1,
        )
        new = copy(self)
        new._tallies = {**self._tallies, level: tally}
        new._uncleared = {**self._uncleared, level: self._status(tally)}
        if new._uncleared[level] == "clear":
            del new._uncleared[level]
        stuck = tally.unclear_in_a_row >= UNCLEAR_TO_GIVE_UP_A_LEVEL
        new.given_up = self.given_up | {level} if stuck else self.given_up - {level}
        return new

    def doubts(self, level: int) -> bool:
        return self._tallies.get(level, LevelTally()).doubt > 0

    def dips(self, held: int) -> list[int]:
        return self._having(held, "dip")

    def ceiling(self, held: int) -> int:
        """The last level up to `held` that is below every dip and every level that could not be checked."""
        return min(self._having(held, "dip", "unclear"), default=held + 1) - 1

    def claimable(self, held: int) -> int:
        """The last level up to `held` that is below every level whose own trials fall short."""
        return min({held + 1} | (self._uncleared.keys() & self._tallies.keys())) - 1

    def remaining(self, held: int) -> list[int]:
        """The levels to visit before holding up to `held` can be certified."""
        return self._having(self.ceiling(held), "open")

    def _having(self, held: int, *statuses: Status) -> list[int]:
        return sorted(level for level, its in self._uncleared.items() if level <= held and its in statuses)

    def _status(self, tally: LevelTally) -> Status:
        # Otherwise a level would be claimed whose own trials fall short of the target.
        reaches = tally.successes >= self._target * tally.trials
        failures = tally.trials - tally.successes
        # After a failure, a few lucky passes are not enough: they must rule a dip out.
        against_a_dip = -tally.successes * self._on_success - failures * self._on_failure
        if reaches and (not failures or against_a_dip >= self._bar):
            return "clear"
        if tally.proof >= self._bar:
            return "dip"
        hopeless = tally.unclear_in_a_row >= UNCLEAR_TO_GIVE_UP_A_LEVEL or tally.doubt >= 2 * self._bar
        return "unclear" if hopeless or tally.trials >= TRIALS_TO_GIVE_UP_A_LEVEL else "open"
