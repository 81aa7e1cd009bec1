"""The numbers of a recipe, from what the trials measured."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hardknock_chaos.analysis.remedies import deciding_fault
from hardknock_chaos.common.units import parse_duration
from hardknock_chaos.recipes.catalogue import BackOff, Template
from hardknock_chaos.results import StruckCall, Trial

_PLACEHOLDER = re.compile(r"\{\{(\w+)\}\}")
_MARGIN = 1.25
_OVER_A_USUAL_REPLY = 3
_TIMEOUTS_IN_A_TRIAL = 3  # that a budget's `duration` must leave room for, since clients retry one
_FEWEST_RETRIES = 4
_SHORTEST_OUTAGE = 3
_SHORTEST_RETRY_AFTER = 60
# A recording or a script answers at once, which says nothing of how long the real service may take.
_SHORTEST_TIMEOUT, _SHORTEST_FOR_A_MODEL = 30, 120


@dataclass(frozen=True)
class Demand:
    """What a client must bear. Times are in seconds."""

    failures: int
    """In a row, at one call."""
    outage: float
    retry_after: float
    reply: float
    """The slowest reply that is worth waiting for."""


NOTHING = Demand(0, 0, 0, 0)


def demand_of(failed: Sequence[Trial], others: Iterable[Trial]) -> Demand:
    """What the `failed` trials ask for. `others` are the same agent's trials, whose slow replies a timeout
    must not cut off."""
    faults = [deciding_fault(each) for each in failed]
    services = {each.struck.service for each in failed if each.struck}
    replies = [
        took / 1000 * (1 if trial.faults else _OVER_A_USUAL_REPLY / _MARGIN)
        for trial in others
        for service, took in trial.slowest_reply_ms.items()
        if trial.succeeded and service in services
    ]
    return Demand(
        failures=max(map(_failures, faults)),
        # A client that obeys a Retry-After waits out the outage by that, and not by its own back-off.
        outage=max(0 if each.get("retry_after") else _seconds(each, "duration") for each in faults),
        retry_after=max(_seconds(each, "retry_after") for each in faults),
        reply=max([*replies, *(_seconds(each, "delay") + _seconds(each, "jitter") for each in faults)]),
    )


def with_room(demand: Demand, call: StruckCall, strategies: Sequence[dict[str, Any]]) -> Demand:
    """The demand with a margin, and no less than the floors, or the `strategies` of supported reflexes."""
    failures = [_FEWEST_RETRIES, math.ceil(demand.failures * _MARGIN)]
    outages = [_SHORTEST_OUTAGE, demand.outage * _MARGIN]
    replies = [_SHORTEST_FOR_A_MODEL if call.to_model else _SHORTEST_TIMEOUT, demand.reply * _MARGIN]
    for each in strategies:
        replies.append(each.get("deadline_ms", each.get("stall_ms", 0)) / 1000)
        if "base_ms" in each:
            bounds = (min(each["max_ms"], each["base_ms"] * 2**retry) for retry in range(each["max_retries"]))
            failures.append(each["max_retries"])
            outages.append(sum(bounds) / 2 / 1000)
    retry_after = max(_SHORTEST_RETRY_AFTER, demand.retry_after * _MARGIN)
    return Demand(max(failures), max(outages), retry_after, max(replies))


def filled(template: Template, wanted: Demand, needed: Demand, budget: Mapping[str, float]) -> str | None:
    """The template's change, with the numbers that are `wanted`, or as near as the task's budget allows.

    None if it does not allow those that are `needed`."""
    duration = budget.get("duration", math.inf)
    # For each placeholder: the least that will do, what is wanted, and the most that is allowed.
    ranges: dict[str, tuple[float, float, float]] = {
        "timeout_s": (
            max(1, needed.reply),
            10 * math.ceil(round(wanted.reply) / 10),
            duration / _TIMEOUTS_IN_A_TRIAL,
        ),
        "retry_after_s": (needed.retry_after, math.ceil(wanted.retry_after), duration),
    }
    if waits := template.back_off:
        least, best = (max(it.failures, retries_to_outlast(it.outage, waits)) for it in (needed, wanted))
        longest = waits.model_copy(update={"least": 1})
        in_time = retries_to_outlast(duration, longest) - 1 if "duration" in budget else best
        ranges["retries"] = (
            least,
            best,
            min(in_time, budget.get("attempts", math.inf) - 1 - template.attempts_beneath),
        )
    numbers = {name: int(min(best, most)) for name, (_, best, most) in ranges.items()}
    numbers = {name: each for name, each in numbers.items() if each >= ranges[name][0]}
    numbers |= {f"{name[:-2]}_ms": each * 1000 for name, each in numbers.items() if name.endswith("_s")}
    numbers |= {"attempts": numbers["retries"] + 1} if "retries" in numbers else {}
    if not numbers.keys() >= set(_PLACEHOLDER.findall(template.change)):
        return None
    return _PLACEHOLDER.sub(lambda found: str(numbers[found[1]]), template.change).strip("\n")


def retries_to_outlast(seconds: float, back_off: BackOff) -> int:
    """The fewest whose waits add up to more than that, however the jitter falls."""
    retries, waited, wait = 0, 0.0, back_off.first
    while seconds and waited <= seconds:
        wait = min(wait, back_off.cap)
        retries, waited, wait = retries + 1, waited + wait * back_off.least, wait * back_off.factor
    return retries


def _failures(fault: dict[str, Any]) -> int:
    if wait := _seconds(fault, "retry_after"):
        return int(fault.get("times") or math.ceil(_seconds(fault, "duration") / wait))
    return int(fault.get("times") or 0)


def _seconds(fault: dict[str, Any], key: str) -> float:
    return parse_duration(fault[key]) if fault.get(key) else 0
