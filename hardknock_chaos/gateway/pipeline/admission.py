"""The stage at which `guard` may refuse a request."""

from collections.abc import Awaitable, Callable

from hardknock_chaos.gateway.core.sink import Backend, Sink
from hardknock_chaos.history import Requested
from hardknock_chaos.protocols.call import Call

UNCHECKABLE = "Tool calls must come one at a time, each with an id, for the forbid rules to be checked."

Admission = Callable[[Requested, Backend, Call, Sink], Awaitable[None]]
"""The middleware of `guard`, which first takes the request's event. It may raise `Refused`."""


class Refused(Exception):
    """A refusal by `guard`, raised before the sink is touched. No reflex catches it or works around it."""
