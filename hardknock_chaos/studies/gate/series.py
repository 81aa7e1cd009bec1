"""Trials of one condition, read in the order of their launch."""

from collections.abc import Callable, Iterator, Sequence

from hardknock_chaos.faults.registry import faults_from
from hardknock_chaos.results import Caveat, Trial
from hardknock_chaos.results.gate import Condition
from hardknock_chaos.studies.study import Order, Subject
from hardknock_chaos.verdicts.judge import may_hide_a_failure

_MOST_UNJUDGED_RUNNING = 8


class Series:
    """`wanted` says, from the results so far, how many more judged trials it takes at least."""

    def __init__(
        self, condition: Condition, first_repeat: int, wanted: Callable[[Sequence[bool]], int]
    ) -> None:
        self.condition = condition
        self.trials: list[Trial] = []
        self.faults = faults_from(condition.faults)
        self._first_repeat = first_repeat
        self._wanted = wanted
        self._launched = 0
        self._out_of_turn: dict[int, Trial] = {}

    def ask(self) -> Order | None:
        if self.is_futile or self._launched >= len(self.trials) + self._wanted(self.passed):
            return None
        self._launched += 1
        condition, repeat = self.condition, self._first_repeat + self._launched - 1
        subject = Subject(condition.agent, condition.task)
        return Order(
            "gate", subject, condition.profile, condition.levels, repeat, adaptive=True, faults=self.faults
        )

    def tell(self, order: Order, trial: Trial) -> None:
        if not trial.cancelled:
            self._out_of_turn[order.repeat - self._first_repeat] = trial
        while len(self.trials) in self._out_of_turn:
            self.trials.append(self._out_of_turn.pop(len(self.trials)))

    @property
    def passed(self) -> list[bool]:
        return [trial.succeeded for trial in self.trials if trial.judged]

    @property
    def surely_passed(self) -> list[bool]:
        """As `passed`, with a False for each trial that may hide a failure."""
        return [trial.succeeded for trial in self.trials if trial.judged or may_hide_a_failure(trial)]

    @property
    def unjudged(self) -> int:
        """How many trials may hide a failure."""
        return sum(map(may_hide_a_failure, self.trials))

    @property
    def is_exercised(self) -> bool:
        """Each of its faults has fired in some trial. If not, its passes are of an easier condition."""
        return all(
            fault.is_off or any(any(trial.fired[at : at + 1]) for trial in self.trials)
            for at, fault in enumerate(self.faults)
        )

    @property
    def is_futile(self) -> bool:
        last = self.trials[-_MOST_UNJUDGED_RUNNING:]
        return len(last) == _MOST_UNJUDGED_RUNNING and not any(trial.judged for trial in last)

    @property
    def is_over(self) -> bool:
        return self.is_futile or not self._wanted(self.passed)

    @property
    def example(self) -> Trial | None:
        """A failure, or else a trial that could not be judged."""
        return min(
            (trial for trial in self.trials if not trial.succeeded),
            key=lambda each: not each.judged,
            default=None,
        )


def unjudged_caveats(trials: Sequence[Trial]) -> Iterator[Caveat]:
    ended = [trial for trial in trials if trial.is_finished]
    if unjudged := list(filter(may_hide_a_failure, ended)):
        yield Caveat(
            text=f"{len(unjudged)} of {len(ended)} trials could not be judged, and the gate takes none of "
            f"those for a pass. {unjudged[0].reason}",
            fix=f"See: hardknock-chaos show {unjudged[0].id}",
        )
