"""Every strategy that a reflex can have."""

from hardknock_chaos.reflexes.backoff import Backoff
from hardknock_chaos.reflexes.base import Strategy
from hardknock_chaos.reflexes.fallback import Fallback
from hardknock_chaos.reflexes.longer_timeout import LongerTimeout
from hardknock_chaos.reflexes.refresh import Refresh

STRATEGIES: tuple[type[Strategy], ...] = (
    Backoff,
    Refresh,
    LongerTimeout,
    Fallback,
)
