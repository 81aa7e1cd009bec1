"""The fault-free trials, without which a failure under a fault would mean nothing."""

import math
from collections.abc import Callable, Iterable, Sequence
from statistics import median

from hardknock_chaos.faults.base import Fault
from hardknock_chaos.results import Caveat, Controls, Trial
from hardknock_chaos.studies.counts import count
from hardknock_chaos.studies.preflight.task_pool import TASKS_TO_GIVE_UP, TaskPool
from hardknock_chaos.studies.series import Cell
from hardknock_chaos.studies.stats.estimates import is_clearly_most
from hardknock_chaos.studies.study import Subject, TrialRequest

_CONTROLS_TO_LEARN_STEPS = 20


def _mostly_failed(trials: Sequence[Trial]) -> bool:
    """Here a retry may stand in for its error: this decides only whether the faults are worth trying."""
    ended = [trial for trial in trials if not trial.cancelled] or trials
    return 2 * sum(trial.succeeded for trial in ended) < len(ended)


def degraded_after(controls: Iterable[Trial], faults: Iterable[Fault]) -> float | None:
    """The seconds after which a pass is degraded: twice the median successful control, plus one, and the
    waits that the faults force."""
    controls = list(controls)
    times = [trial.duration_ms for trial in controls if trial.succeeded and trial.duration_ms is not None]
    if not times:
        return None
    waits = (it.forced_wait(max(each.steps.get(it.service or "", 0) for each in controls)) for it in faults)
    return 2 * median(times) / 1000 + 1 + sum(waits)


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

    @property
    def seen(self) -> list[Trial]:
        """Every control of the agent on the task, whoever asked for it."""
        return self.trials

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
    def longest(self) -> float:
        """The seconds that a trial with no fault is not expected to reach, going by the controls' spread."""
        times = [(trial.duration_ms or 0) / 1000 for trial in self.seen if trial.succeeded]
        if len(times) < 2:
            return 2 * max(times, default=math.inf) + 1
        return max(times) + max(1, max(times) / 10, 3 * (max(times) - min(times)))

    def summary(self) -> Controls:
        return Controls(agent=self.subject.agent, task=self.subject.task, **count(self.seen))

    def unfit(self) -> Caveat | None:
        """Why no profile can be judged against these controls."""
        if not self.trials or not _mostly_failed(self.trials):
            return None
        judged = [trial for trial in self.trials if trial.judged]
        failed = [trial for trial in judged if not trial.succeeded]
        example = (failed or [trial for trial in self.trials if not trial.judged])[0]
        what = f"{len(failed)} of {len(self.trials)} trials failed" if failed else ""
        if unjudged := len(self.trials) - len(judged):
            what += f" and {unjudged}" if what else f"{unjudged} of {len(self.trials)} trials"
            what = f"{what} could not be judged" if judged else "no trial could be judged"
        advice = "The command `doctor` may give advice."
        if example.cause == "over_budget":
            advice = "Raise the task's `budget`, or have the agent spend less."
        return Caveat(
            code="controls_failed",
            text=f"{what} with no fault. {example.reason}",
            fix=f"{advice} See why with: hardknock-chaos show {example.id}",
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
            for trial in self.seen
            for service, steps in trial.steps.items()
        )


class SetControlStudy(ControlStudy):
    """The controls of one agent on a task set, each on a task of its own draw.

    A few tasks say little of a set. So it goes on for a while if most fail, or while `needs_more_tasks`."""

    def __init__(
        self, subject: Subject, trials: int, pool: TaskPool, needs_more_tasks: Callable[[], bool] | None
    ) -> None:
        super().__init__(subject, trials, second_chance=False)
        self._pool = pool
        self._needs_more_tasks = needs_more_tasks

    @property
    def seen(self) -> list[Trial]:
        return [*self.trials, *self._pool.screening_controls[self.subject.agent]]

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        super().tell(request, trial)
        if self._needs_more_tasks is None or (done := len(self.trials)) != self._wanted:
            return
        tasks = self._pool.controls(self.subject.agent)
        is_failing = _mostly_failed(self.trials) or (bool(tasks) and _mostly_failed(tasks))
        wants_tasks = len(tasks) < self._pool.total and self._needs_more_tasks()
        most = _CONTROLS_TO_LEARN_STEPS if wants_tasks and not is_failing else TASKS_TO_GIVE_UP
        if is_failing or wants_tasks:
            self._wanted = max(done, min(done + self._batch, most))

    def unfit(self) -> Caveat | None:
        """A task that fails is set aside, so the set is unfit only if none passed, or clearly most failed."""
        failed, tried = sum(not trial.succeeded for trial in self.trials), len(self.trials)
        return super().unfit() if failed == tried or is_clearly_most(failed, tried) else None
