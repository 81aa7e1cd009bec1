"""The agenda of a request to the bridge: mutants and controls, then one trial or the pairs of a candidate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hardknock_chaos.history import History
from hardknock_chaos.results import Caveat, Levels, Trial
from hardknock_chaos.studies.agenda import Agenda, Brief
from hardknock_chaos.studies.fixes.candidate import CandidateStudy, Where
from hardknock_chaos.studies.footing import Footing
from hardknock_chaos.studies.study import Order, Study, Subject

_USUAL_PAIR_TRIALS = 50


@dataclass(frozen=True)
class Question:
    subject: Subject
    profile: str | None
    levels: Levels
    repeat: int = 0


class Experiment(Agenda):
    """If its campaign has a candidate, that is tested. A trial with no profile is the one control."""

    kind = "experiment"

    def __init__(self, question: Question, brief: Brief) -> None:
        super().__init__(brief)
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
        self._footing = Footing(replace(brief, campaign=self.campaign.model_copy(update=part)))
        self._orders: list[Order] = []
        self._pairs: CandidateStudy | None = None
        self._obstacles: list[Caveat] = []
        self._is_laid_out = False
        self._is_waiting = False

    def stages(self) -> Iterator[Sequence[Study]]:
        subject, profile, levels = self._question.subject, self._question.profile, self._question.levels
        yield from self._footing.stages()
        self._is_laid_out = True
        if subject not in self._footing.sound() or not self._footing.is_complete:
            return
        ladders = self._footing.profiles[subject, profile].ladders if profile else {}
        if any(level not in ladders[name].levels for name, level in levels.items()):
            text = "No control took as many steps as that."
            self._obstacles.append(Caveat(code="profile_skipped", text=text, unsound=True))
        elif self._name:
            conditions = [Where(None, {}), *([Where(profile, levels)] if profile else [])]
            self._pairs = CandidateStudy(self._name, subject, conditions, self.brief)
            yield [self._pairs]
        elif profile and (unfit := self._footing.unfit(subject)):
            self._obstacles.append(unfit)
        elif profile:
            self._orders = [Order("probe", subject, profile, levels, self._question.repeat, adaptive=True)]
            self._is_waiting = True
            yield [self]

    def ask(self) -> Order | None:
        return self._orders.pop() if self._orders else None

    def tell(self, order: Order, trial: Trial) -> None:
        self._is_waiting = trial.cancelled

    def observe(self, trial: Trial, history: History) -> None:
        self._footing.observe(trial, history)

    def degraded_after(self, order: Order) -> float | None:
        return self._footing.degraded_after(order)

    @property
    def planned(self) -> int:
        return self.campaign.controls + (_USUAL_PAIR_TRIALS if self._name else 1)

    @property
    def is_complete(self) -> bool:
        is_waiting = self._is_waiting or bool(self._pairs and not self._pairs.is_over)
        return self._is_laid_out and self._footing.is_complete and not is_waiting

    def findings(self) -> dict[str, Any]:
        return {**self._footing.findings(), "candidates": [self._pairs.result()] if self._pairs else []}

    def caveats(self) -> list[Caveat]:
        return [*self._footing.caveats(), *self._obstacles]
