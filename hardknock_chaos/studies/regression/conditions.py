"""What recording a baseline and checking against one have in common."""

from collections.abc import Iterator, Sequence

from hardknock_chaos.faults.registry import faults_from
from hardknock_chaos.results import Caveat, Trial
from hardknock_chaos.results.gate import Condition
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.coverage.placing import Conditions
from hardknock_chaos.studies.coverage.trials import StepTrials
from hardknock_chaos.studies.sample import result_of, unjudged_caveat
from hardknock_chaos.studies.study import Subject, TrialRequest


def trials_of(condition: Condition, context: WorkflowContext, first_repeat: int, target: float) -> StepTrials:
    faults, subject = faults_from(condition.faults), Subject(condition.agent, condition.task)
    request = TrialRequest("gate", subject, condition.profile, condition.levels, first_repeat, faults=faults)
    profile = context.campaign.profiles.get(condition.profile or "")
    stops = profile is not None and profile.expect == "stop"
    conditions = Conditions(lambda _: request, lambda _: faults, expects_stop=stops)
    return StepTrials(conditions, context.steps, target, context.seed)


def all_trials(*steps: StepTrials) -> list[Trial]:
    return [trial for each in steps for cell in each.cells[None].values() for trial in cell.trials]


def findings_in(trials: Sequence[Trial]) -> list[str]:
    """The findings that are about the agent."""
    return sorted({finding for trial in trials for finding in trial.findings} - {"not_exercised"})


def unjudged_caveats(trials: Sequence[Trial]) -> Iterator[Caveat]:
    ended = [trial for trial in trials if trial.is_finished]
    if unjudged := [trial for trial in ended if result_of(trial) == "unjudged"]:
        yield unjudged_caveat(
            f"{len(unjudged)} of {len(ended)} trials could not be judged, and none counts as a pass.",
            unjudged[0],
        )
