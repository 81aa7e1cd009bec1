"""The result of putting a service behind the gateway."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hardknock_chaos.gateway.backends.stand_ins import StandIns
from hardknock_chaos.gateway.core.sink import Handler
from hardknock_chaos.gateway.transports.proxy import Route


@dataclass(frozen=True, kw_only=True)
class Attachment:
    """What one service adds to a trial. `a | b` is what both add."""

    variables: Mapping[str, str] = field(default_factory=dict)
    """For the agent, the checks and the other services."""
    agent_variables: Mapping[str, str] = field(default_factory=dict)
    """For the agent alone. They override `variables`."""
    fault_free_routes: Mapping[str, Callable[[], str]] = field(default_factory=dict)
    """By variable, a function that opens an address at which the service meets no fault."""
    fallback_handlers: Mapping[str, Handler] = field(default_factory=dict)
    """By service, where a reflex sends a call that falls back to it. Faults still strike there."""
    stand_ins: Mapping[str, StandIns] = field(default_factory=dict)
    ports_to_start: Mapping[str, int] = field(default_factory=dict)
    """By service with `start`, the port on which its command must listen."""
    after_a_failure: tuple[Callable[[], Awaitable[None]], ...] = ()
    """Checks that the service is still up, to run once the trial has failed."""
    after_the_agent: tuple[Callable[[], None], ...] = ()
    """What adds to the history once the agent has ended."""
    agent_launcher: tuple[str, ...] = ()
    """What goes before each of the agent's commands, so that its connections are watched."""
    server_launcher: tuple[str, ...] = ()
    """The same for the stdio servers."""
    intercepted: tuple[Route, ...] = ()
    shim_folders: tuple[Path, ...] = ()
    """They come first on the agent's PATH, whatever its `env` says."""
    files_to_show: tuple[Path, ...] = ()
    """Files of the harness that a sandbox must show."""

    def __or__(self, other: "Attachment") -> "Attachment":
        merged = {
            name: own + vars(other)[name] if isinstance(own, tuple) else own | vars(other)[name]
            for name, own in vars(self).items()
        }
        return Attachment(**merged)
