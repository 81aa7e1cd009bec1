"""What a trial is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

from hardknock_chaos import seeds
from hardknock_chaos.campaign.needs import files_of, hidden_from
from hardknock_chaos.campaign.schema import Agent, Campaign
from hardknock_chaos.campaign.tasks import Task
from hardknock_chaos.dojo.fingerprints import Fingerprints
from hardknock_chaos.dojo.pool import Dojo, Layout
from hardknock_chaos.dojo.processes import Supervisor
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.gateway.toxiproxy import Toxiproxy
from hardknock_chaos.history import Billed
from hardknock_chaos.results import Trial
from hardknock_chaos.studies.study import Order
from hardknock_chaos.trial.walls import Walls


@dataclass(frozen=True)
class Bench:
    """What the trials of a run share."""

    campaign: Campaign
    supervisor: Supervisor
    dojo: Dojo
    files: Fingerprints
    charge: Callable[[Billed], None]
    """Told of each model call as it ends."""
    toxiproxy: Toxiproxy | None = None
    walls: Walls | None = None
    """With `isolation: sandbox`."""


def layout_of(task: Task, campaign: Campaign) -> Layout:
    return Layout(hidden_from(task, campaign), task.outputs)


@dataclass(frozen=True)
class TrialSpec:
    """Plain data: with the campaign, it is all that decides a trial."""

    id: str
    order: Order
    run_seed: int
    degraded_after: float | None = None
    contract: str | None = None

    @property
    def seed(self) -> int:
        """The agent is no part of it, so that every agent meets the same schedules."""
        order = self.order
        return seeds.derive(self.run_seed, order.subject.task, order.profile, order.levels, order.repeat)

    def task(self, campaign: Campaign) -> Task:
        return campaign.tasks[self.order.subject.task]

    def agent(self, campaign: Campaign) -> Agent:
        agent, task = campaign.agents[self.order.subject.agent], self.task(campaign)
        if self.order.mutant is None:
            return agent
        mutant = Agent(command=task.all_mutants[self.order.mutant])
        files = (*files_of(mutant, campaign), *(task.files or ()))
        return agent.model_copy(update={"command": mutant.command, "start": None, "files": files})

    def faults(self, campaign: Campaign) -> tuple[Fault, ...]:
        profile = self.order.profile
        return () if profile is None else campaign.profiles[profile].faults_at(self.order.levels)


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    artifacts: Artifacts
    changed_file: str | None = None
    """Which of the campaign's own files changed, in words. No later trial would be of the same campaign."""
