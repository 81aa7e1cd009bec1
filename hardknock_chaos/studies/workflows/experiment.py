"""The agenda of a request to the bridge: mutants and controls, then one trial or the pairs of a candidate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hardknock_chaos.history import History
from hardknock_chaos.results import Caveat, Levels, Trial
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.fixes.candidate import CandidateStudy, FixCondition
from hardknock_chaos.studies.preflight.preflight import Preflight
from hardknock_chaos.studies.study import Study, Subject, TrialRequest
from hardknock_chaos.studies.workflows.base import Workflow

_USUAL_PAIR_TRIALS = 50


@dataclass(frozen=True)
class ExperimentRequest:
    subject: Subject
    profile: str | None
    levels: Levels
    repeat: int = 0


class ExperimentWorkflow(Workflow):
    """If its campaign has a candidate, that is tested. A trial with no profile is the one control."""

    kind = "experiment"

    def __init__(self, question: ExperimentRequest, context: WorkflowContext) -> None:
        super().__init__(context)
        self._question = question
        self._name = next(iter(self.campaign.candidates), None)
        subject, profile = question.subject, question.profile
        # The run keeps the whole campaign, so that the sandbox masks the graders of the other tasks too.
        part = {
            "agents": {subject.agent: self.campaign.agents[subject.agent]},
            "tasks": {subject.task: self.campaign.tasks[subject.task]},
            "profiles": {profile: self.campaign.profiles[profile]} if profile else {},
            "controls": self.campaign.controls if profile or self._name else 1,
        }
        self._preflight = Preflight(replace(context, campaign=self.campaign.model_copy(update=part)))
        self._requests: list[TrialRequest] = []
        self._pairs: CandidateStudy | None = None
        self._obstacles: list[Caveat] = []
        self._is_laid_out = False
        self._is_waiting = False

    def stages(self) -> Iterator[Sequence[Study]]:
        subject, profile, levels = self._question.subject, self._question.profile, self._question.levels
        yield from self._preflight.stages()
        self._is_laid_out = True
        if subject not in self._preflight.sound() or not self._preflight.is_complete:
            return
        ladders = self._preflight.profiles[subject, profile].ladders if profile else {}
        if any(level not in ladders[name].levels for name, level in levels.items()):
            text = "No control took as many steps as that."
            self._obstacles.append(Caveat(code="profile_skipped", text=text, unsound=True))
        elif self._name:
            conditions = [FixCondition(None, {}), *([FixCondition(profile, levels)] if profile else [])]
            self._pairs = CandidateStudy(self._name, subject, conditions, self.context)
            yield [self._pairs]
        elif profile and (unfit := self._preflight.unfit(subject)):
            self._obstacles.append(unfit)
        elif profile:
            self._requests = [
                TrialRequest("probe", subject, profile, levels, self._question.repeat, adaptive=True)
            ]
            self._is_waiting = True
            yield [self]

    def ask(self) -> TrialRequest | None:
        return self._requests.pop() if self._requests else None

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        self._is_waiting = trial.cancelled

    def observe(self, trial: Trial, history: History) -> None:
        self._preflight.observe(trial, history)

    def degraded_after(self, request: TrialRequest) -> float | None:
        return self._preflight.degraded_after(request)

    @property
    def planned(self) -> int:
        return self.campaign.controls + (_USUAL_PAIR_TRIALS if self._name else 1)

    @property
    def is_complete(self) -> bool:
        is_waiting = self._is_waiting or bool(self._pairs and not self._pairs.is_over)
        return self._is_laid_out and self._preflight.is_complete and not is_waiting

    def findings(self) -> dict[str, Any]:
        return {**self._preflight.findings(), "candidates": [self._pairs.result()] if self._pairs else []}

    def caveats(self) -> list[Caveat]:
        return [*self._preflight.caveats(), *self._obstacles]
