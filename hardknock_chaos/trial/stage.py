"""What the parts of one trial share."""

from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

import trio

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.dojo.processes import Supervisor
from hardknock_chaos.dojo.slot import Slot
from hardknock_chaos.gateway.gateway import Gateway
from hardknock_chaos.gateway.recorder import Recorder
from hardknock_chaos.trial.environment import Party, Variables, private_environment
from hardknock_chaos.trial.spec import TrialSpec


@dataclass
class Stage:
    spec: TrialSpec
    campaign: Campaign
    supervisor: Supervisor
    slot: Slot
    gateway: Gateway
    nursery: trio.Nursery
    cleanup: AsyncExitStack
    state_folder: Path
    """HK_TRIAL_DIR, which the agent is not told of."""
    variables: Variables = field(default_factory=dict)
    """Those that every party gets. Services add their addresses."""

    @property
    def recorder(self) -> Recorder:
        return self.gateway.recorder

    @property
    def cwd(self) -> Path:
        return self.slot.worktree / self.campaign.workspace.cwd

    def environment(self, party: Party, given: Variables, home: Path) -> Variables:
        return private_environment(party, self.variables | given, home, self.slot.new_folder())

    def trusted_environment(self, party: Party, given: Variables) -> Variables:
        """For services and checks."""
        return self.environment(
            party, {"HK_TRIAL_DIR": str(self.state_folder), **given}, self.slot.new_folder()
        )
