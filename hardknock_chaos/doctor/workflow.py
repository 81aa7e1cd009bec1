"""Runs the one trial and the mutants, as a run of its own, so that `show` can open it."""

from collections.abc import Iterator, Sequence
from typing import Any

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.overrides import chosen
from hardknock_chaos.doctor.diagnosis import Diagnosis, diagnose
from hardknock_chaos.doctor.observer import watching
from hardknock_chaos.errors import ExitCode, HardknockError
from hardknock_chaos.evidence.store import read_evidence
from hardknock_chaos.history import History
from hardknock_chaos.progress import Progress
from hardknock_chaos.reports.files import own_reports
from hardknock_chaos.results import Caveat, RunResult, Trial
from hardknock_chaos.scheduler.run import RunOptions, conduct
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.preflight.mutants import mutant_trials
from hardknock_chaos.studies.preflight.preflight import Preflight
from hardknock_chaos.studies.study import Study
from hardknock_chaos.studies.workflows.base import Workflow


class _Visit(Workflow):
    kind = "doctor"

    def __init__(self, context: WorkflowContext) -> None:
        super().__init__(context)
        self._preflight = Preflight(context, controls_regardless=True)

    def stages(self) -> Iterator[Sequence[Study]]:
        return self._preflight.stages()

    def observe(self, trial: Trial, history: History) -> None:
        self._preflight.observe(trial, history)

    @property
    def planned(self) -> int:
        return 1 + mutant_trials(self.campaign)

    @property
    def is_complete(self) -> bool:
        return self._preflight.is_complete

    def findings(self) -> dict[str, Any]:
        return self._preflight.findings()

    def caveats(self) -> list[Caveat]:
        ended = (subject for subject, controls in self._preflight.controls.items() if controls.is_complete)
        return [*self._preflight.caveats(), *filter(None, map(self._preflight.unfit, ended))]


class _NoTrial(HardknockError):
    exit_code = ExitCode.NO_SOUND_ANSWER


class _Terminated(HardknockError):
    exit_code = ExitCode.TERMINATED


def visit(campaign: Campaign, agent: str | None, task: str | None, progress: Progress) -> Diagnosis:
    agent = chosen("agent", agent, campaign.agents, first_will_do=True)
    task = chosen("task", task, campaign.tasks, first_will_do=True)
    one_trial = campaign.model_copy(
        update={
            "agents": {agent: campaign.agents[agent]},
            "tasks": {task: campaign.tasks[task]},
            "profiles": {},
            "candidates": {},
            "controls": 1,
            "limits": campaign.limits.model_copy(update={"trials": 1}),
        }
    )
    with watching() as observed:
        result = conduct(one_trial, RunOptions(_Visit, progress=progress, own_output=own_reports(None)))
    if not (tries := [trial.id for trial in result.trials if trial.purpose == "control"]):
        raise _why_no_trial(result)
    stored = read_evidence(lambda evidence: evidence.load_trial(tries[-1]))
    diagnosis = diagnose(
        campaign, stored.trial, stored.artifacts.history, observed[tries[-1]], result.caveats
    )
    if result.exit_code in (ExitCode.INTERRUPTED, ExitCode.TERMINATED):
        return diagnosis.model_copy(update={"exit_code": result.exit_code})
    return diagnosis


def _why_no_trial(result: RunResult) -> BaseException:
    if result.exit_code == ExitCode.INTERRUPTED:
        return KeyboardInterrupt()
    if result.exit_code == ExitCode.TERMINATED:
        return _Terminated("the doctor was told to end before its trial began")
    stop = next((caveat for caveat in result.caveats if caveat.unsound), Caveat(code="unclassified", text=""))
    return _NoTrial(f"the trial never began. {stop.text}".strip(), stop.fix)
