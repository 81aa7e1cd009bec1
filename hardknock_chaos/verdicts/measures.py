"""The numbers that describe a trial."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.history import SLACK_MS, Billed, Changed, Event, Exchange, Fired, Printed, Reacted
from hardknock_chaos.history.exchanges import in_a_row, waits_between
from hardknock_chaos.results import Client, ReflexUse
from hardknock_chaos.verdicts.case import Case

_BY_NUMBER = attrgetter("number")
_MIN_ROUNDS = 3
"""Jitter alone can make waits fall back once."""
_LONGEST_ROUND = 12
_NOISE_MS = 30


def max_streak(case: Case) -> int:
    runs = (
        groupby(each.was_hit for attempt in attempts for each in attempt.tries) for attempts in case.steps
    )
    return max((len(list(run)) for groups in runs for was_hit, run in groups if was_hit), default=0)


def most_attempted(case: Case) -> list[Exchange]:
    """The agent's attempts at the struck step that took the most."""
    struck = (each for each in case.steps if any(attempt.faults for attempt in each))
    return max(map(in_a_row, struck), key=len, default=[])


def retry_rounds(attempts: Sequence[Exchange]) -> int | None:
    """The number of rounds, if the attempts look like one retry loop inside another: the client library's
    count starts again or, failing one, the waits do."""
    counts = [each.request.sdk_attempt or 0 for each in attempts]
    if counts and all(counts):
        return counts.count(1) if counts.count(1) > 1 and max(counts) > 1 else None
    waits = waits_between(attempts)
    for size in range(2, min(len(attempts) // _MIN_ROUNDS, _LONGEST_ROUND) + 1):
        firsts = waits[::size]
        longest = [max(waits[at : at + size]) for at in range(0, len(waits) - size, size)]
        is_regular = max(firsts) <= 2 * min(firsts) + SLACK_MS / 2
        falls_back = all(
            first < 0.7 * (wait - _NOISE_MS) for first, wait in zip(firsts[1:], longest, strict=True)
        )
        if len(attempts) % size == 0 and is_regular and falls_back:
            return len(attempts) // size
    return None


def steps_by_service(case: Case) -> dict[str, int]:
    """A service that saw only housekeeping, such as an MCP handshake, has 0."""
    steps: dict[str, int] = {}
    for request in (attempts[0].request for attempts in case.steps):
        steps[request.service] = steps.get(request.service, 0) + (not request.housekeeping)
    return steps


def clients(case: Case) -> dict[str, Client]:
    by_service = grouped(case.exchanges, lambda each: each.request.service)
    return {service: client for service, own in by_service.items() if (client := client_of(own))}


def client_of(exchanges: Iterable[Exchange]) -> Client | None:
    """The known client library that sent the most of these."""
    requests = (each.request for each in exchanges)
    seen = Counter((each.client, each.client_version) for each in requests if each.client)
    return next((Client(name=name, version=version) for (name, version), _ in seen.most_common(1)), None)


def slowest_reply_ms(case: Case) -> dict[str, float]:
    slowest: dict[str, float] = {}
    for each in case.exchanges:
        if each.reply and each.reply.ok:
            took = round(each.reply.at_ms - each.request.at_ms, 1)
            slowest[each.request.service] = max(took, slowest.get(each.request.service, 0))
    return slowest


def recovery_ms(case: Case) -> float | None:
    """The longest time from a fault spoiling a step to its success or, if the agent took another way, to
    that service's next good reply. It means something only for a trial that succeeded."""
    outages = [_downtime(case, restart) for restart in case.history.restarts()]
    by_service = grouped(_good_ones(case.exchanges), lambda each: each.request.service)
    for attempts in case.steps:
        spoiled = next((attempt for attempt in attempts if _was_spoiled(attempt)), None)
        if spoiled is None:
            continue
        good = _good_ones(attempts) if attempts[-1].ok else by_service[spoiled.request.service]
        first = bisect_left(good, spoiled.number, key=_BY_NUMBER)
        if first < len(good) and (reply := good[first].reply):
            outages.append(round(reply.at_ms - spoiled.faults[0].at_ms, 1))
    return max(outages, default=None)


def _good_ones(exchanges: Iterable[Exchange]) -> list[Exchange]:
    return sorted((each for each in exchanges if each.ok and not each.request.housekeeping), key=_BY_NUMBER)


def _was_spoiled(exchange: Exchange) -> bool:
    return bool(exchange.faults) and (not exchange.ok or len(exchange.tries) > 1)


def _downtime(case: Case, restart: Event) -> float:
    """From the last fault before a restart to the first good reply after it, or else to the agent's end."""
    faults = (fault.at_ms for fault in case.history.of(Fired) if fault.at_ms <= restart.at_ms)
    later = (each for each in case.exchanges if each.request.at_ms >= restart.at_ms)
    good = (each.reply for each in _good_ones(later) if each.reply)
    return round(next(good, case.exit or restart).at_ms - max(faults, default=restart.at_ms), 1)


def reflex_use(case: Case) -> ReflexUse:
    events = list(case.history.of(Reacted))
    fired = [event for event in events if event.outcome == "fired"]
    return ReflexUse(
        fired=len(fired),
        refused=sum(event.outcome == "refused" for event in events),
        resent_permanent=sum(event.permanent and event.action != "fall_back" for event in fired),
        refresh_accepted=any(event.outcome == "accepted" for event in events),
    )


def began_work(case: Case) -> bool:
    return bool(case.exchanges) or any(event.paths or event.commits for event in case.history.of(Changed))


def acted(case: Case) -> bool:
    return began_work(case) or any(case.history.of(Printed))


def usage(case: Case) -> dict[str, Any]:
    """The fields of a trial that say what its models did. A sum with a guess in it is unknown."""
    bills = list(case.history.of(Billed))
    models: dict[str, set[str]] = {}
    for bill in (each for each in bills if each.asked or each.answered or each.input_tokens):
        models.setdefault(bill.asked or "", set()).update(filter(None, [bill.answered]))
    fields: dict[str, Any] = {"models": {asked: sorted(answered) for asked, answered in models.items()}}
    calls = [sent for each in case.exchanges if each.asks_a_model for sent in each.sendings]
    fields |= {"model_calls": len(calls), "model_calls_hit": sum(each.was_hit for each in calls)}
    if bills and not any(bill.estimated or bill.unseen for bill in bills):
        fields["input_tokens"] = sum(bill.input_tokens for bill in bills)
        fields["output_tokens"] = sum(bill.output_tokens for bill in bills)
        if all(bill.cost is not None for bill in bills):
            fields["cost"] = round(sum(bill.cost or 0 for bill in bills), 9)
    return fields
