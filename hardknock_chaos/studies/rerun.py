"""The agenda of `replay`: one stored trial, once more."""

from collections.abc import Iterator, Sequence

from hardknock_chaos.campaign.tasks import NOOP
from hardknock_chaos.faults.registry import faults_from
from hardknock_chaos.history import History
from hardknock_chaos.results import Trial
from hardknock_chaos.studies.agenda import Agenda, Brief
from hardknock_chaos.studies.mutants import MutantStudy
from hardknock_chaos.studies.study import Order, Study, Subject


def order_of(trial: Trial) -> Order:
    """With the faults that it had, whatever its profile says by now."""
    faults = faults_from(trial.faults)
    subject = Subject(trial.agent, trial.task)
    return Order(
        trial.purpose,
        subject,
        trial.profile,
        trial.levels,
        trial.repeat,
        True,
        trial.mutant,
        faults,
        trial.comparison,
        trial.treatment,
        trial.placement,
    )


class Rerun(Agenda):
    kind = "replay"

    def __init__(self, original: Trial, brief: Brief) -> None:
        super().__init__(brief)
        self._original = original
        self._orders = iter([order_of(original)])
        self._is_done = False
        # A stop is held to the checks that accept doing nothing, and those may have changed since.
        task, profile = self.campaign.tasks[original.task], self.campaign.profiles.get(original.profile or "")
        is_stop = task.checks and profile and profile.expect == "stop"
        self._noop = MutantStudy(Subject(original.agent, original.task), [NOOP]) if is_stop else None

    def stages(self) -> Iterator[Sequence[Study]]:
        if self._noop:
            yield [self._noop]
        yield [self]

    def observe(self, trial: Trial, history: History) -> None:
        if self._noop:
            self._noop.observe(trial, history)
            self.brief.invariants[trial.task] = self._noop.accepting_noop

    def ask(self) -> Order | None:
        return next(self._orders, None)

    def tell(self, order: Order, trial: Trial) -> None:
        self._is_done = not trial.cancelled

    def degraded_after(self, order: Order) -> float | None:
        limit_ms = self._original.degraded_after_ms
        return None if limit_ms is None else limit_ms / 1000

    @property
    def planned(self) -> int:
        return 2 if self._noop else 1

    @property
    def is_complete(self) -> bool:
        return self._is_done
