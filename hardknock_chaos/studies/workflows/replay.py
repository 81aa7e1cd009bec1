"""The agenda of `replay`: one stored trial, once more."""

from collections.abc import Iterator, Sequence

from hardknock_chaos.campaign.model.tasks import NOOP
from hardknock_chaos.faults.registry import faults_from
from hardknock_chaos.history import History
from hardknock_chaos.results import Trial
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.preflight.mutants import MutantStudy
from hardknock_chaos.studies.study import Study, Subject, TrialRequest
from hardknock_chaos.studies.workflows.base import Workflow


def request_of(trial: Trial) -> TrialRequest:
    """With the faults that it had, whatever its profile says by now."""
    faults = faults_from(trial.faults)
    subject = Subject(trial.agent, trial.task)
    return TrialRequest(
        trial.purpose,
        subject,
        trial.profile,
        trial.levels,
        trial.repeat,
        True,
        trial.mutant,
        faults,
        trial.comparison,
        trial.treatment,
        trial.placement,
    )


class ReplayWorkflow(Workflow):
    kind = "replay"

    def __init__(self, original: Trial, context: WorkflowContext) -> None:
        super().__init__(context)
        self._original = original
        self._requests = iter([request_of(original)])
        self._is_done = False
        # A stop is held to the checks that accept doing nothing, and those may have changed since.
        task, profile = self.campaign.tasks[original.task], self.campaign.profiles.get(original.profile or "")
        is_stop = task.checks and profile and profile.expect == "stop"
        self._noop = MutantStudy(Subject(original.agent, original.task), [NOOP]) if is_stop else None

    def stages(self) -> Iterator[Sequence[Study]]:
        if self._noop:
            yield [self._noop]
        yield [self]

    def observe(self, trial: Trial, history: History) -> None:
        if self._noop:
            self._noop.observe(trial, history)
            self.context.invariants[trial.task] = self._noop.accepting_noop

    def ask(self) -> TrialRequest | None:
        return next(self._requests, None)

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        self._is_done = not trial.cancelled

    def degraded_after(self, request: TrialRequest) -> float | None:
        limit_ms = self._original.degraded_after_ms
        return None if limit_ms is None else limit_ms / 1000

    @property
    def planned(self) -> int:
        return 2 if self._noop else 1

    @property
    def is_complete(self) -> bool:
        return self._is_done
