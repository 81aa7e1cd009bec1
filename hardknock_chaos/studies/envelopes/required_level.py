"""One condition of a `require`: trials are added until it is certified, at every step."""

from collections.abc import Callable
from typing import Literal

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.results import Trial
from hardknock_chaos.studies.coverage.placing import Rung, is_single
from hardknock_chaos.studies.coverage.trials import StepTrials
from hardknock_chaos.studies.series import Cell, Series
from hardknock_chaos.studies.stats.certificate import Certificate
from hardknock_chaos.studies.stats.e_process import HOLDING_SHARE
from hardknock_chaos.studies.study import Procedure, Stages, TrialRequest

Outcome = Literal["met", "missed", "undecided"]

SHARE_OF_SECOND_CHANCE = (1 - HOLDING_SHARE) / HOLDING_SHARE
"""The risk that is left once another test has had its chance to pass a condition wrongly."""
_FAILURES_TO_STOP_STRIKING_ALL = 3


class RequiredLevel:
    """`where` is a level of a line, or the controls. The trials that it already has count."""

    def __init__(
        self,
        campaign: Campaign,
        where: tuple[StepTrials, Rung] | Cell,
        is_moot: Callable[[], bool],
        share_of_risk: float = 1,
    ) -> None:
        self.tests: dict[Cell, Certificate] = {}
        self.has_asked = False
        self._campaign = campaign
        self._is_moot = is_moot
        self._risk = (1 - campaign.confidence) * share_of_risk
        self._suspects = 1
        self._is_met = False
        self._procedure = Procedure(self._stages(where))
        self._procedure.advance()

    def ask(self) -> TrialRequest | None:
        request = None if self._is_moot() else self._procedure.ask()
        self.has_asked |= request is not None
        return request

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        self._procedure.tell(request, trial)

    @property
    def outcome(self) -> Outcome:
        if self._is_met:
            return "met"
        alone = (test for cell, test in self.tests.items() if is_single(cell.request.placement))
        return "missed" if any(test.outcome == "missed" for test in alone) else "undecided"

    @property
    def latest(self) -> Cell | None:
        """The cell that decided it, or that it is waiting for."""
        return next(reversed(self.tests), None)

    @property
    def passes_needed(self) -> int:
        if self.outcome != "undecided":
            return 0
        if self.latest and not is_single(self.latest.request.placement) and self._never_passed:
            return 0  # such trials cannot show a miss, and are not pursued
        return max(1, self.tests[self.latest].passes_needed) if self.latest else 1

    @property
    def _never_passed(self) -> bool:
        return bool(self.latest and self.latest.sure and not any(self.latest.sure))

    @property
    def is_failing(self) -> bool:
        return bool(self.latest and self.latest.sure and not self.latest.reaches(self._campaign.target))

    @property
    def is_stuck(self) -> bool:
        """Its trials say nothing of the fault, so more of them would not help."""
        if self.latest is None or self.outcome != "undecided":
            return False
        unjudged = [not trial.judged for trial in self.latest.trials if not trial.cancelled]
        return self.tests[self.latest].gave_up or (bool(unjudged) and all(unjudged))

    def _stages(self, where: tuple[StepTrials, Rung] | Cell) -> Stages[None]:
        if isinstance(where, Cell):
            self._is_met = yield from self._certify(where, False)
        else:
            steps, rung = where
            self._suspects = len(steps.sites(rung))
            self._is_met = yield from steps.test_every_step(rung, self._certify)

    def _certify(self, cell: Cell, had_a_chance: bool) -> Stages[bool]:
        risk = self._risk * (SHARE_OF_SECOND_CHANCE if had_a_chance else 1)
        self.tests[cell] = test = Certificate(
            cell.sample, self._campaign.target, 1 - risk, self._suspects, cell.bears_on_breaking
        )

        def wanted() -> int:
            # Trials that strike every step cannot show a miss, so there is no use in going on with them.
            is_falling = cell.sure.count(False) >= _FAILURES_TO_STOP_STRIKING_ALL and self.is_failing
            return 0 if is_falling and not is_single(cell.request.placement) else test.wanted()

        yield [Series(cell, wanted, is_sequential=True)]
        return test.outcome == "met"
