"""Which sink performs which effect on a reply."""

from collections.abc import Callable
from typing import Any

from hardknock_chaos.faults import effects
from hardknock_chaos.gateway.edits import Garbling, HidingTools, Replacing
from hardknock_chaos.gateway.interruptions import Cutting, Holding, Losing, Stalling
from hardknock_chaos.gateway.sink import Sink
from hardknock_chaos.gateway.strike import Strike

_PERFORMERS: dict[type[effects.Effect], Callable[[Sink, Strike, Any], Sink]] = {
    effects.Hold: Holding,
    effects.LoseReply: Losing,
    effects.Cut: Cutting,
    effects.FallSilent: Stalling,
    effects.HideTools: HidingTools,
    effects.Garble: Garbling,
    effects.ReplaceBody: Replacing,
}


def wrap(sink: Sink, strike: Strike) -> Sink:
    """The sink with the strike's effect on the reply, if it has one."""
    performer = _PERFORMERS.get(type(strike.effect))
    return performer(sink, strike, strike.effect) if performer else sink
