"""The workflow of a request to the bridge."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hardknock_chaos.campaign.overrides import narrowed
from hardknock_chaos.results import Caveat, Levels
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.fixes.candidate import CandidateStudy, FixCondition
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


class ExperimentWorkflow(Workflow):
    """One trial or, if the campaign has a candidate, its pairs. With no profile, the trial is the control."""

    kind = "experiment"

    def __init__(self, question: ExperimentRequest, context: WorkflowContext) -> None:
        campaign, subject, profile = context.campaign, question.subject, question.profile
        # The run keeps the whole campaign, so that the sandbox masks the graders of the other tasks too.
        controls = campaign.controls if profile or campaign.candidates else 1
        part = narrowed(campaign, subject.agent, subject.task, profile, controls=controls)
        super().__init__(context, Preflight(replace(context, campaign=part)))
        self._question = question
        self._candidate = next(iter(campaign.candidates), None)
        self._study: CandidateStudy | SingleTrial | None = None

    def own_stages(self) -> Iterator[Sequence[Study]]:
        subject, profile, levels = self._question.subject, self._question.profile, self._question.levels
        if subject not in self.preflight.sound() or not self.preflight.is_complete:
            return
        ladders = self.preflight.profiles[subject, profile].ladders if profile else {}
        if any(level not in ladders[name].levels for name, level in levels.items()):
            text = "No control took as many steps as that."
            self.obstacles.append(Caveat(code="profile_skipped", text=text, unsound=True))
        elif self._candidate:
            conditions = [FixCondition(None, {}), *([FixCondition(profile, levels)] if profile else [])]
            self._study = CandidateStudy(self._candidate, subject, conditions, self.context)
        elif profile and (unfit := self.preflight.unfit(subject)):
            self.obstacles.append(unfit)
        elif profile:
            repeat = self._question.repeat
            self._study = SingleTrial(TrialRequest("probe", subject, profile, levels, repeat, adaptive=True))
        if self._study:
            yield [self._study]

    @property
    def planned(self) -> int:
        return self.campaign.controls + (_USUAL_PAIR_TRIALS if self._candidate else 1)

    @property
    def own_stages_are_complete(self) -> bool:
        return not self._study or self._study.is_over

    def findings(self) -> dict[str, Any]:
        candidates = [self._study.result()] if isinstance(self._study, CandidateStudy) else []
        return {**super().findings(), "candidates": candidates}
