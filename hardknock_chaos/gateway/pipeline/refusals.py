"""The connections that faults refuse to a service, as attempts at its steps."""

from collections.abc import Callable, Sequence

from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.sink import Middleware
from hardknock_chaos.gateway.injection.connections import ConnectionFaults
from hardknock_chaos.gateway.pipeline.steps import Step, Steps
from hardknock_chaos.history import Requested
from hardknock_chaos.protocols.call import Call


class Refusals:
    """The faults that refuse connections to one service: on its own port, and on its token endpoint's."""

    def __init__(self, service: str, schedules: Sequence[Schedule], recorder: Recorder, steps: Steps) -> None:
        self._service = service
        self._schedules = schedules
        self._recorder = recorder
        self._steps = steps
        self._by_port: dict[bool, ConnectionFaults] = {}
        """By whether the port is the token endpoint's."""

    def refuser(self, *, for_tokens: bool) -> Callable[[], bool] | None:
        """A function that decides on each connection to a port, if a fault refuses those."""
        schedules = [
            each
            for each in self._schedules
            if each.fault.refuses_connections
            and for_tokens == bool(each.fault.match and each.fault.match.token_endpoint)
        ]
        if not schedules:
            return None
        faults = ConnectionFaults(self._service, schedules, self._recorder, for_tokens=for_tokens)
        self._by_port[for_tokens] = faults
        self._recorder.on_new_turn.append(faults.begin_turn)
        return lambda: faults.refuses(faults.step or self._steps.reserve(housekeeping=for_tokens))

    def stage_for(self, call: Call) -> Middleware | None:
        faults = self._by_port.get(call.info.endpoint == "token")
        return faults.handle if faults else None

    def reserved_for(self, call: Call) -> int | None:
        """The number that the call's step gets if it is new."""
        faults = self._counted_towards(call)
        return faults.step if faults else None

    def adopt(self, call: Call, step: Step, requested: Requested) -> None:
        """Make the connections that were refused before the call earlier attempts at its step."""
        if faults := self._counted_towards(call):
            step.attempts += faults.adopt(requested)
            call.attempt = step.attempts
            if step.number == faults.step:
                faults.step = None

    def _counted_towards(self, call: Call) -> ConnectionFaults | None:
        for_tokens = call.info.endpoint == "token"
        return self._by_port.get(for_tokens) if for_tokens or not call.info.housekeeping else None
