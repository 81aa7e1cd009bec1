"""What the effects on a reply share: each is a sink around the next."""

from typing import Generic, TypeVar

from hardknock_chaos.faults.effects import Effect
from hardknock_chaos.gateway.core.replies import ReplyReader
from hardknock_chaos.gateway.core.sink import Relay, Sink
from hardknock_chaos.gateway.injection.hit import FaultHit

AnyEffect = TypeVar("AnyEffect", bound=Effect)


class Concluded(Exception):
    """The agent has all of the reply that it is going to get, and the rest is not wanted."""


class Performer(ReplyReader, Generic[AnyEffect]):
    def __init__(self, onward: Sink, strike: FaultHit, effect: AnyEffect) -> None:
        super().__init__(onward, strike.call)
        self.strike = strike
        self.effect = effect

    def spoil(self) -> None:
        self.strike.fire()
        self.onward.blame_fault(self.effect.detail)


def is_struck(sink: Sink) -> bool:
    """Whether a fault has put itself in the reply's way."""
    return isinstance(sink, Performer) or (isinstance(sink, Relay) and is_struck(sink.onward))
