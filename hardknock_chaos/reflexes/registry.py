"""Every installed strategy that a reflex can have."""

from collections.abc import Mapping
from typing import Any

from hardknock_chaos.common.registry import Registry
from hardknock_chaos.reflexes.base import Strategy

STRATEGIES = Registry[Strategy](
    "reflexes", "reflex", Strategy, lambda each: each.model_fields["algorithm"].default
)


def strategy_of(parameters: Mapping[str, Any]) -> Strategy:
    """The object behind a `Reflex.strategy`."""
    return STRATEGIES[str(parameters.get("algorithm"))].model_validate(parameters)
