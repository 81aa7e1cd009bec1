"""Every strategy that a reflex can have."""

from collections.abc import Mapping
from typing import Any

from hardknock_chaos.errors import UsageError
from hardknock_chaos.reflexes.advice import Advice
from hardknock_chaos.reflexes.backoff import Backoff
from hardknock_chaos.reflexes.base import Strategy
from hardknock_chaos.reflexes.deadline import Deadline
from hardknock_chaos.reflexes.fallback import Fallback
from hardknock_chaos.reflexes.hold_stream import HoldStream
from hardknock_chaos.reflexes.longer_timeout import LongerTimeout
from hardknock_chaos.reflexes.reconnect import Reconnect
from hardknock_chaos.reflexes.refresh import Refresh
from hardknock_chaos.reflexes.restart import Restart

STRATEGIES: tuple[type[Strategy], ...] = (
    Backoff,
    Refresh,
    HoldStream,
    Deadline,
    Reconnect,
    Fallback,
    Restart,
    LongerTimeout,
    Advice,
)


def strategy_of(parameters: Mapping[str, Any]) -> Strategy:
    """The object behind a `Reflex.strategy`."""
    algorithm = parameters.get("algorithm")
    for strategy in STRATEGIES:
        if strategy.model_fields["algorithm"].default == algorithm:
            return strategy.model_validate(parameters)
    raise UsageError(f"this version has no reflex '{algorithm}'", "Run the campaign again for new proposals.")
