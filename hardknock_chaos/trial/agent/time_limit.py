"""The time that an agent with no `timeout` of its own gets on top of the default."""

from collections.abc import Sequence

from hardknock_chaos.faults.base import Fault
from hardknock_chaos.history import Exchange, History

_LONGEST_USUAL_WAIT = 600.0  # for a reply, by the default of the providers' SDKs
_USUAL_ATTEMPTS = 3
_MAX_HELD_STEPS = 100


def imposed_on(history: History, faults: Sequence[Fault]) -> float:
    """The seconds for which the faults so far have made the agent wait, or still will.

    It is bounded, so that an agent that goes on for ever against a fault with no end is still stopped."""
    hit = [each for each in history.exchanges() if each.faults]
    struck = {fired.fault for each in hit for fired in each.faults}
    outages = sum(faults[index].forced_wait(0) for index in struck if faults[index].duration)
    answered = [each for each in hit if each.ok][:_MAX_HELD_STEPS]
    in_vain = [each for each in hit if not each.ok]
    attempts = max((faults[index].times or 0 for index in struck), default=0)
    waits = (_wait(each) for each in (*answered, *in_vain[: max(attempts, _USUAL_ATTEMPTS)]))
    return outages + sum(waits)


def _wait(exchange: Exchange) -> float:
    """How long a fault held the reply, or told the agent to stay away."""
    reply, holds = exchange.reply, [0.0]
    for fired in exchange.faults:
        if fired.delay_ms or fired.code == "silence":
            limit = fired.delay_ms / 1000 if fired.delay_ms else _LONGEST_USUAL_WAIT
            events = (reply.events if reply else None) or 1  # Each may have been held.
            holds.append(min((reply.at_ms - fired.at_ms) / 1000, limit * events) if reply else limit)
    told_ms = reply.retry_after_ms if reply and reply.source == "fault" else None
    return max(holds) + (told_ms or 0) / 1000
