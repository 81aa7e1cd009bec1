"""Measuring an envelope again, with a reflex in place."""

from collections.abc import Callable
from dataclasses import replace

from hardknock_chaos.results import Basis, Envelope, Levels, TaskCounts, Treatment, Trial
from hardknock_chaos.studies.envelopes.line import LineStudy
from hardknock_chaos.studies.envelopes.profile import is_exercised
from hardknock_chaos.studies.study import TrialRequest


class Remeasurement:
    """A wrapper of a line's study, which adds the reflex to each of its trials."""

    def __init__(
        self,
        study: LineStudy,
        treatment: Treatment,
        basis: Basis,
        control_ms: float | None,
        task_counts: Callable[[list[Trial]], TaskCounts | None] = lambda trials: None,
    ) -> None:
        self._task_counts = task_counts
        self._study = study
        self._treatment = treatment
        self._basis: Basis = basis
        self._control_ms = control_ms

    def ask(self) -> TrialRequest | None:
        request, fix = self._study.ask(), self._treatment
        key = f"{fix.id} after"
        return request and replace(request, purpose="pair", adaptive=True, comparison=key, treatment=fix)

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        self._study.tell(request, trial)

    @property
    def is_over(self) -> bool:
        return self._study.is_over

    @property
    def has_later_steps(self) -> bool:
        steps = self._study.steps
        return steps.learn_steps() and not all(map(steps.needs_no_moving, steps.conditions.rungs))

    @property
    def trials(self) -> list[Trial]:
        return self._study.trials

    def failure_at_a_later_step(self, levels: Levels) -> Trial | None:
        """A trial that shows a break at a later step, or may hide one, at these levels or milder ones."""
        envelope, line = self.envelope(), self._study.line
        for point in envelope.points if envelope else ():
            if point.outcome != "held":
                steps = self._study.steps
                cells = steps.cells[point.level]
                doubtful = (cell for at, cell in cells.items() if at and cell.sure and not steps.holds(cell))
                site = self._study.weakest_at(point.level) if point.outcome == "broke" else None
                cell = next(doubtful, None) if site is None else cells.get(site) if site else None
                if cell and cell.example:
                    return cell.example
            if line.levels_at(point.level) == levels:
                break
        return None

    def envelope(self) -> Envelope | None:
        if not (trials := self._study.trials):
            return None
        exercised = is_exercised(self._study.line.profile, trials)
        envelope = self._study.envelope(self._basis, self._control_ms, exercised=exercised)
        return envelope.model_copy(update={"tasks": self._task_counts(trials)})
