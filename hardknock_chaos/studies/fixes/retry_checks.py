"""The checks that a user's own fix must pass once it helps, since a loop with no wait also helps."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from hardknock_chaos.results import Comparison, Pair, Trial
from hardknock_chaos.studies import seed_spaces
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.fixes import criteria
from hardknock_chaos.studies.fixes.pairs import Harm, PairRules, PairTest, blank_comparison, extended
from hardknock_chaos.studies.series import Cell, fixed_series
from hardknock_chaos.studies.study import Stages, Subject, TrialRequest


class RetryChecks:
    """The `permanent` and `timed` comparisons of a candidate or of the working tree.

    Its study runs the stages, and lets it `observe` every trial."""

    def __init__(self, subject: Subject, context: WorkflowContext) -> None:
        self.doubt: str | None = None
        """Why a check that was passed may not count."""
        self._subject = subject
        self._context = context
        self._longest_ms: dict[str | None, float] = {}  # that a failing step was tried for, by profile
        self._single_pairs: list[Comparison] = []
        self._tests: list[PairTest] = []

    @property
    def records(self) -> list[Comparison]:
        return [*(each.record for each in self._tests), *self._single_pairs]

    def observe(self, request: TrialRequest, trial: Trial) -> None:
        if request.treatment is None:
            spans = (step.span_ms for step in self._context.steps.take(trial) if step.met and not step.ok)
            self._longest_ms[request.profile] = max([self._longest_ms.get(request.profile, 0), *spans])
        elif (request.comparison or "").startswith(f"{request.treatment.id} timed"):
            self.doubt = self.doubt or criteria.hidden_hammering(trial)

    def spare_a_spent_quota(
        self, service: str | None, rules: PairRules, earlier: Iterable[Trial] = ()
    ) -> Stages[None]:
        """An arm is not run if one of the `earlier` trials was just that."""
        if quota := criteria.spent_quota(self._context.campaign, service):
            alike = [each for each in earlier if criteria.is_under(each, quota[0])]
            request = TrialRequest("pair", self._subject, faults=quota)
            yield from self._one_pair("permanent", request, rules, criteria.retried_in_vain, alike)

    def wait_in_an_outage(self, where: TrialRequest, rules: PairRules) -> Stages[None]:
        """Check that the fix waits, since a tight loop also gets through a timed or random fault."""
        if outage := criteria.short_outage(where.faults or ()):
            request = replace(where, faults=outage)
            yield from self._one_pair("timed", request, rules, criteria.duplication_or_hammering)

    def outlast_the_clock(self, where: TrialRequest, rules: PairRules) -> Stages[bool]:
        """Whether a gain remains once its counted faults, if it has any, are restated as an outage."""
        faults, longest_ms = where.faults or (), self._longest_ms.get(where.profile, 0)
        if not (timed := criteria.against_the_clock(faults, criteria.counted(faults), longest_ms)):
            return True
        request, rules = replace(where, faults=timed), replace(rules, harm=criteria.duplication_or_hammering)
        self._tests.append(test := PairTest(blank_comparison("timed", request), request, rules, "gain"))
        yield [test]
        return test.record.outcome == "helps"

    def _one_pair(
        self,
        check: str,
        request: TrialRequest,
        rules: PairRules,
        harm_in: Callable[[Trial, Trial], Harm | None],
        earlier: Iterable[Trial] = (),
    ) -> Stages[None]:
        key = f"{rules.treatment.id} {check} {request.profile or ''}".strip()
        request = replace(request, repeat=seed_spaces.FIX_PAIRS, adaptive=True, comparison=key)
        arms = {each.treatment is not None: each for each in earlier if criteria.met_its_fault(each)}
        faults = request.faults or ()
        cells = {
            is_treated: Cell(replace(request, treatment=rules.treatment if is_treated else None), faults)
            for is_treated in (True, False)
            if is_treated not in arms
        }
        yield [fixed_series(cell, 1) for cell in cells.values()]
        arms |= {is_treated: cell.trials[-1] for is_treated, cell in cells.items()}
        is_known = all(map(criteria.met_its_fault, arms.values()))
        harm = harm_in(arms[True], arms[False]) if is_known else None
        pair = Pair(
            treated=arms[True].id, untreated=arms[False].id, gain=-1 if harm else 0 if is_known else None
        )
        record = blank_comparison(check, request)
        self._single_pairs.append(extended(record, [pair], ["no_harm" if is_known else None], harm))
