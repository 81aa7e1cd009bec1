"""The run behind `doctor`: one trial and the mutants, stored like any run so that `show` can open it."""

from collections.abc import Iterator

import trio

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.overrides import chosen, narrowed, with_tasks
from hardknock_chaos.clock.library import CannotSkip
from hardknock_chaos.doctor.clock_advice import depends_on_machine
from hardknock_chaos.doctor.diagnosis import Diagnosis, diagnose
from hardknock_chaos.doctor.observer import watching
from hardknock_chaos.errors import ExitCode, NoSoundAnswer, raise_if_interrupted
from hardknock_chaos.evidence.store import read_evidence
from hardknock_chaos.processes.client import open_supervisor
from hardknock_chaos.progress import Progress
from hardknock_chaos.reports.files import own_reports
from hardknock_chaos.results import Caveat, RunResult
from hardknock_chaos.results.base import FAULT_FREE
from hardknock_chaos.scheduler.options import RunOptions
from hardknock_chaos.scheduler.resources.setup import clock_library_of
from hardknock_chaos.scheduler.run import run_workflow
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.preflight.mutants import mutant_trials
from hardknock_chaos.studies.preflight.preflight import Preflight
from hardknock_chaos.studies.workflows.base import Workflow


class DoctorWorkflow(Workflow):
    """Just the preflight, whose one control runs whatever the mutants show."""

    kind = "doctor"

    def __init__(self, context: WorkflowContext) -> None:
        super().__init__(context, Preflight(context, controls_regardless=True))

    @property
    def planned(self) -> int:
        return 1 + mutant_trials(self.campaign)

    def own_caveats(self) -> Iterator[Caveat]:
        ended = (subject for subject, controls in self.preflight.controls.items() if controls.is_complete)
        return filter(None, map(self.preflight.unfit, ended))


def run_doctor(campaign: Campaign, agent: str | None, task: str | None, progress: Progress) -> Diagnosis:
    agent = chosen("agent", agent, campaign.agents, first_will_do=True)
    if campaign.task_set:
        campaign, task = with_tasks(campaign, [task or campaign.task_set.ids[0]]), None
    task = chosen("task", task, campaign.tasks, first_will_do=True)
    limits = campaign.limits.model_copy(update={"trials": 1})
    options = RunOptions(DoctorWorkflow, progress=progress, own_output=own_reports(None))
    with watching() as observed:
        result = run_workflow(narrowed(campaign, agent, task, None, controls=1, limits=limits), options)
    if not (tries := [trial.id for trial in result.trials if trial.purpose in FAULT_FREE]):
        raise_if_interrupted(result.exit_code, "the doctor was told to end before its trial began")
        raise _why_no_trial(result)
    stored = read_evidence(lambda evidence: evidence.load_trial(tries[-1]))
    trial, history = stored.trial, stored.artifacts.history
    campaign = campaign.for_task(trial.task) if trial.of_set else campaign
    cannot_skip = trio.run(why_cannot_skip) if depends_on_machine(campaign, trial) else None
    diagnosis = diagnose(campaign, trial, history, observed[trial.id], result.caveats, cannot_skip)
    if result.exit_code in (ExitCode.INTERRUPTED, ExitCode.TERMINATED):
        return diagnosis.model_copy(update={"exit_code": result.exit_code})
    return diagnosis


async def why_cannot_skip() -> CannotSkip | None:
    async with open_supervisor() as supervisor:
        library = await clock_library_of(supervisor)
    return library if isinstance(library, CannotSkip) else None


def _why_no_trial(result: RunResult) -> NoSoundAnswer:
    stop = next((caveat for caveat in result.caveats if caveat.unsound), Caveat(code="unclassified", text=""))
    return NoSoundAnswer(f"the trial never began. {stop.text}".strip(), stop.fix)
