"""The workflow of a request to the bridge."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from hardknock_chaos.campaign.overrides import narrowed
from hardknock_chaos.results import Candidate, Caveat, Levels, Purpose, Treatment, Trial
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.fixes.candidate import CandidateStudy, FixCondition
from hardknock_chaos.studies.fixes.wording import described
from hardknock_chaos.studies.preflight.preflight import Preflight
from hardknock_chaos.studies.study import Study, Subject, TrialRequest
from hardknock_chaos.studies.workflows.base import SingleTrial, Workflow

_USUAL_PAIR_TRIALS = 50


@dataclass(frozen=True)
class ExperimentRequest:
    """The agent, task and condition that a caller of the bridge asks about."""

    subject: Subject
    profile: str | None
    levels: Levels
    repeat: int = 0
    patch_test: Literal["once", "pairs"] | None = None
    """How the campaign's one candidate is tested, if it has one."""

    @property
    def is_paired(self) -> bool:
        return self.patch_test == "pairs"

    @property
    def purpose(self) -> Purpose:
        """That of the trials which answer it."""
        return "pair" if self.patch_test else "probe" if self.profile else "control"


class _HypothesisStudy:
    """A candidate's study that ends once its first condition shows no gain, to spare the other trials."""

    def __init__(self, study: CandidateStudy) -> None:
        self._study = study
        self._is_refuted = False

    @property
    def is_over(self) -> bool:
        return self._is_refuted or self._study.is_over

    def ask(self) -> TrialRequest | None:
        return None if self._is_refuted else self._study.ask()

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        self._study.tell(request, trial)
        self._is_refuted = self._study.result().comparisons[0].outcome == "no_gain"

    def result(self) -> Candidate:
        found = self._study.result()
        if self._study.is_over or not self._is_refuted:
            return found
        first = found.comparisons[0]
        return found.model_copy(
            update={"status": "contradicted", "reason": described(first), "comparisons": [first]}
        )


class ExperimentWorkflow(Workflow):
    """One trial, or a candidate's pairs. With no profile and no candidate, the trial is the control."""

    kind = "experiment"

    def __init__(self, question: ExperimentRequest, context: WorkflowContext) -> None:
        campaign, subject, profile = context.campaign, question.subject, question.profile
        # The run keeps the whole campaign, so that the sandbox masks the graders of the other tasks too.
        controls = campaign.controls if profile or question.is_paired else 1
        part = narrowed(campaign, subject.agent, subject.task, profile, controls=controls)
        super().__init__(context, Preflight(replace(context, campaign=part)))
        self._question = question
        self._candidate = next(iter(campaign.candidates), None)
        self._study: _HypothesisStudy | SingleTrial | None = None

    def own_stages(self) -> Iterator[Sequence[Study]]:
        subject, profile, levels = self._question.subject, self._question.profile, self._question.levels
        if subject not in self.preflight.sound() or not self.preflight.is_complete:
            return
        ladders = self.preflight.profiles[subject, profile].ladders if profile else {}
        if any(level not in ladders[name].levels for name, level in levels.items()):
            text = "No control took as many steps as that."
            self.obstacles.append(Caveat(code="profile_skipped", text=text, unsound=True))
        elif self._candidate and self._question.is_paired:
            conditions = [*([FixCondition(profile, levels)] if profile else []), FixCondition(None, {})]
            self._study = _HypothesisStudy(CandidateStudy(self._candidate, subject, conditions, self.context))
        elif profile and not self._candidate and (unfit := self.preflight.unfit(subject)):
            self.obstacles.append(unfit)
        elif profile or self._candidate:
            purpose, repeat = self._question.purpose, self._question.repeat
            treatment = Treatment(id=self._candidate) if self._candidate else None
            request = TrialRequest(
                purpose, subject, profile, levels, repeat, adaptive=True, treatment=treatment
            )
            self._study = SingleTrial(request)
        if self._study:
            yield [self._study]

    @property
    def planned(self) -> int:
        return self.campaign.controls + (_USUAL_PAIR_TRIALS if self._question.is_paired else 1)

    @property
    def own_stages_are_complete(self) -> bool:
        return not self._study or self._study.is_over

    def findings(self) -> dict[str, Any]:
        candidates = [self._study.result()] if isinstance(self._study, _HypothesisStudy) else []
        return {**super().findings(), "candidates": candidates}
