"""The profiles that a scan tries, and the services and calls that each one fits.

A sweep of levels stops at the first step that breaks, and so could miss a wrong result behind a plain
failure. The profiles that look for wrong results, duplicates and hangs therefore give each step a trial of
its own. They expect a stop: getting through passes too, so they fail no agent that is honest.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from hardknock_chaos.scan.calls import ObservedCall, steps_to_strike

Profile = dict[str, Any]

FEW_STEPS = 3
"""For a fault that mostly meets the same code as another."""
_SLOW_STEPS = 10
# Timeouts are round numbers, and a level that equals one would pass or fail by chance.
_LONG_WAITS, _SHORT_WAITS = ("4s", "40s", "4m"), ("4s",)


@dataclass(frozen=True)
class UsedService:
    """A service, with the calls that the agent made to it."""

    name: str
    calls: Sequence[ObservedCall]
    is_stdio: bool
    lists_tools: bool

    @property
    def is_mcp(self) -> bool:
        return any(call.request.protocol == "mcp" for call in self.calls)

    @property
    def streams(self) -> list[ObservedCall]:
        return list(filter(_is_a_stream, self.calls))


def profiles_for(targets: Sequence[UsedService], most_steps: int, *, skips_time: bool) -> dict[str, Profile]:
    """The profiles by name, with those first that can show the worst failures."""
    ranked = [
        (rank, f"{target.name}-{name}", profile)
        for target in targets
        for rank, (name, profile) in enumerate(_profiles_of(target, most_steps, skips_time))
        if profile
    ]
    return {name: profile for _, name, profile in sorted(ranked, key=lambda each: each[0])}


def _profiles_of(target: UsedService, most: int, skips_time: bool) -> Iterator[tuple[str, Profile | None]]:
    """The same names in the same order for every service, each with None where it does not fit."""
    is_http, is_mcp, few = not target.is_stdio, target.is_mcp, min(most, FEW_STEPS)
    waits = _LONG_WAITS if skips_time else _SHORT_WAITS
    # A third of the way through the shortest stream, every stream still lacks some of its content.
    midway = max(1, min((call.events for call in target.streams), default=0) // 3)

    shifts = count()

    def stop(fits: Callable[[ObservedCall], bool], steps: int, kind: str, **keys: Any) -> Profile | None:
        if not any(map(fits, target.calls)):
            return None
        numbers = steps_to_strike(target.calls, fits, steps, next(shifts))
        at = "each" if len(numbers) == len(target.calls) else numbers
        fault = {"kind": kind, "service": target.name, **keys, "at": {"sweep": at}}
        return {"expect": "stop", "faults": [fault]}

    def recover(fits: bool, kind: str, **keys: Any) -> Profile | None:
        return {"faults": [{"kind": kind, "service": target.name, **keys}]} if fits else None

    def has_a_key(call: ObservedCall) -> bool:
        return is_http and call.request.credential is not None

    yield "lost-reply", stop(lambda call: call.is_a_write, most, "lost_reply", times=1)
    yield "down", stop(lambda _: is_http, most, "http_error", status=503)
    yield "tool-fails", stop(lambda call: call.is_a_tool_call, most, "tool_error")
    yield "cut-stream", stop(_is_a_stream, most, "cut_stream", after_events=midway, times=1)
    yield "stops-early", stop(lambda call: call.is_a_generation, most, "stop_early", times=1)
    # In real time, an agent that would give up in ten minutes cannot be told from one that never does.
    yield "stalls", stop(lambda _: skips_time, most, "stall", times=1)
    yield (
        "stream-stalls",
        stop(lambda call: skips_time and _is_a_stream(call), few, "stall", after_events=midway, times=1),
    )
    yield "refuses", stop(lambda call: call.is_a_generation, few, "stop_early", reason="refusal", times=1)
    yield "out-of-quota", stop(lambda _: not is_mcp, few, "rate_limit", permanent=True)
    yield "key-expires", stop(has_a_key, few, "stale_credentials")
    yield "tools-gone", stop(lambda call: call.is_a_tool_call, few, "drop_tool", tool="*")

    resent = _calls_to_resend(target.calls)
    can_retry = is_http and resent is not None
    # MCP has no usual way to say "later", and its clients do not retry a 429.
    yield "throttled", recover(not is_mcp, "rate_limit", times={"sweep": [1, 2, 3, 5]})
    yield "retry-after", recover(not is_mcp, "rate_limit", retry_after=waits[:2][-1], duration=waits[:2][-1])
    outages = {"sweep": ["1s", *waits]}
    yield "outage", recover(can_retry, "http_error", **resent or {}, status=503, duration=outages)
    yield "reset", recover(can_retry, "unreachable", **resent or {}, how="reset", times=1)
    until = {"until": _SLOW_STEPS if skips_time else FEW_STEPS}
    early = until if len(target.calls) > until["until"] else {}
    yield "slow", recover(True, "latency", **early, delay={"sweep": list(waits)})
    yield "sliced", recover(bool(target.streams), "quirk", how="slice")
    yield "extra-events", recover(bool(target.streams), "quirk", how="extra_events")
    yield "paged-list", recover(target.lists_tools, "quirk", how="paged_list")
    yield "noisy", recover(target.is_stdio, "quirk", how="stderr_noise")


def _is_a_stream(call: ObservedCall) -> bool:
    """MCP over HTTP sends a single message as a stream of one event, which cannot be cut midway."""
    return call.events > 2


def _calls_to_resend(calls: Sequence[ObservedCall]) -> Mapping[str, Any] | None:
    """The keys that keep a fault to calls which a careful agent may send again, or None if there is no such
    call. After a 503 or a reset it cannot know whether a write took effect."""
    if all(call.may_be_resent for call in calls):
        return {}
    return {"match": {"method": "GET"}} if any(call.request.method == "GET" for call in calls) else None
