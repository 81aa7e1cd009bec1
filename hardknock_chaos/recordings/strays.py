"""Whether a fault explains a request that is not in the recording."""

from hardknock_chaos.history import Exchange, Fired, History
from hardknock_chaos.protocols.call import Call


def follows_a_fault(call: Call, history: History) -> bool:
    """A fault on this very request cannot have shaped it, except by taking tools out of it."""
    return any(fired.request != call.id or fired.tools for fired in history.of(Fired))


def tells_the_model(call: Call, history: History) -> bool:
    """Whether it is a generation, after a fault that has left the agent something to tell its model.

    A delay leaves nothing, and nor does a failure that a retry has made good."""
    if not call.info.generates:
        return False
    if any(fired.request is None or fired.tools for fired in history.of(Fired)):
        return True
    earlier = [each for each in history.exchanges() if each.number != call.id]
    return any(map(_is_marred, history.steps(earlier)))


def _is_marred(attempts: list[Exchange]) -> bool:
    last = attempts[-1]
    if not last.ok:
        return any(each.faults for each in attempts)
    return last.tries[-1].was_hit and any(fired.delay_ms is None for fired in last.faults)
