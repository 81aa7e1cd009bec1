"""The calls that an agent made to each service, and which of them to strike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.history import History, Requested
from hardknock_chaos.studies.coverage.steps import trace_of


@dataclass(frozen=True)
class ObservedCall:
    """One step of a trial with no fault."""

    request: Requested
    kind: tuple[object, ...]
    """Equal for calls that the same code of the agent is likely to make."""
    is_a_write: bool
    events: int
    """How many events its reply had, if that was a stream."""

    @property
    def is_a_generation(self) -> bool:
        return self.request.tools_offered is not None

    @property
    def is_a_tool_call(self) -> bool:
        return self.request.tool is not None

    @property
    def may_be_resent(self) -> bool:
        return not self.is_a_write or self.request.idempotency_key is not None


def calls_by_service(history: History) -> dict[str, list[ObservedCall]]:
    """Each service's calls, in the order in which a fault's `at` counts them."""
    calls = []
    for step, attempts in zip(trace_of(history), history.steps(), strict=True):
        request, reply = step.request, attempts[-1].reply
        events = (reply.events if reply else None) or 0
        kind = step.call, request.model, tuple(request.tools_offered or ()), step.calls_tools, bool(events)
        if not request.housekeeping:
            calls.append(ObservedCall(request, kind, step.is_a_write, events))
    return grouped(calls, lambda call: call.request.service)


def steps_to_strike(
    calls: Sequence[ObservedCall], fits: Callable[[ObservedCall], bool], most: int, shift: int
) -> list[int]:
    """The numbers of at most so many calls that fit: the last, the first of each kind, and an even spread.

    Faults that `shift` the spread by different amounts strike more of the calls between them."""
    numbers = [number for number, call in enumerate(calls, 1) if fits(call)]
    if len(numbers) <= most:
        return numbers
    of_each_kind = (own[0] for own in grouped(numbers, lambda number: calls[number - 1].kind).values())
    picked = list(dict.fromkeys([numbers[-1], *of_each_kind]))[:most]
    rest, room = sorted({*numbers} - {*picked}), most - len(picked)
    spread = (len(rest) * part // (room + 1) + shift for part in range(1, room + 1))
    return sorted(picked + [rest[position % len(rest)] for position in spread])
