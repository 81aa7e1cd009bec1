"""The fault-free trials, without which a failure under a fault would mean nothing."""

import math
from collections.abc import Iterable, Sequence
from statistics import median

from hardknock_chaos.faults.base import Fault
from hardknock_chaos.results import Caveat, Controls, Trial
from hardknock_chaos.studies.counts import count
from hardknock_chaos.studies.series import Cell
from hardknock_chaos.studies.study import Subject, TrialRequest


def _mostly_failed(trials: Sequence[Trial]) -> bool:
    """Here a retry may stand in for its error: this decides only whether the faults are worth trying."""
    ended = [trial for trial in trials if not trial.cancelled] or trials
    return 2 * sum(trial.succeeded for trial in ended) < len(ended)


class ControlStudy:
    """The controls of one agent on one task. With `second_chance`, a batch that mostly fails is repeated."""

    def __init__(self, subject: Subject, trials: int, *, second_chance: bool) -> None:
        self.subject = subject
        self.cell = Cell(TrialRequest("control", subject), planned=trials)
        self._batch = self._wanted = trials
        self._second_chance = second_chance

    @property
    def trials(self) -> list[Trial]:
        return self.cell.trials

    def ask(self) -> TrialRequest | None:
        return self.cell.launch() if self.cell.sample.launched < self._wanted else None

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        self.cell.tell(request, trial)
        is_batch_done = self._second_chance and len(self.trials) == self._batch
        if is_batch_done and _mostly_failed(self.trials) and any(each.judged for each in self.trials):
            self._wanted += self._batch

    @property
    def is_complete(self) -> bool:
        return sum(not trial.cancelled for trial in self.trials) >= self._wanted

    @property
    def degraded_after(self) -> float | None:
        """The seconds after which a pass is degraded: twice the median successful control, plus one."""
        times = [
            trial.duration_ms for trial in self.trials if trial.succeeded and trial.duration_ms is not None
        ]
        return 2 * median(times) / 1000 + 1 if times else None

    @property
    def longest(self) -> float:
        """The seconds that a trial with no fault is not expected to reach, going by the controls' spread."""
        times = [(trial.duration_ms or 0) / 1000 for trial in self.trials if trial.succeeded]
        if len(times) < 2:
            return 2 * max(times, default=math.inf) + 1
        return max(times) + max(1, max(times) / 10, 3 * (max(times) - min(times)))

    def steps_at(self, service: str | None) -> int:
        return max((trial.steps.get(service or "", 0) for trial in self.trials), default=0)

    def summary(self) -> Controls:
        return Controls(agent=self.subject.agent, task=self.subject.task, **count(self.trials))

    def unfit(self) -> Caveat | None:
        """Why no profile can be judged against these controls."""
        if not self.trials or not _mostly_failed(self.trials):
            return None
        judged = [trial for trial in self.trials if trial.judged]
        failed = [trial for trial in judged if not trial.succeeded]
        example = (failed or [trial for trial in self.trials if not trial.judged])[0]
        what = f"{len(failed)} of {len(self.trials)} controls failed" if failed else ""
        if unjudged := len(self.trials) - len(judged):
            what += f" and {unjudged}" if what else f"{unjudged} of {len(self.trials)} controls"
            what = f"{what} could not be judged" if judged else "no control could be judged"
        return Caveat(
            code="controls_failed",
            text=f"{what} with no fault. {example.reason}",
            fix=f"The command `doctor` may give advice. See why with: hardknock-chaos show {example.id}",
            unsound=True,
        )

    def unused(self, faults: Iterable[Fault]) -> list[str]:
        """The services of these faults, if no fault has one that a control used. A fault that can strike may
        send the agent to the others, as to a fallback or a token endpoint."""
        faults = list(faults)
        if not self.trials or any(not fault.service or self._could_strike(fault) for fault in faults):
            return []
        return sorted({fault.service or "" for fault in faults})

    def _could_strike(self, fault: Fault) -> bool:
        return any(
            service == fault.service and (steps or fault.strikes_housekeeping)
            for trial in self.trials
            for service, steps in trial.steps.items()
        )
