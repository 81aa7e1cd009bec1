"""One condition of a `require`: trials are added until it is certified, at every step."""

from collections.abc import Callable

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.studies.coverage.placing import Rung, is_single
from hardknock_chaos.studies.coverage.trials import FAILURES_TO_STOP_STRIKING_ALL, StepTrials
from hardknock_chaos.studies.sample import Sample
from hardknock_chaos.studies.series import Cell, Series
from hardknock_chaos.studies.stats.certificate import Certificate, Outcome
from hardknock_chaos.studies.stats.e_process import HOLDING_SHARE
from hardknock_chaos.studies.study import Procedure, Stages, TrialRequest

SHARE_OF_SECOND_CHANCE = (1 - HOLDING_SHARE) / HOLDING_SHARE
"""The share of the risk that is left once an earlier test has had its chance to pass a condition wrongly."""


class RequiredLevel(Procedure):
    """A study that runs a `Certificate` on a level of a line, or on the controls. Earlier trials count.

    It asks for no more trials once `is_moot`, which is when another level has missed the `require`.
    """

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
        self._sites = 1
        self._is_met = False
        super().__init__(self._stages(where))
        self.advance()

    def ask(self) -> TrialRequest | None:
        request = None if self._is_moot() else super().ask()
        self.has_asked |= request is not None
        return request

    @property
    def outcome(self) -> Outcome:
        if self._is_met:
            return "met"
        alone = (test for cell, test in self.tests.items() if is_single(cell.request.placement))
        return "missed" if any(test.outcome == "missed" for test in alone) else "undecided"

    @property
    def latest(self) -> Cell | None:
        """The cell that decided the outcome, or that is being tested."""
        return next(reversed(self.tests), None)

    @property
    def passes_needed(self) -> int:
        if self.outcome != "undecided":
            return 0
        if (cell := self.latest) is None:  # If it is over, the steps fail together, and no test was begun.
            return (
                0
                if self.is_over
                else Certificate(Sample(), self._campaign.target, 1 - self._risk).passes_needed
            )
        if not is_single(cell.request.placement) and cell.sure and not any(cell.sure):
            return 0  # trials that strike every step cannot show a miss, and are not pursued
        return max(1, self.tests[cell].passes_needed)

    @property
    def is_failing(self) -> bool:
        return bool(self.latest and self.latest.sure and not self.latest.reaches(self._campaign.target))

    @property
    def is_stuck(self) -> bool:
        """Whether the trials say nothing of the fault, so that more of them would not help."""
        if self.latest is None or self.outcome != "undecided":
            return False
        unjudged = [not trial.judged for trial in self.latest.trials if not trial.cancelled]
        return self.tests[self.latest].gave_up or (bool(unjudged) and all(unjudged))

    def _stages(self, where: tuple[StepTrials, Rung] | Cell) -> Stages[None]:
        if isinstance(where, Cell):
            self._is_met = yield from self._certify(where, False)
        else:
            steps, rung = where
            self._sites = len(steps.sites(rung))
            self._is_met = yield from steps.test_every_step(rung, self._certify)

    def _certify(self, cell: Cell, had_a_chance: bool) -> Stages[bool]:
        risk = self._risk * (SHARE_OF_SECOND_CHANCE if had_a_chance else 1)
        self.tests[cell] = test = Certificate(
            cell.sample, self._campaign.target, 1 - risk, self._sites, cell.counts_toward_breaking
        )

        def wanted() -> int:
            # Trials that strike every step cannot show a miss, so there is no use in going on with them.
            is_falling = cell.sure.count(False) >= FAILURES_TO_STOP_STRIKING_ALL and self.is_failing
            return 0 if is_falling and not is_single(cell.request.placement) else test.wanted()

        yield [Series(cell, wanted, is_sequential=True)]
        return test.outcome == "met"
