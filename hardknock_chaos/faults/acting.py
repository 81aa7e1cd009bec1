"""What the faults that act on the trial itself, and not on a reply, have in common."""

from abc import abstractmethod
from typing import Annotated, get_args

from hardknock_chaos.common.settings import Count
from hardknock_chaos.common.units import exact_duration
from hardknock_chaos.faults.base import Fault, FaultContext, Form
from hardknock_chaos.faults.common_keys import Harsher
from hardknock_chaos.faults.effects import Act
from hardknock_chaos.protocols.call import Call


class ActingFault(Fault):
    """A fault that acts on the trial. With no service, it strikes by the clock: once, at `after`."""

    forms = frozenset(get_args(Form)) - {"tcp"}
    happens_once = True

    times: Annotated[Count | None, Harsher.WHEN_MORE] = 1

    @abstractmethod
    def act(self) -> Act: ...

    def strike(self, call: Call, context: FaultContext) -> Act:
        return self.act()

    def unexercised_hint(self) -> str:
        if self.service is None:
            return f"the agent had ended before {exact_duration(self.after)}"
        return super().unexercised_hint()
