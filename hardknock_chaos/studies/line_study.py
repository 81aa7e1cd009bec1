"""What a sweep and a search have in common: the trials of one line, level by level."""

from abc import ABC, abstractmethod
from collections import Counter
from typing import TYPE_CHECKING

from hardknock_chaos.results import Basis, Envelope, Level, Trial
from hardknock_chaos.studies.line import Line
from hardknock_chaos.studies.search.search import Result
from hardknock_chaos.studies.study import Order

if TYPE_CHECKING:
    from hardknock_chaos.studies.requirements import RequirementStudy


def result_of(trial: Trial, *, has_faults: bool) -> Result:
    if not trial.judged:
        return "inconclusive"
    return (
        "success" if trial.succeeded else "unprovoked" if has_faults and not trial.faults_fired else "failure"
    )


class LineStudy(ABC):
    def __init__(self, line: Line) -> None:
        self.line = line
        self.by_rung: dict[Level | None, list[Trial]] = {rung: [] for rung in line.rungs}
        self.requirement: RequirementStudy | None = None
        self._repeats_used: Counter[Level | None] = Counter()

    @abstractmethod
    def ask(self) -> Order | None: ...

    @abstractmethod
    def envelope(self, basis: Basis, control_ms: float | None, *, exercised: bool) -> Envelope:
        """Without `exercised`, some fault never fired in the whole profile, and no level holds."""

    @property
    @abstractmethod
    def is_complete(self) -> bool: ...

    @property
    def trials(self) -> list[Trial]:
        return [trial for trials in self.by_rung.values() for trial in trials]

    def tell(self, order: Order, trial: Trial) -> None:
        self.count(trial)

    def count(self, trial: Trial) -> None:
        rung = self.line.rung_of(trial)
        self.by_rung[rung].append(trial)
        self._repeats_used[rung] = max(self._repeats_used[rung], trial.repeat + 1)

    def order(self, rung: Level | None, *, adaptive: bool) -> Order:
        """Each has the next repeat of its level, so repeats give the order of launch."""
        self._repeats_used[rung] += 1
        return self.line.order(rung, self._repeats_used[rung] - 1, adaptive=adaptive)

    def result_of(self, trial: Trial) -> Result:
        faults = self.line.profile.faults_at(trial.levels)
        return result_of(trial, has_faults=not all(fault.is_off for fault in faults))
