"""Runs the one trial, as a run of its own, so that `show` can open it."""

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.doctor.diagnosis import Diagnosis, diagnose
from hardknock_chaos.doctor.watch import watching
from hardknock_chaos.errors import ExitCode, UsageError, did_you_mean
from hardknock_chaos.evidence.store import read_evidence
from hardknock_chaos.progress import Progress
from hardknock_chaos.reports.files import own_reports
from hardknock_chaos.scheduler.run import Commission, conduct
from hardknock_chaos.studies.programme import Programme


class _Visit(Programme):
    kind = "doctor"


def visit(campaign: Campaign, agent: str | None, task: str | None, progress: Progress) -> Diagnosis:
    agent, task = _chosen(agent, list(campaign.agents), "agent"), _chosen(task, list(campaign.tasks), "task")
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
        raise KeyboardInterrupt
    stored = read_evidence(lambda evidence: evidence.load_trial(result.trials[-1].id))
    diagnosis = diagnose(campaign, stored.trial, stored.artifacts.history, observed)
    if result.exit_code in (ExitCode.INTERRUPTED, ExitCode.TERMINATED):
        return diagnosis.model_copy(update={"exit_code": result.exit_code})
    return diagnosis


def _chosen(name: str | None, names: list[str], noun: str) -> str:
    if name is not None and name not in names:
        raise UsageError(f"the campaign has no {noun} '{name}'", did_you_mean(name, names))
    return name or names[0]
