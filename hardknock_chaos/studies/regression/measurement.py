"""A baseline's study of one condition."""

from hardknock_chaos.results.gate import Condition
from hardknock_chaos.studies import seed_spaces
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.coverage.placing import FIRST, is_single
from hardknock_chaos.studies.coverage.summary import coverage_of
from hardknock_chaos.studies.coverage.trials import StepCell
from hardknock_chaos.studies.regression.conditions import all_trials, findings_in, trials_of
from hardknock_chaos.studies.regression.confirmation import Confirmation
from hardknock_chaos.studies.regression.sizing import Design
from hardknock_chaos.studies.regression.spending import spending_of
from hardknock_chaos.studies.series import Series, failures_allowed
from hardknock_chaos.studies.study import Procedure, Stages

_TRIALS_AT_A_LATER_STEP = 5
"""For a fault that cannot strike every step at once. A step that fails gets as many trials as the first,
and under `--detect` each does."""


class Measurement(Procedure):
    """The trials of one condition, which holds if it reaches the target at every step."""

    def __init__(self, condition: Condition, design: Design, context: WorkflowContext) -> None:
        super().__init__(self._measure())
        trials = design.looks[0]
        self.holds = False
        self._target = context.campaign.target
        if condition.is_rate_of_a_set:  # It is guarded at any rate from which a fall could be shown.
            enough = (each for each in range(1, trials) if Confirmation(each, trials, 1).alarms(0))
            self._target = min(self._target, next(enough, trials) / trials)
        self.steps = trials_of(condition, context, seed_spaces.BASELINE, self._target)
        self.steps.learn_steps()
        self._condition = condition.model_copy(update={"sizes": design.sizes})
        self._design = design
        self._campaign = context.campaign
        self._tested: list[StepCell] = []

    @property
    def size(self) -> int:
        """How many trials it takes if none fails."""
        return self.size_at(self._design.looks[0])

    def size_at(self, look: int) -> int:
        """How many trials it takes if each step stops at this look."""
        later = 0 if self.steps.can_strike_all(None) else len(self.steps.sample(None)) - 1
        return look + later * self._at_a_quiet_later_step(look)

    def _at_a_quiet_later_step(self, look: int) -> int:
        return look if self._design.sizes.detect else min(look, _TRIALS_AT_A_LATER_STEP)

    def if_flawless(self) -> Condition:
        """What would be recorded if no trial failed."""
        first = self._design.looks[0]
        steps = 0 if self.steps.can_strike_all(None) else len(self.steps.sites(None)) - 1
        later = (self._at_a_quiet_later_step(first),) * 2 if steps else None
        changes = {"successes": first, "trials": first, "later": later, "later_steps": steps}
        return self._condition.model_copy(update=changes)

    @property
    def cell(self) -> StepCell:
        """The trials that show that the condition holds, or else that it does not."""
        latest = self._tested[-1] if self._tested else self.steps.cell(None)
        return self.steps.cell(None) if self.holds and is_single(latest.request.placement) else latest

    def as_recorded(self) -> Condition:
        cell = self.cell
        moved = (each for each in self._tested if each.request.placement)
        later = [each.sure for each in moved if self.holds and is_single(each.request.placement)]
        weakest = min(later, key=lambda sure: (sum(sure) / len(sure), len(sure)), default=None)
        changes = {
            "successes": sum(cell.sure),
            "trials": len(cell.sure),
            "basis": self._campaign.basis,
            "every_step": True,
            "placement": cell.request.placement,
            "later": (sum(weakest), len(weakest)) if weakest and not cell.request.placement else None,
            "later_steps": 0 if cell.request.placement else len(self.steps.sites(None)) - 1,
            "findings": findings_in(all_trials(self.steps)),
            "spending": spending_of(cell.trials),
        }
        coverage = coverage_of(self.steps, [None]) if cell.trials else None
        if coverage and coverage.chosen and self._condition.of_steps is None:
            changes |= {"steps": coverage.steps, "hit": coverage.hit}
        return self._condition.model_copy(update=changes)

    def _measure(self) -> Stages[None]:
        if not self.steps.learn_steps() and self.steps.movable(None):  # there were no controls
            first = self.steps.cell(None)
            yield [Series(first, lambda: int(not first.sample.results))]
            self.steps.learn_steps()
        self.holds = yield from self.steps.test_every_step(None, self._test)

    def _test(self, cell: StepCell, _: bool) -> Stages[bool]:
        self._tested.append(cell)
        for look in self._design.looks:
            if not (yield from self._test_at(cell, look)):
                return False
            if self._design.is_enough(sum(cell.sure), len(cell.sure)):
                break
        return True

    def _test_at(self, cell: StepCell, look: int) -> Stages[bool]:
        placement, target = cell.request.placement, self._target

        def size() -> int:
            is_quiet_later_step = placement != FIRST and is_single(placement) and all(cell.sure)
            return self._at_a_quiet_later_step(look) if is_quiet_later_step else look

        def wanted() -> int:
            """No more trials once the condition cannot reach the target."""
            failures_left = failures_allowed(look, target) + 1 - cell.sure.count(False)
            return 0 if cell.sample.is_futile else max(0, min(failures_left, size() - len(cell.sure)))

        yield [Series(cell, wanted)]
        return len(cell.sure) >= size() and cell.reaches(target) and cell.is_exercised
