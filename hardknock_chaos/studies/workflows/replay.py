"""The workflow of `replay`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.tasks import NOOP
from hardknock_chaos.errors import UsageError
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.faults.registry import faults_from
from hardknock_chaos.history import History
from hardknock_chaos.results import Caveat, Trial
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.preflight.mutants import MutantStudy
from hardknock_chaos.studies.preflight.preflight import Preflight
from hardknock_chaos.studies.preflight.reference import ReferenceStudy
from hardknock_chaos.studies.study import Study, Subject, TrialRequest
from hardknock_chaos.studies.workflows.base import SingleTrial, Workflow

_MOST_CONTROLS = 2
"""Two show what is the same from run to run."""
_NEED_NO_CONTROL = ("control", "mutant", "reference")


def require_replayable(trial: Trial, campaign: Campaign) -> None:
    """Refuse a trial whose agent, task, services, mutant or candidate the campaign no longer has."""
    lacking = campaign.first_lacking(trial.agent, trial.subject_task, trial.faults)
    if not lacking and trial.mutant not in (None, NOOP, *campaign.tasks[trial.subject_task].mutants):
        lacking = f"the mutant '{trial.mutant}'"
    if (fix := trial.treatment) and not fix.strategy and fix.id not in campaign.candidates:
        lacking = f"the candidate '{fix.id}'"
    if lacking:
        raise UsageError(f"{campaign.file} no longer has {lacking} of {trial.id}", "Put it back.")


def on_its_task(trial: Trial, campaign: Campaign) -> Trial:
    """The trial with the id that its task has by now, which differs if rows are named by their number."""
    if not (campaign.task_set and trial.of_set):
        return trial
    hashes = {trial.task: trial.task_hash} if trial.task_hash else {}
    id = campaign.task_set.find_again(hashes).get(trial.task, trial.task)
    if id not in campaign.task_set.rows:
        raise UsageError(f"the task set no longer has the task '{id}' of {trial.id}", "Put its row back.")
    return trial.model_copy(update={"task": id})


def controls_for(trial: Trial, trials: Sequence[Trial]) -> int:
    """How many trials with no fault it takes to judge this one as its run did."""
    usual = (each for each in trials if each.purpose in ("control", "gate") and not each.faults)
    had = sum(each.succeeded and (each.agent, each.task) == (trial.agent, trial.task) for each in usual)
    return min(had, _MOST_CONTROLS) if trial.purpose not in _NEED_NO_CONTROL else 0


def request_of(trial: Trial) -> TrialRequest:
    """The request for the same trial, with the faults that it had, whatever its profile says by now."""
    names = ("purpose", "profile", "levels", "repeat", "mutant", "comparison", "treatment", "placement")
    same = {name: getattr(trial, name) for name in names}
    same["drawn"] = trial.task if trial.of_set else None
    subject = Subject(trial.agent, trial.subject_task)
    return TrialRequest(subject=subject, adaptive=True, faults=faults_from(trial.faults), **same)


class ReplayWorkflow(Workflow):
    """One stored trial, once more. Its preflight has no tasks.

    It borrows its run's controls from the evidence or, given a number of `controls`, runs its own."""

    kind = "replay"

    def __init__(
        self,
        original: Trial,
        context: WorkflowContext,
        *,
        faults: tuple[Fault, ...] | None = None,
        controls: int | None = None,
    ) -> None:
        no_tasks = context.campaign.model_copy(update={"tasks": {}})
        super().__init__(context, Preflight(replace(context, campaign=no_tasks)))
        self._original, self._is_alone = original, controls is not None
        request = request_of(original)
        self._again = SingleTrial(replace(request, faults=faults) if faults else request)
        self._controls = [
            SingleTrial(TrialRequest("control", request.subject, repeat=repeat, drawn=request.drawn))
            for repeat in range(controls or 0)
        ]
        # `expect: stop` is graded by the checks that accept doing nothing, which may have changed since.
        task, profile = (
            self.campaign.tasks[original.subject_task],
            self.campaign.profiles.get(original.profile or ""),
        )
        is_stop = task.checks and profile and profile.expect == "stop"
        self._noop = MutantStudy(request.subject, [NOOP], drawn=request.drawn) if is_stop else None

    def own_stages(self) -> Iterator[Sequence[Study]]:
        reference = ReferenceStudy(Subject(self._original.agent, self._original.subject_task), self.context)
        must_record = self._is_alone and self.campaign.tasks[self._original.subject_task].has_like_control
        if (reference.reference or must_record) and not reference.is_complete:
            yield [reference]
            self.obstacles += reference.caveats()
        yield from ([each] for each in self._controls)  # The first may have to record for the others.
        if self._noop:
            yield [self._noop]
        yield [self._again]

    def findings(self) -> dict[str, Any]:
        return {**super().findings(), "original": self._original}

    def observe(self, trial: Trial, history: History) -> None:
        if self._noop:
            self._noop.observe(trial, history)
        if self._controls and trial.purpose == "control" and trial.verdict == "fail" and not self.obstacles:
            text = f"The agent fails here even with no fault. {trial.reason}"
            fix = f"See why with: hardknock-chaos show {trial.id}"
            self.obstacles.append(Caveat(code="controls_failed", text=text, fix=fix))

    def invariants(self, task: str) -> tuple[int, ...]:
        return self._noop.accepting_noop if self._noop else ()

    def degraded_after(self, request: TrialRequest) -> float | None:
        limit_ms = self._original.degraded_after_ms
        return None if limit_ms is None else limit_ms / 1000

    @property
    def planned(self) -> int:
        return 1 + bool(self._noop) + len(self._controls)

    @property
    def own_stages_are_complete(self) -> bool:
        return self._again.is_over
