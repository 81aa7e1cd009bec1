"""The study that answers `run --against` for one agent and task.

The survey only chooses what to test, so every claim of harm or gain rests on fresh pairs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.results import Candidate, Comparison, Trial
from hardknock_chaos.results.fixes import WORKING_TREE, Against, CandidateStatus, Measure, Shift
from hardknock_chaos.studies.against import wording
from hardknock_chaos.studies.against.conditions import Scenario, endings_of, reader_of
from hardknock_chaos.studies.against.survey import TREATMENT, Survey
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.fixes.criteria import counted, new_habits, short_outage
from hardknock_chaos.studies.fixes.pairs import PairRules, PairTest, SpotCheck, blank_comparison
from hardknock_chaos.studies.fixes.retry_checks import RetryChecks
from hardknock_chaos.studies.fixes.spend import spend_changes
from hardknock_chaos.studies.fixes.wording import described
from hardknock_chaos.studies.preflight.preflight import Preflight
from hardknock_chaos.studies.sample import possibly_succeeded, surely
from hardknock_chaos.studies.stats.paired_test import SMALL
from hardknock_chaos.studies.study import Procedure, Stages, Subject, TrialRequest

PASSES_OF_A_REPLAY = 5
"""What it takes to clear a replayed condition in which the working tree did worse once."""
_CLEAR_DIFFERENCE = 0.5
_GAINS_TESTED = 2


@dataclass(frozen=True)
class Change:
    """What the working tree is compared with."""

    ref: str
    """As the user typed it."""
    commit: str
    untested: Sequence[str] = ()
    """Sentences on the changes that both sides had to share."""
    notes: Sequence[str] = ()
    untracked: Sequence[str] = ()
    """The names of the files that the working tree's side has, and that git has not been told of."""
    is_copied: bool = False
    """The agent's own files run from a copy of the repository."""


@dataclass(eq=False)
class _Test:
    condition: Scenario
    study: SpotCheck | PairTest

    @property
    def record(self) -> Comparison:
        return self.study.record


class ChangeStudy(Procedure):
    """Looks for harm wherever the working tree may have done worse, and then for one gain."""

    def __init__(
        self, change: Change, subject: Subject, context: WorkflowContext, preflight: Preflight
    ) -> None:
        super().__init__(self._stages())
        self.subject = subject
        self.has_answer = False
        """No search for harm is under way. What is left is to look for a gain."""
        self.trials: list[Trial] = []
        self._change = change
        self._context = context
        self._risk = 1 - context.campaign.confidence
        self._share = self._risk / len(preflight.subjects)
        self._survey = Survey(subject, context, preflight)
        self._of_harm: list[_Test] = []
        self._of_gain: list[_Test] = []
        self._gain: _Test | None = None  # the one that has passed every check
        self._retries = RetryChecks(subject, context)
        self._doubts: list[str] = []

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        if self._of_gain:  # Before that, a trial's steps belong to the study of its envelope.
            self._retries.observe(request, trial)
        super().tell(request, trial)

    def _stages(self) -> Stages[None]:
        yield from self._look_for_harm()
        self.has_answer = True
        seen = [] if self._harm or (self._doubts and not self._survey.ref_works) else self._gains_seen()
        prospects = seen[:_GAINS_TESTED]
        for condition in prospects:
            record, rules = self._prepared(condition, condition.best_gain()[0], self._share / len(prospects))
            self._of_gain.append(test := _Test(condition, PairTest(record, condition.request, rules, "gain")))
            yield [test.study]
            if test.record.outcome == "helps":
                self.has_answer = False
                if not self._retries.records:
                    yield from self._check_retries(seen, rules)
                # An honest stop owes nothing to retries, so it need not outlast the fault.
                holds = not any(each.succeeded and each.exit_code == 0 for each in condition.after)
                if not (holds or self._harm):
                    holds = yield from self._retries.outlast_the_clock(condition.request, rules)
                self._gain = test if holds and not self._harm else None
                self.has_answer = True
            if self._gain or self._harm:
                return

    def _check_retries(self, seen: Sequence[Scenario], rules: PairRules) -> Stages[None]:
        """Check each service at which a gain was seen, once."""
        struck = [(fault.service, each.request) for each in seen for fault in each.request.faults or ()]
        for service, own in grouped(struck, lambda each: each[0]).items():
            if not self._harm:
                yield from self._retries.spare_a_spent_quota(service, rules, self.trials)
            if not self._harm and (outages := [it for _, it in own if short_outage(it.faults or ())]):
                yield from self._retries.wait_in_an_outage(outages[0], rules)

    def _look_for_harm(self) -> Stages[None]:
        survey, ref = self._survey, self._change.ref
        yield from survey.try_no_fault()
        plain, is_replayed = (
            survey.no_fault,
            any(it.replay for it in self._context.campaign.services.values()),
        )
        if not survey.ref_works:
            if is_replayed or plain.gain() <= 0:
                said = wording.ref_does_not_work(ref, plain, is_replayed=is_replayed)
                self._doubts += [said, *([wording.RUN_FROM_COPIES] if self._change.is_copied else [])]
                return
            if passed := (yield from survey.try_the_ref_in_place()):
                self._doubts.append(wording.only_lacks_files(ref, passed, self._change.untracked))
                return
        yield from self._rule_out_losses([plain], [plain])
        if self._harm:
            return
        if not any(each.succeeded for each in plain.after):
            self._doubts.append("The working tree never passed with no fault, so no fault was tried.")
            return
        yield from survey.try_profiles()
        self._doubts += self._doubts_of_profiles()
        yield from self._rule_out_losses(survey.under_faults, list(survey.hardest_that_held()))

    def _rule_out_losses(self, conditions: Sequence[Scenario], hardest: Sequence[Scenario]) -> Stages[None]:
        """Test the losses that were seen, the largest first. Where trials vary, test the `hardest` too."""
        suspects = list(self._suspects(conditions))
        others = (each for each in hardest if not each.is_replay and (each, "success") not in suspects)
        routine: list[tuple[Scenario, Measure]] = [(each, "success") for each in others]
        # This runs once with no fault and once under the profiles.
        alpha = self._share / 2 / max(1, len(suspects) + len(routine))
        for group in (*([each] for each in suspects), routine):
            if not self._harm:
                yield [Procedure(self._rule_out(*each, alpha)) for each in group]

    def _suspects(self, conditions: Sequence[Scenario]) -> Iterator[tuple[Scenario, Measure]]:
        """Where trials vary, small losses are everywhere by chance, so only a profile's largest is tested."""
        losses = [(each, measure, size) for each in conditions for measure, size in each.losses()]
        losses.sort(key=lambda each: (-each[2], not each[0].is_judged))
        seen = set()
        for condition, measure, size in losses:
            kind = condition.request.profile, measure
            if self._context.campaign.is_sealed and condition.is_beyond_a_recording:
                if any(each.succeeded for each in condition.before):
                    self._doubts.append(wording.leaves_the_recording(self._change.ref, condition))
            elif self._may_be_another_call(condition, [it.before for it in self._alike(condition)]):
                self._doubts.append(wording.steps_moved(self._change.ref, condition.request.profile))
            elif size >= _CLEAR_DIFFERENCE or condition.is_replay or kind not in seen:
                seen.add(kind)
                yield condition, measure

    def _rule_out(self, condition: Scenario, measure: Measure, alpha: float) -> Stages[None]:
        """Passes need no twin to show that nothing was lost. After a failure, only pairs can tell."""
        record, rules = self._prepared(condition, measure, alpha)
        passes = PASSES_OF_A_REPLAY if condition.is_replay else math.ceil(math.log(self._risk / 2, 1 - SMALL))
        request = replace(condition.request, of_any_task=True)
        alone = SpotCheck(record, request, rules, passes, lambda trial: surely(rules.result(trial)))
        self._of_harm.append(test := _Test(condition, alone))
        yield [alone]
        if alone.record.outcome != "no_harm":
            test.study = PairTest(alone.record, request, rules, "harm")
            yield [test.study]

    def _prepared(self, condition: Scenario, measure: Measure, alpha: float) -> tuple[Comparison, PairRules]:
        record = blank_comparison("gain" if condition.request.profile else "no_fault", condition.request)
        rules = PairRules(
            TREATMENT, alpha, self._context.seed, result=reader_of(measure), alpha_of_no_harm=self._risk / 2
        )
        return record.model_copy(update={"measure": measure}), rules

    def _gains_seen(self) -> list[Scenario]:
        """One for each profile, the clearest first. A ref that fails with no fault shows no other."""
        found = [
            each
            for each in self._conditions
            if each.best_gain()[1] >= _CLEAR_DIFFERENCE
            and (self._survey.ref_works or each is self._survey.no_fault)
            and not self._may_be_another_call(each, [it.after for it in self._alike(each)])
        ]
        found.sort(key=lambda each: bool(counted(each.request.faults or ())))  # These take twice the pairs.
        found.sort(key=lambda each: (-each.best_gain()[1], -each.gain("clean_end")))
        return [own[0] for own in grouped(found, lambda each: each.request.profile).values()]

    def _alike(self, condition: Scenario) -> list[Scenario]:
        """The conditions that differ from this one only in their step."""

        def place(each: Scenario) -> object:
            levels = {name: at for name, at in each.request.levels.items() if not name.endswith(".at")}
            return each.request.profile, levels

        return [each for each in self._survey.under_faults if place(each) == place(condition)]

    def _may_be_another_call(self, condition: Scenario, of_the_winner: Sequence[Sequence[Trial]]) -> bool:
        """Whether the side that won here may only have its weak call at another step."""
        profile = condition.request.profile
        if profile is None or not self._survey.has_other_steps(profile):
            return False
        return not all(possibly_succeeded(trial) for trials in of_the_winner for trial in trials)

    def _doubts_of_profiles(self) -> Iterator[str]:
        survey, ref, profiles = self._survey, self._change.ref, self._context.campaign.profiles
        before, after = (
            {each.profile for each in survey.envelopes(is_treated=arm) if each.exercised}
            for arm in (False, True)
        )
        for name, profile in profiles.items():
            chooses_steps = any("at" in each.chosen_steps for each in profile.faults_at(profile.first_levels))
            if name in before - after:
                yield wording.never_struck(ref, name)
            elif chooses_steps and not profile.counted_in_steps and survey.has_other_steps(name):
                yield wording.steps_moved(ref, name)
        if profiles and not any(each.is_judged for each in survey.under_faults):
            yield "No trial under a fault could be judged."

    @property
    def _conditions(self) -> list[Scenario]:
        return [each for each in (self._survey.no_fault, *self._survey.under_faults) if each.after]

    @property
    def _records(self) -> list[Comparison]:
        return [*(each.record for each in (*self._of_harm, *self._of_gain)), *self._retries.records]

    @property
    def _harm(self) -> Comparison | None:
        return next((each for each in self._records if each.outcome == "harms"), None)

    def result(self) -> Candidate:
        status, said = self._answer()
        conditions, survey = self._conditions, self._survey
        return Candidate(
            name=WORKING_TREE,
            agent=self.subject.agent,
            task=self.subject.task,
            basis=self._context.campaign.basis,
            status=status,
            reason=" ".join(filter(None, said)),
            comparisons=self._records,
            before=survey.envelopes(is_treated=False),
            after=survey.envelopes(is_treated=True),
            spend=list(spend_changes(self.trials)),
            against=Against(
                ref=self._change.ref,
                commit=self._change.commit,
                conditions=sum(each.is_judged for each in conditions),
                shifts=list(filter(None, map(_shift, conditions))),
            ),
        )

    def _answer(self) -> tuple[CandidateStatus, list[str]]:
        ref, trials = self._change.ref, {each.id: each for each in self.trials}

        def in_words(test: _Test) -> str:
            return wording.tested(ref, test.condition, test.record, trials)

        if harm := self._harm:
            own = (each for each in (*self._of_harm, *self._of_gain) if each.record == harm)
            return "contradicted", [next(map(in_words, own), None) or described(harm)]
        gains = [in_words(self._gain)] if self._gain else []
        if not self.has_answer:
            return "undecided", ["The run ended before harm was ruled out."]
        open_tests = (each for each in self._of_harm if each.record.outcome == "undecided")
        doubts = [*self._doubts, *map(in_words, open_tests), *self._new_duplicates()]
        doubts += [described(each) for each in self._retries.records if each.outcome == "undecided"]
        doubts += filter(None, [self._retries.doubt])
        if not gains:  # The change may consist of just what could not be seen.
            lost = (each for each in self._conditions if each.is_newly_unjudged)
            doubts += [wording.leaves_the_recording(ref, each) for each in lost]
        if doubts or (self._change.untested and not gains):
            return "undecided", [*wording.first_few(doubts), *self._change.untested, *gains]
        certain = [each.condition for each in self._of_harm if not each.condition.is_replay]
        scope = wording.scope(self._conditions, len(set(certain)), self._context.campaign)
        outlasted = (each for each in self._retries.records if each.outcome == "no_gain")
        said = [
            *gains,
            *map(wording.only_counted, outlasted),
            *wording.dearer(ref, list(spend_changes(self.trials))),
            *scope,
            *self._change.untested,
            new_habits(self.trials),
        ]
        return "supported" if gains else "no_worse", said

    def _new_duplicates(self) -> Iterator[str]:
        """One that is too rare for pairs to prove is still no reason to say "no worse"."""
        own = grouped((it for it in self.trials if "duplicate_effect" in it.findings), lambda it: it.profile)
        for trials in own.values():
            if all(each.treatment for each in trials):
                yield wording.rare_duplicate(self._change.ref, trials[0])


def _shift(condition: Scenario) -> Shift | None:
    before, after = endings_of(condition.before), endings_of(condition.after)
    is_worse, gain = any(condition.losses()), condition.best_gain()[1]
    if not condition.before or before == after or not (condition.is_replay or is_worse or gain > 0):
        return None
    is_known = "not judged" not in before + after
    return Shift(
        profile=condition.request.profile,
        where=condition.where,
        direction="worse" if is_worse and is_known else "better" if gain > 0 and not is_worse else "unknown",
        before=before,
        after=after,
        trial=condition.example.id,
    )
