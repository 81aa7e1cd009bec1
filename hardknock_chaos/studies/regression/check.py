"""A baseline's conditions tonight: a glance at each, then a close look at those that failed."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from hardknock_chaos.results import Placement
from hardknock_chaos.results.gate import Condition, Screened
from hardknock_chaos.studies import seed_spaces
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.coverage.placing import FIRST
from hardknock_chaos.studies.coverage.summary import coverage_of
from hardknock_chaos.studies.regression.conditions import all_trials, findings_in, trials_of
from hardknock_chaos.studies.regression.confirmation import (
    MAX_TRIALS,
    SCREENING_TRIALS,
    TRIALS_TO_AWAIT_A_FAULT,
    Confirmation,
    Finding,
)
from hardknock_chaos.studies.sample import result_of
from hardknock_chaos.studies.series import Cell, Series
from hardknock_chaos.studies.study import Procedure, Stages, Study


class Suspect(Series):
    """Fresh trials of a condition that failed its screening, at the step where it did."""

    def __init__(self, cell: Cell, test: Confirmation) -> None:
        super().__init__(cell, self._still_wanted)
        self._test = test

    @property
    def finding(self) -> Finding:
        if self._test.finding(self._at_best) == "regressed":
            return "regressed"
        is_clear = self._test.finding(self._at_worst) == "cleared" and self.cell.is_exercised
        return "cleared" if is_clear else "unknown"

    @property
    def p_value(self) -> float | None:
        return self._test.p_value(self._at_best) if self.finding == "regressed" else None

    @property
    def _at_worst(self) -> list[bool]:
        return self.cell.sure[:MAX_TRIALS]

    @property
    def _at_best(self) -> list[bool]:
        """Counted as the baseline's were: a failure is one whether or not a fault had fired."""
        results = (result for result in self.cell.sample.results if result != "unexercised")
        return [result not in ("failure", "unprovoked") for result in results][:MAX_TRIALS]

    def _still_wanted(self) -> int:
        if self.cell.sample.is_futile or self.finding != "unknown":
            return 0
        if self._test.finding(self._at_worst) == "cleared":  # it only awaits a fault
            return int(len(self.cell.sure) < TRIALS_TO_AWAIT_A_FAULT)
        return min(filter(None, map(self._test.fewest_more, (self._at_worst, self._at_best))), default=0)


class RegressionCheck:
    """One condition. Any trial that is not a success makes its step a suspect."""

    def __init__(self, condition: Condition, context: WorkflowContext, *, is_new: bool = False) -> None:
        self.condition = condition
        self.step_change: Literal["new", "gone"] | None = "new" if is_new else None
        self._context = context
        self.steps = trials_of(condition, context, seed_spaces.GATE_SCREENING, target=1)
        self.accused: Placement | None = None
        """A step that awaits its fresh trials."""
        self.is_screened = False
        self._fresh = trials_of(condition, context, seed_spaces.GATE_CONFIRMATION, target=1)
        self._suspects: dict[Placement, Suspect] = {}
        self._main: Placement = FIRST

    def follow_each(self) -> "list[RegressionCheck]":
        """Under `at: {sweep: each}`: note whether its step is gone, and give watches for new steps."""
        condition = self.condition
        ladders = [name for name in condition.levels if name.endswith(".at")]
        if condition.of_steps is None or len(ladders) != 1 or not self.steps.learn_steps():
            return []
        index, step = int(ladders[0].partition(".")[0]), condition.levels[ladders[0]]
        if not self.steps.typed[index].counts_steps:
            return []
        if step > (tonight := len(self.steps.maps[index].steps)) > 0:
            self.step_change, self.is_screened = "gone", True
        added = []
        for new in range(condition.of_steps + 1, tonight + 1):
            faults = [
                fault | {"at": new} if at == index else fault for at, fault in enumerate(condition.faults)
            ]
            changes = {"levels": condition.levels | {ladders[0]: new}, "faults": faults}
            added.append(RegressionCheck(condition.model_copy(update=changes), self._context, is_new=True))
        return added

    def screen(self) -> Stages[None]:
        """After a suspect is cleared, it goes on to the steps that are left."""
        steps, condition = self.steps, self.condition
        if condition.placement and not self._suspects and steps.learn_steps() and steps.can_strike_all(None):
            self._main = steps.everywhere(None)
        cell = steps.cell(None, self._main)
        yield [Series(cell, lambda: _to_screen(cell))]
        has_failed = False in cell.sure and self._main not in self._suspects
        if has_failed and self._main == FIRST:
            self.accused = FIRST
        elif condition.every_step and steps.learn_steps():
            together = condition.later is None
            self.accused = yield from steps.confirm(None, SCREENING_TRIALS, self._suspects, together=together)
            if self.accused is None and has_failed and not self._suspects:
                self.accused = self._main
        self.is_screened = self.accused is None

    def confirm(self, suspects: int) -> Suspect:
        placement, condition = self.accused, self.condition
        assert placement is not None
        before = condition.later if placement and condition.later else (condition.successes, condition.trials)
        self._suspects[placement] = Suspect(
            self._fresh.cell(None, placement), Confirmation(*before, suspects)
        )
        self.accused = None
        return self._suspects[placement]

    @property
    def is_cleared(self) -> bool:
        return all(suspect.finding == "cleared" for suspect in self._suspects.values())

    @property
    def is_over(self) -> bool:
        suspects = self._suspects.values()
        return all(each.is_over for each in suspects) and (self.is_screened or not self.is_cleared)

    def screened(self) -> Screened:
        cell: Cell = self.steps.cell(None, self._main)
        screening, trials = all_trials(self.steps), all_trials(self.steps, self._fresh)
        is_steady = self.is_screened and len(cell.sure) >= SCREENING_TRIALS and cell.is_exercised
        fields: dict[str, Any] = {
            "outcome": "steady" if is_steady or self.step_change == "gone" else "unknown"
        }
        if self._suspects:
            fields["placement"], suspect = next(reversed(self._suspects.items()))
            cell, is_unfinished = suspect.cell, suspect.finding == "cleared" and not self.is_screened
            fields |= {"outcome": "unknown" if is_unfinished else suspect.finding, "p_value": suspect.p_value}
        cells = (cell, *self.steps.cells[None].values())
        example = next((each.example for each in cells if each.example), None)
        results, before = cell.sample.results, self.condition.findings
        return Screened(
            condition=self.condition,
            screen_failures=sum(result_of(trial) == "failure" for trial in screening),
            successes=results.count("success"),
            trials=sum(result in ("success", "failure", "unprovoked") for result in results),
            unjudged=sum(result_of(trial) == "unjudged" for trial in trials),
            example=example.retry_of or example.id if example else None,
            new_findings=[]
            if before is None
            else [each for each in findings_in(trials) if each not in before],
            coverage=coverage_of(self.steps, [None]) if cell.trials else None,
            step_change=self.step_change,
            **fields,
        )


def _to_screen(cell: Cell) -> int:
    sure = cell.sure
    awaits_a_fault = all(sure) and not cell.is_exercised and len(sure) < TRIALS_TO_AWAIT_A_FAULT
    return 0 if cell.sample.is_futile else max(int(awaits_a_fault), SCREENING_TRIALS - len(sure))


def gate_stages(
    watches: list[RegressionCheck], can_run: Callable[[RegressionCheck], bool] = bool
) -> Iterator[Sequence[Study]]:
    """The conditions with no fault go first, since they show tonight's steps. It may add to `watches`."""
    yield [Procedure(each.screen()) for each in watches if can_run(each) and not each.condition.faults]
    added = (new for each in watches for new in each.follow_each())
    watches += {
        new.condition.model_dump_json(include={"agent", "task", "profile", "faults"}): new for new in added
    }.values()
    faulted = (each for each in watches if each.condition.faults and each.step_change != "gone")
    yield [Procedure(each.screen()) for each in faulted if can_run(each)]
    suspects = 0
    while accused := [each for each in watches if each.accused is not None]:
        suspects += len(accused)
        yield [each.confirm(suspects) for each in accused]
        yield [Procedure(each.screen()) for each in accused if each.is_cleared]
