"""A request as faults and reflexes see it."""

from dataclasses import dataclass

from hardknock_chaos.protocols.dialect import Dialect, Facts
from hardknock_chaos.protocols.messages import Request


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
