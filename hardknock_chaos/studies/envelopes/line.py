"""A profile's ladders, laid out as lines: one axis, with every other ladder held at one level."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.results import Basis, Level, Levels, Trial
from hardknock_chaos.studies.coverage.placing import Conditions
from hardknock_chaos.studies.study import Subject, TrialRequest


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
