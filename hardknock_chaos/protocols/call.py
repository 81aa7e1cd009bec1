"""A request as faults and reflexes see it."""

from dataclasses import dataclass

from hardknock_chaos.protocols.dialect import Dialect, Facts
from hardknock_chaos.protocols.messages import Request


@dataclass(slots=True)
class Lag:
    """The time that a call has lost in the gateway. A hold makes up for it, to be right for the agent."""

    seconds: float

    def rest_of(self, delay: float) -> float:
        made_up = min(self.seconds, delay)
        self.seconds -= made_up
        return delay - made_up


@dataclass(slots=True)
class Call:
    id: int
    request: Request
    dialect: Dialect
    facts: Facts
    step: int
    attempt: int
    credential: str | None = None
    session: str | None = None
    safe_to_repeat: bool = False
    tool_calls_before: int = 0
    """How many tool calls this service had carried when this step began."""
    lag: Lag | None = None
