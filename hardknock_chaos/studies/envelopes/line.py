"""A profile's ladders, laid out as lines: one axis, with every other ladder held at one level."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.common import seeds
from hardknock_chaos.results import Basis, Envelope, Level, Levels, Trial
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.coverage.placing import Conditions, Rung, Site
from hardknock_chaos.studies.coverage.trials import StepTrials
from hardknock_chaos.studies.study import Procedure, Stages, Subject, TrialRequest


@dataclass(frozen=True)
class Line:
    """The conditions that one envelope is about."""

    subject: Subject
    name: str
    profile: Profile
    axis: str | None
    fixed: Levels

    @property
    def rungs(self) -> tuple[Level | None, ...]:
        return self.profile.ladders[self.axis].levels if self.axis else (None,)

    def levels_at(self, rung: Level | None) -> Levels:
        return self.fixed if self.axis is None or rung is None else {**self.fixed, self.axis: rung}

    def conditions(self) -> Conditions:
        return Conditions(
            lambda rung: TrialRequest("probe", self.subject, self.name, self.levels_at(rung)),
            cache(lambda rung: self.profile.faults_at(self.levels_at(rung))),
            self.rungs,
            self.profile.is_ordered,
            self.profile.expect == "stop",
        )

    def rung_of(self, trial: Trial) -> Level | None:
        return trial.levels[self.axis] if self.axis else None

    def heading(self, basis: Basis) -> dict[str, Any]:
        """The fields of an `Envelope` that say what it is about."""
        return {
            "agent": self.subject.agent,
            "task": self.subject.task,
            "profile": self.name,
            "axis": self.axis,
            "fixed": self.fixed,
            "basis": basis,
            "axes": {name: ladder.axis for name, ladder in self.profile.ladders.items()},
            "method": self.profile.ladders[self.axis].mode if self.axis else "sweep",
            "faults": self.profile.fault_settings,
            "expect": self.profile.expect,
        }


def lines_of(subject: Subject, name: str, profile: Profile) -> list[Line]:
    axis = profile.axis
    others = {key: ladder.levels for key, ladder in profile.ladders.items() if key != axis}
    return [
        Line(subject, name, profile, axis, dict(zip(others, levels, strict=True)))
        for levels in product(*others.values())
    ]


class LineStudy(ABC):
    def __init__(self, line: Line, context: WorkflowContext, planned: int = 0) -> None:
        self.line = line
        self.seed = seeds.derive(context.seed, line.name, line.fixed)
        self.target = context.campaign.target
        self.steps = StepTrials(line.conditions(), context.steps, self.target, self.seed, planned)
        self._procedure = Procedure(self._stages())

    @abstractmethod
    def _stages(self) -> Stages[None]: ...

    @abstractmethod
    def envelope(self, basis: Basis, control_ms: float | None, *, exercised: bool) -> Envelope:
        """Without `exercised`, some fault never fired in the whole profile, and no level holds."""

    @abstractmethod
    def weakest_at(self, rung: Rung) -> Site:
        """The step that has done worst at this level."""

    def ask(self) -> TrialRequest | None:
        return self._procedure.ask()

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        self._procedure.tell(request, trial)

    @property
    def is_over(self) -> bool:
        return self._procedure.is_over

    @property
    def is_complete(self) -> bool:
        """No limit has left a hole in its answer."""
        return self.is_over

    @property
    def trials(self) -> list[Trial]:
        return [trial for rung in self.line.rungs for trial in self.trials_at(rung)]

    def trials_at(self, rung: Rung) -> list[Trial]:
        """At any step."""
        return [trial for cell in self.steps.cells[rung].values() for trial in cell.trials]
