"""A profile's ladders, laid out as lines, and the base class of the studies that measure a line."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.common import seeds
from hardknock_chaos.results import Basis, BrokenTask, Envelope, Levels, MilderLevels, Trial
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.coverage.placing import Conditions, Rung, Site, is_single
from hardknock_chaos.studies.coverage.trials import StepTrials
from hardknock_chaos.studies.sample import result_of
from hardknock_chaos.studies.study import Procedure, Stages, Subject, TrialRequest


@dataclass(frozen=True)
class Line:
    """The conditions of one envelope: each level of the ladder `axis`, with every other ladder `fixed`."""

    subject: Subject
    name: str
    profile: Profile
    axis: str | None
    fixed: Levels
    candidate: str | None = None
    """The candidate whose steps the faults are moved to, in place of the agent's own."""

    @property
    def rungs(self) -> tuple[Rung, ...]:
        return self.profile.ladders[self.axis].levels if self.axis else (None,)

    def levels_at(self, rung: Rung) -> Levels:
        return self.fixed if self.axis is None or rung is None else {**self.fixed, self.axis: rung}

    def conditions(self) -> Conditions:
        return Conditions(
            lambda rung: TrialRequest("probe", self.subject, self.name, self.levels_at(rung)),
            cache(lambda rung: self.profile.faults_at(self.levels_at(rung))),
            self.rungs,
            self.profile.is_ordered,
            self.profile.expect == "stop",
            self.candidate,
        )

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


def lines_of(subject: Subject, name: str, profile: Profile, candidate: str | None = None) -> list[Line]:
    axis = profile.axis
    others = {key: ladder.levels for key, ladder in profile.ladders.items() if key != axis}
    return [
        Line(subject, name, profile, axis, dict(zip(others, levels, strict=True)), candidate)
        for levels in product(*others.values())
    ]


class LineStudy(Procedure, ABC):
    """What a sweep and a search have in common: the trials of one line, by level and step."""

    def __init__(self, line: Line, context: WorkflowContext, planned: int = 0) -> None:
        self.line = line
        self.seed = seeds.derive(context.seed, line.name, line.fixed)
        self.target = context.campaign.target
        self.steps = StepTrials(line.conditions(), context.steps, self.target, self.seed, planned)
        super().__init__(self._stages())

    @abstractmethod
    def _stages(self) -> Stages[None]: ...

    @abstractmethod
    def envelope(self, basis: Basis, control_ms: float | None, *, exercised: bool) -> Envelope:
        """The result so far. If not `exercised`, some fault of the profile never fired, so no level holds."""

    @abstractmethod
    def weakest_at(self, rung: Rung) -> Site:
        """The step that has done worst at this level."""

    @property
    def is_complete(self) -> bool:
        """Whether no limit has left a hole in the answer."""
        return self.is_over

    @property
    def trials(self) -> list[Trial]:
        return [trial for rung in self.line.rungs for trial in self.trials_at(rung)]

    def broken_tasks(self) -> list[BrokenTask]:
        """The tasks of a set that failed under a fault."""
        found: dict[str, BrokenTask] = {}
        for rung in self.line.rungs:
            # A trial that struck one step shows more than one that struck them all.
            for trial in sorted(self.trials_at(rung), key=lambda each: not is_single(each.placement)):
                if trial.of_set and result_of(trial, has_faults=True) == "failure":
                    found.setdefault(trial.task, BrokenTask(task=trial.task, level=rung, trial=trial.id))
        return list(found.values())

    def milder_than(self, level: int) -> MilderLevels | None:
        """How often the levels under this position were tried. None if there is none with a fault on."""
        rungs = self.line.rungs[:level]
        with_faults = (
            it for it in rungs if not all(fault.is_off for fault in self.steps.conditions.faults_at(it))
        )
        counts = [sum(trial.judged for trial in self.trials_at(rung)) for rung in with_faults]
        if not counts:
            return None
        least = min(filter(None, counts), default=None)
        return MilderLevels(levels=len(counts), untried=counts.count(0), least_trials=least)

    def trials_at(self, rung: Rung) -> list[Trial]:
        return [trial for cell in self.steps.cells[rung].values() for trial in cell.trials]
