"""What a sweep and a search have in common: the trials of one line, by level and step."""

from abc import ABC, abstractmethod

from hardknock_chaos.common import seeds
from hardknock_chaos.results import Basis, Envelope, Trial
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.coverage.placing import Rung, Site
from hardknock_chaos.studies.coverage.trials import StepTrials
from hardknock_chaos.studies.envelopes.line import Line
from hardknock_chaos.studies.study import Procedure, Stages, TrialRequest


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
