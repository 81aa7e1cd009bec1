"""Measuring an envelope again, with a fix in place."""

from collections.abc import Callable
from dataclasses import replace

from hardknock_chaos.results import Basis, Envelope, Levels, TaskCounts, Treatment, Trial
from hardknock_chaos.studies.envelopes.line import LineStudy
from hardknock_chaos.studies.envelopes.profile import is_exercised
from hardknock_chaos.studies.study import TrialRequest


class Remeasurement:
    """A wrapper of a line's study, which makes each of its trials one arm of the test of a fix."""

    def __init__(
        self,
        study: LineStudy,
        treatment: Treatment,
        basis: Basis,
        control_ms: float | None,
        task_counts: Callable[[list[Trial]], TaskCounts | None] = lambda trials: None,
        *,
        is_treated: bool = True,
    ) -> None:
        self._is_treated = is_treated
        self._task_counts = task_counts
        self.study = study
        self._treatment = treatment
        self._basis: Basis = basis
        self._control_ms = control_ms

    def ask(self) -> TrialRequest | None:
        request, fix = self.study.ask(), self._treatment
        key, arm = (f"{fix.id} after", fix) if self._is_treated else (f"{fix.id} before", None)
        return request and replace(request, purpose="pair", adaptive=True, comparison=key, treatment=arm)

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        self.study.tell(request, trial)

    @property
    def is_over(self) -> bool:
        return self.study.is_over

    @property
    def has_later_steps(self) -> bool:
        steps = self.study.steps
        return steps.learn_steps() and not all(map(steps.needs_no_moving, steps.conditions.rungs))

    @property
    def trials(self) -> list[Trial]:
        return self.study.trials

    def failure_at_a_later_step(self, levels: Levels) -> Trial | None:
        """A trial that shows a break at a later step, or may hide one, at these levels or milder ones."""
        envelope, line = self.envelope(), self.study.line
        for point in envelope.points if envelope else ():
            if point.outcome != "held":
                steps = self.study.steps
                cells = steps.cells[point.level]
                doubtful = (cell for at, cell in cells.items() if at and cell.sure and not steps.holds(cell))
                site = self.study.weakest_at(point.level) if point.outcome == "broke" else None
                cell = next(doubtful, None) if site is None else cells.get(site) if site else None
                if cell and cell.example:
                    return cell.example
            if line.levels_at(point.level) == levels:
                break
        return None

    def envelope(self) -> Envelope | None:
        if not (trials := self.study.trials):
            return None
        exercised = is_exercised(self.study.line.profile, trials)
        envelope = self.study.envelope(self._basis, self._control_ms, exercised=exercised)
        return envelope.model_copy(update={"tasks": self._task_counts(trials)})
