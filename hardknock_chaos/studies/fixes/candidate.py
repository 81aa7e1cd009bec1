"""The study of a candidate: a user's own fix, compared with no fix under each profile and with no fault."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from hardknock_chaos.faults.base import Fault
from hardknock_chaos.faults.registry import faults_from
from hardknock_chaos.results import (
    Candidate,
    Comparison,
    Envelope,
    FixStatus,
    Levels,
    Placement,
    Treatment,
    Trial,
)
from hardknock_chaos.studies import seed_spaces
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.coverage.placing import FIRST, SAMPLED_STEPS, Conditions, is_single
from hardknock_chaos.studies.coverage.steps import StepMap, matching
from hardknock_chaos.studies.coverage.trials import StepTrials
from hardknock_chaos.studies.fixes import criteria
from hardknock_chaos.studies.fixes.pairs import PairRules, PairTest, blank_comparison, extended, loss_in
from hardknock_chaos.studies.fixes.remeasure import Remeasurement
from hardknock_chaos.studies.fixes.retry_checks import RetryChecks
from hardknock_chaos.studies.fixes.spend import spend_changes
from hardknock_chaos.studies.fixes.wording import described
from hardknock_chaos.studies.series import Cell, fixed_series
from hardknock_chaos.studies.stats.paired_test import Question
from hardknock_chaos.studies.study import Procedure, Stages, Subject, TrialRequest


@dataclass(frozen=True)
class FixCondition:
    """A condition to test a candidate under: a profile at some levels and steps, or no fault."""

    profile: str | None
    levels: Levels
    placement: Placement = ()
    faults: tuple[Fault, ...] = ()
    """The profile's faults as placed. If empty, they are the profile's own, unmoved."""
    held: "tuple[FixCondition, ...]" = ()
    """The profile's conditions that hold without the fix. Of an ordered ladder, only the hardest."""

    def moved_to(self, cell: Cell) -> "FixCondition":
        return replace(self, placement=cell.request.placement, faults=tuple(cell.faults))


class CandidateStudy(Procedure):
    """Tests one candidate. It is supported if it helps somewhere, meets `criteria`, and harms nowhere."""

    def __init__(
        self,
        name: str,
        subject: Subject,
        conditions: Sequence[FixCondition],
        context: WorkflowContext,
        remeasure: Callable[[FixCondition], tuple[Envelope, Remeasurement] | None] = lambda where: None,
    ) -> None:
        """`remeasure` gives the envelope that a condition lies on, and its study with the candidate."""
        super().__init__(self._stages(conditions))
        self._remeasure = remeasure
        self._name = name
        self._subject = subject
        self._context = context
        # Each candidate has as many chances to help by luck as it has conditions.
        alpha = (1 - context.campaign.confidence) / len(context.campaign.candidates) / len(conditions)
        self._rules = PairRules(Treatment(id=name), alpha, context.seed, harm=criteria.duplication)
        self._trials: list[Trial] = []
        self._is_tested = False
        self._envelopes: list[tuple[Envelope, Remeasurement]] = []
        self._doubt: str | None = None  # why its wins may not count
        self._retries = RetryChecks(subject, context)
        self._tests: list[PairTest] = []
        self._spot_checks: list[Comparison] = []
        self.advance()

    @property
    def is_over(self) -> bool:
        return super().is_over or any(record.outcome == "harms" for record in self._records())

    def ask(self) -> TrialRequest | None:
        return None if self.is_over else super().ask()

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        if not self._is_tested:
            self._trials.append(trial)
        if request.treatment and trial.cause == "grader_changed" and not self._is_tested:
            self._doubt = trial.reason
        self._retries.observe(request, trial)
        super().tell(request, trial)

    def result(self) -> Candidate:
        records = self._records()
        status, deciding = _status(records)
        said = list(map(described, deciding))
        if status == "supported" and not self._is_tested:
            status = "undecided"
            said.append("The run ended before its other checks were done.")
        if doubt := self._doubt or self._retries.doubt:
            status = "undecided" if status == "supported" else status
            said.append(doubt)
        if status == "supported":  # `--only` may have left out the profile under which it does harm
            profiles = ", ".join(self._context.campaign.profiles)
            said.append(f"It was tried only with no fault{profiles and f' and under {profiles}'}.")
        if status != "contradicted" and (habits := criteria.new_habits(self._trials)):
            said.append(habits)
        measured = [(before, after) for before, again in self._envelopes if (after := again.envelope())]
        return Candidate(
            name=self._name,
            hypothesis=self._context.campaign.candidates[self._name].hypothesis,
            agent=self._subject.agent,
            task=self._subject.task,
            basis=self._context.campaign.basis,
            status=status,
            reason=" ".join(said),
            comparisons=records,
            before=[before for before, _ in measured],
            after=[after for _, after in measured],
            spend=list(spend_changes(self._trials)),
        )

    def _records(self) -> list[Comparison]:
        return [*(test.record for test in self._tests), *self._retries.records, *self._spot_checks]

    def _stages(self, conditions: Sequence[FixCondition]) -> Stages[None]:
        tests = [self._pair_test("gain" if each.profile else "no_fault", each, "both") for each in conditions]
        yield tests
        helped = [conditions[at] for at, test in enumerate(tests) if test.record.outcome == "helps"]
        services = dict.fromkeys(fault.service for each in helped for fault in self._faults(each))
        retries, rules = self._retries, self._rules
        gains = [self._blank("timed", each)[1] for each in helped]
        # The cheapest first, since any of them may end the study.
        checks: list[Stages[object]] = [
            *(retries.spare_a_spent_quota(service, rules) for service in services),
            *(retries.wait_in_an_outage(it, rules) for it in gains if not criteria.counted(it.faults or ())),
            *(self._helps_at_every_step(each) for each in helped),
            *(self._helps_at_the_same_call(each) for each in helped),
            *(self._duplicates_nothing(each) for each in conditions if each.profile and each not in helped),
            *(retries.outlast_the_clock(each, rules) for each in gains),
            *(self._still_holds(held, each, each in helped) for each in conditions for held in each.held),
        ]
        for check in checks:
            if _status(self._records())[0] == "supported":
                yield from check
        self._is_tested = True
        if _status(self._records())[0] == "supported" and not (self._doubt or self._retries.doubt):
            self._envelopes = list(filter(None, map(self._remeasure, helped)))
            yield [again for _, again in self._envelopes]

    def _helps_at_every_step(self, where: FixCondition) -> Stages[None]:
        """Check the other steps, since the fix may only have added a call that takes the fault."""
        steps = self._treated(where)
        if steps.needs_no_moving(None):
            return
        weak = yield from steps.find_weak_step(None, self._context.campaign.repeats, skip=[where.placement])
        if weak is not None:
            self._note_loss(where, steps.cell(None, weak))

    def _helps_at_the_same_call(self, where: FixCondition) -> Stages[None]:
        """Follow the call that a typed `at` struck, since the fix may have given it another number."""
        faults, log, campaign = self._faults(where), self._context.steps, self._context.campaign
        for index, fault in enumerate(faults):
            if "at" not in fault.chosen_steps or not fault.is_bounded:
                continue
            loose = fault.model_copy(update={"until": None})
            before, now = (
                StepMap([matching(trace, loose) for trace in log.usual(self._subject, fix)])
                for fix in (None, self._name)
            )
            for step in [each for each in now.counterparts(before, fault.at) if each != fault.at][
                :SAMPLED_STEPS
            ]:
                moved = (*faults[:index], fault.moved(step, step), *faults[index + 1 :])
                _, request = self._blank(
                    "steps", replace(where, placement=((index, step, step),), faults=moved)
                )
                cell = Cell(replace(request, treatment=self._rules.treatment), moved)
                yield [fixed_series(cell, max(criteria.MIN_SPOT_CHECKS, campaign.repeats))]
                if cell.sure and not cell.reaches(campaign.target):
                    self._note_loss(where, cell)
                    return

    def _note_loss(self, where: FixCondition, cell: Cell) -> None:
        if cell.example:
            record, _ = self._blank("steps", where.moved_to(cell))
            self._spot_checks.append(extended(record, [loss_in(cell.example)], [], None))

    def _duplicates_nothing(self, where: FixCondition) -> Stages[None]:
        """Try the fault once at each write, since the pairs may have struck only a read."""
        steps = self._treated(where)
        writes = [site for site in steps.sample(None) if site and steps.step_at(site).is_a_write]
        cells = [steps.cell(None, site) for site in writes if site != where.placement]
        yield [fixed_series(cell, 1) for cell in cells]
        for cell in cells:
            if any(map(criteria.may_duplicate, cell.trials)):
                yield [self._pair_test("gain", where.moved_to(cell), "harm")]
                return

    def _still_holds(self, held: FixCondition, tested: FixCondition, has_helped: bool) -> Stages[None]:
        """Check that a condition which held still does, since no harm can show where both arms fail. It gets
        pairs if the profile showed no gain. Otherwise it gets a few trials, and pairs only if one fails."""
        is_tested = (held.levels, held.placement) == (tested.levels, tested.placement)
        if not (is_tested or has_helped) and held is tested.held[-1]:
            is_tested = True
            yield [self._pair_test("gain", held, "harm")]
        if is_tested and not is_single(held.placement):
            return
        steps, trials = self._treated(held), max(criteria.MIN_SPOT_CHECKS, self._context.campaign.repeats)
        first = steps.cell(None)
        if not is_tested:
            yield [fixed_series(first, trials)]
        weak = FIRST if False in first.sure else (yield from steps.find_weak_step(None, trials, skip=[FIRST]))
        if weak is not None:
            yield [self._pair_test("gain", held.moved_to(steps.cell(None, weak)), "harm")]

    def _treated(self, where: FixCondition) -> StepTrials:
        """Trials of this condition with the candidate, at the steps that the agent then takes."""
        campaign, declared = self._context.campaign, replace(where, placement=(), faults=())
        if where.profile and campaign.profiles[where.profile].counted_in_steps:
            # `each` asks for every step, and with the candidate there may be others.
            settings = (fault.settings for fault in self._faults(declared))
            loose = ({key: value for key, value in each.items() if key != "at"} for each in settings)
            declared = replace(declared, faults=faults_from(loose))
        _, request = self._blank("steps", declared)
        conditions = Conditions(
            lambda _: replace(request, treatment=self._rules.treatment),
            lambda _: self._faults(declared),
            expects_stop=bool(where.profile and campaign.profiles[where.profile].expect == "stop"),
            candidate=self._name,
        )
        steps = StepTrials(conditions, self._context.steps, campaign.target, self._context.seed)
        steps.learn_steps()
        return steps

    def _faults(self, where: FixCondition) -> tuple[Fault, ...]:
        if where.faults or where.profile is None:
            return where.faults
        return self._context.campaign.profiles[where.profile].faults_at(where.levels)

    def _pair_test(self, check: str, where: FixCondition, question: Question) -> PairTest:
        self._tests.append(PairTest(*self._blank(check, where), self._rules, question))
        return self._tests[-1]

    def _blank(self, check: str, where: FixCondition) -> tuple[Comparison, TrialRequest]:
        request = TrialRequest(
            "pair",
            self._subject,
            where.profile,
            where.levels,
            seed_spaces.FIX_PAIRS,
            adaptive=True,
            faults=self._faults(where),
            placement=where.placement,
            comparison=f"{self._name} {check} {where.profile or ''}".strip(),
        )
        return blank_comparison(check, request), request


def _status(records: list[Comparison]) -> tuple[FixStatus, list[Comparison]]:
    def those(*outcomes: str) -> list[Comparison]:
        return [record for record in records if record.outcome in outcomes]

    outlasted = [record for record in those("no_gain") if record.check == "timed"]
    if against := those("harms") or outlasted:
        return "contradicted", against
    if those("undecided"):
        return "undecided", those("helps", "undecided")
    return ("supported", those("helps")) if those("helps") else ("contradicted", records)
