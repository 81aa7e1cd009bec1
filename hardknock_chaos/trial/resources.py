"""What the trials of a run share. Unlike a spec, it is alive, and stays on its machine."""

from collections.abc import Callable
from dataclasses import dataclass

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.dojo.user_files.fingerprints import Fingerprints
from hardknock_chaos.dojo.worktrees.pool import Dojo
from hardknock_chaos.gateway.net.toxiproxy import Toxiproxy
from hardknock_chaos.history import Billed
from hardknock_chaos.processes.client import Supervisor
from hardknock_chaos.trial.environment.sandbox_policy import SandboxPolicy


@dataclass(frozen=True)
class RunResources:
    campaign: Campaign
    supervisor: Supervisor
    dojo: Dojo
    files: Fingerprints
    charge: Callable[[Billed], None]
    """Told of each model call as it ends."""
    toxiproxy: Toxiproxy | None = None
    sandbox_policy: SandboxPolicy | None = None
    """With `isolation: sandbox`."""
