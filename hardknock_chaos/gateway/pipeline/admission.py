"""The interface through which `guard` refuses calls."""

from collections.abc import Awaitable, Callable

from hardknock_chaos.gateway.core.sink import Backend, Sink
from hardknock_chaos.history import Requested
from hardknock_chaos.protocols.call import Call

UNCHECKABLE = "Tool calls must come one at a time, each with an id, for the forbid rules to be checked."

Admission = Callable[[Requested, Backend, Call, Sink], Awaitable[None]]
"""Middleware, once given the request's event, that passes an attempt on or raises `Refused`."""


class Refused(Exception):
    """A refusal, raised before the sink is touched. No reflex catches it, so none works around it."""
