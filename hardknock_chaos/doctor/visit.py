"""Runs the one trial, as a run of its own, so that `show` can open it."""

from hardknock_chaos.campaign.choosing import chosen
from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.doctor.diagnosis import Diagnosis, diagnose
from hardknock_chaos.doctor.watch import watching
from hardknock_chaos.errors import ExitCode, HardknockError
from hardknock_chaos.evidence.store import read_evidence
from hardknock_chaos.progress import Progress
from hardknock_chaos.reports.files import own_reports
from hardknock_chaos.results import Caveat, RunResult
from hardknock_chaos.scheduler.run import Commission, conduct
from hardknock_chaos.studies.programme import Programme


class _Visit(Programme):
    kind = "doctor"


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
            "tasks": {
                task: campaign.tasks[task].model_copy(
                    update={"mutants": {}, "noop_passes": True, "require": False}
                )
            },
            "profiles": {},
            "candidates": {},
            "controls": 1,
            "limits": campaign.limits.model_copy(update={"trials": 1}),
        }
    )
    with watching() as observed:
        result = conduct(one_trial, Commission(_Visit, progress=progress, own_output=own_reports(None)))
    if not result.trials:
        raise _why_no_trial(result)
    stored = read_evidence(lambda evidence: evidence.load_trial(result.trials[-1].id))
    diagnosis = diagnose(campaign, stored.trial, stored.artifacts.history, observed)
    if result.exit_code in (ExitCode.INTERRUPTED, ExitCode.TERMINATED):
        return diagnosis.model_copy(update={"exit_code": result.exit_code})
    return diagnosis


def _why_no_trial(result: RunResult) -> BaseException:
    if result.exit_code == ExitCode.INTERRUPTED:
        return KeyboardInterrupt()
    if result.exit_code == ExitCode.TERMINATED:
        return _Terminated("the doctor was told to end before its trial began")
    stop = next((caveat for caveat in result.caveats if caveat.unsound), Caveat(text=""))
    return _NoTrial(f"the trial never began. {stop.text}".strip(), stop.fix)
