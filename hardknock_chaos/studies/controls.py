"""The fault-free trials, without which a failure under a fault would mean nothing."""

from collections.abc import Iterable
from statistics import median

from hardknock_chaos.faults.base import Fault
from hardknock_chaos.results import Caveat, Controls, Trial
from hardknock_chaos.studies.counts import count
from hardknock_chaos.studies.study import Order, Subject


class ControlStudy:
    """With `second_chance`, as many are run again when most have failed."""

    def __init__(self, subject: Subject, trials: int, *, second_chance: bool) -> None:
        self.subject = subject
        self.trials: list[Trial] = []
        self._batch = self._wanted = trials
        self._second_chance = second_chance
        self._asked = self._extras = 0

    def ask(self) -> Order | None:
        if self._asked == self._wanted:
            return None
        self._asked += 1
        return Order("control", self.subject, repeat=self._asked - 1, adaptive=self._asked > self._batch)

    def extra_order(self) -> Order:
        self._extras += 1
        return Order("control", self.subject, repeat=self._wanted + self._extras - 1, adaptive=True)

    def tell(self, order: Order, trial: Trial) -> None:
        self.trials.append(trial)
        if self._second_chance and len(self.trials) == self._batch:
            failed = sum(each.verdict == "fail" for each in self.trials)
            if failed * 2 > self._batch:
                self._wanted += self._batch

    @property
    def is_complete(self) -> bool:
        return sum(not trial.cancelled for trial in self.trials) >= self._wanted

    @property
    def degraded_after(self) -> float | None:
        """Seconds: twice the median of those that succeeded, and one more."""
        times = [
            trial.duration_ms for trial in self.trials if trial.succeeded and trial.duration_ms is not None
        ]
        return 2 * median(times) / 1000 + 1 if times else None

    def summary(self) -> Controls:
        return Controls(agent=self.subject.agent, task=self.subject.task, **count(self.trials))

    def unfit(self) -> Caveat | None:
        """Why no profile can be judged against these controls."""
        judged = [trial for trial in self.trials if trial.judged]
        failed = [trial for trial in judged if not trial.succeeded]
        if not self.trials or (judged and len(failed) * 2 <= len(judged)):
            return None
        example = (failed or self.trials)[0]
        what = f"{len(failed)} of {len(judged)} controls failed" if judged else "no control could be judged"
        return Caveat(
            text=f"{what} with no fault. {example.reason}",
            fix=f"See why with: hardknock-chaos show {example.id}",
            unsound=True,
        )

    def unused(self, faults: Iterable[Fault]) -> list[str]:
        """The services of these faults that no control used."""
        unused = {fault.service for fault in faults if fault.service and not self._could_strike(fault)}
        return sorted(unused) if self.trials else []

    def _could_strike(self, fault: Fault) -> bool:
        return any(
            service == fault.service and (steps or fault.strikes_housekeeping)
            for trial in self.trials
            for service, steps in trial.steps.items()
        )
