"""What a trial is given, and what it gives back."""

from dataclasses import dataclass

from hardknock_chaos import seeds
from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.dojo.pool import Dojo
from hardknock_chaos.dojo.processes import Supervisor
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.gateway.toxiproxy import Toxiproxy
from hardknock_chaos.results import Trial
from hardknock_chaos.studies.study import Order


@dataclass(frozen=True)
class Bench:
    """What the trials of a run share."""

    campaign: Campaign
    supervisor: Supervisor
    dojo: Dojo
    toxiproxy: Toxiproxy | None = None


@dataclass(frozen=True)
class TrialSpec:
    """Plain data: with the campaign, it is all that decides a trial."""

    id: str
    order: Order
    run_seed: int
    degraded_after: float | None = None

    @property
    def seed(self) -> int:
        """The agent is no part of it, so that every agent meets the same schedules."""
        order = self.order
        return seeds.derive(self.run_seed, order.subject.task, order.profile, order.levels, order.repeat)

    def faults(self, campaign: Campaign) -> tuple[Fault, ...]:
        profile = self.order.profile
        return () if profile is None else campaign.profiles[profile].faults_at(self.order.levels)


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    artifacts: Artifacts
