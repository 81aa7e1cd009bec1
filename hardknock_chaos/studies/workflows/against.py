"""The workflow of `run --against`. Its mutants and controls run at the ref."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from hardknock_chaos.history import History
from hardknock_chaos.results import Caveat, Trial
from hardknock_chaos.studies.against.change import Change, ChangeStudy
from hardknock_chaos.studies.against.survey import UNDONE
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.planning.plan import plan_campaign
from hardknock_chaos.studies.study import Study, Subject, TrialRequest
from hardknock_chaos.studies.workflows.base import Workflow

_TRIALS_OF_A_GAIN = 14


class AgainstWorkflow(Workflow):
    """Compares the working tree with a commit, for every agent and task."""

    kind = "against"
    is_resumable = True

    def __init__(self, change: Change, context: WorkflowContext) -> None:
        super().__init__(context)
        self._change = change
        self._studies: dict[Subject, ChangeStudy] = {}
        self._plan = plan_campaign(self.campaign.model_copy(update={"candidates": {}}))

    def own_stages(self) -> Iterator[Sequence[Study]]:
        for subject, controls in self.preflight.sound().items():
            if controls.is_complete:
                self._studies[subject] = study = ChangeStudy(
                    self._change, subject, self.context, self.preflight
                )
                study.trials += controls.trials
        yield list(self._studies.values())
        yield from self.preflight.look_for_shared_state()

    def observe(self, trial: Trial, history: History) -> None:
        super().observe(trial, history)
        if trial.purpose == "pair" and trial.comparison != UNDONE:
            self._studies[Subject(trial.agent, trial.subject_task)].trials.append(trial)

    @property
    def planned(self) -> int:
        trials = 2 * self._plan.trials + _TRIALS_OF_A_GAIN * len(self.preflight.subjects)
        return min(trials, self.campaign.limits.trials) + self._plan.mutants

    @property
    def expected(self) -> int:
        studies = self._studies.values()
        trials = sum(len(each.trials) + (0 if each.has_answer else _TRIALS_OF_A_GAIN) for each in studies)
        return min(max(self.planned, trials + self._plan.mutants), self.most_trials)

    @property
    def most_trials(self) -> int:
        return self.campaign.limits.trials + self._plan.mutants

    @property
    def own_stages_are_complete(self) -> bool:
        return all(each.has_answer for each in self._studies.values())

    @property
    def wants_more(self) -> bool:
        return not all(each.is_over for each in self._studies.values())

    def findings(self) -> dict[str, Any]:
        # A mutant may stop a task at the very end, and its checks then prove nothing.
        sound = (study for subject, study in self._studies.items() if subject in self.preflight.sound())
        return {**super().findings(), "candidates": [study.result() for study in sound]}

    def own_caveats(self) -> Iterator[Caveat]:
        yield from (Caveat(code="against_note", text=text) for text in self._change.notes)

    def label(self, request: TrialRequest) -> str:
        label = super().label(replace(request, comparison=None))
        return (
            label
            if request.mutant
            else f"{label}, {'working tree' if request.treatment else self._change.ref}"
        )
