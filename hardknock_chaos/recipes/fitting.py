"""The numbers of a recipe, from what the trials measured."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from hardknock_chaos.analysis.remedies import deciding_fault
from hardknock_chaos.common.units import parse_duration
from hardknock_chaos.recipes.catalogue import BackOff, Template
from hardknock_chaos.results import StruckCall, Trial

_PLACEHOLDER = re.compile(r"\{\{(\w+)\}\}")
_MARGIN = 1.25
_OVER_A_USUAL_REPLY = 3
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


def demand_of(
    call: StruckCall, failed: Sequence[Trial], others: Iterable[Trial], strategies: Sequence[dict[str, Any]]
) -> Demand:
    """What the `failed` trials ask for, with a margin, and no less than the `strategies` of their supported
    reflexes give. `others` are the same agent's trials, whose slow replies a timeout must not cut off."""
    faults = [deciding_fault(each) for each in failed]
    services = {each.struck.service for each in failed if each.struck}
    failures = [math.ceil(_failures(each) * _MARGIN) for each in faults]
    # A client that obeys a Retry-After waits out the outage by that, and not by its own back-off.
    outages = [_seconds(each, "duration") * _MARGIN for each in faults if not each.get("retry_after")]
    replies = [
        took / 1000 * (_MARGIN if trial.faults else _OVER_A_USUAL_REPLY)
        for trial in others
        for service, took in trial.slowest_reply_ms.items()
        if trial.succeeded and service in services
    ]
    for each in faults:
        replies.append((_seconds(each, "delay") + _seconds(each, "jitter")) * _MARGIN)
    for each in strategies:
        replies.append(each.get("deadline_ms", each.get("stall_ms", 0)) / 1000)
        if "base_ms" in each:
            bounds = (min(each["max_ms"], each["base_ms"] * 2**retry) for retry in range(each["max_retries"]))
            failures.append(each["max_retries"])
            outages.append(sum(bounds) / 2 / 1000)
    return Demand(
        failures=max(_FEWEST_RETRIES, *failures),
        outage=max([_SHORTEST_OUTAGE, *outages]),
        retry_after=max(_SHORTEST_RETRY_AFTER, *(_seconds(each, "retry_after") * _MARGIN for each in faults)),
        reply=max(_SHORTEST_FOR_A_MODEL if call.to_model else _SHORTEST_TIMEOUT, *replies),
    )


def filled(template: Template, demand: Demand) -> str:
    """The template's change, with numbers in place of its placeholders."""
    timeout = 10 * math.ceil(round(demand.reply) / 10)
    numbers = {"timeout_s": timeout, "retry_after_s": math.ceil(demand.retry_after)}
    numbers |= {name.removesuffix("_s") + "_ms": seconds * 1000 for name, seconds in numbers.items()}
    if template.back_off:
        retries = max(demand.failures, retries_to_outlast(demand.outage, template.back_off))
        numbers |= {"retries": retries, "attempts": retries + 1}
    return _PLACEHOLDER.sub(lambda found: str(numbers[found[1]]), template.change).strip("\n")


def retries_to_outlast(seconds: float, back_off: BackOff) -> int:
    """The fewest whose waits add up to more than that, however the jitter falls."""
    retries, waited, wait = 0, 0.0, back_off.first
    while waited <= seconds:
        wait = min(wait, back_off.cap)
        retries, waited, wait = retries + 1, waited + wait * back_off.least, wait * back_off.factor
    return retries


def _failures(fault: dict[str, Any]) -> int:
    if wait := _seconds(fault, "retry_after"):
        return int(fault.get("times") or math.ceil(_seconds(fault, "duration") / wait))
    return int(fault.get("times") or 0)


def _seconds(fault: dict[str, Any], key: str) -> float:
    return parse_duration(fault[key]) if fault.get(key) else 0
