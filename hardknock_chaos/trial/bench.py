"""What the trials of a run share. Unlike a spec, it is alive, and stays on its machine."""

from collections.abc import Callable
from dataclasses import dataclass

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.dojo.fingerprints import Fingerprints
from hardknock_chaos.dojo.pool import Dojo
from hardknock_chaos.dojo.processes import Supervisor
from hardknock_chaos.gateway.toxiproxy import Toxiproxy
from hardknock_chaos.history import Billed
from hardknock_chaos.trial.walls import Walls


@dataclass(frozen=True)
class Bench:
    campaign: Campaign
    supervisor: Supervisor
    dojo: Dojo
    files: Fingerprints
    charge: Callable[[Billed], None]
    """Told of each model call as it ends."""
    toxiproxy: Toxiproxy | None = None
    walls: Walls | None = None
    """With `isolation: sandbox`."""
