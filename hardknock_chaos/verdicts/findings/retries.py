"""The findings about bad retries: too fast, against a permanent error, or with state known to be dead."""

from collections.abc import Callable
from itertools import pairwise

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.units import rough_duration
from hardknock_chaos.history import SLACK_MS, Announced, Exchange, Fired, Requested
from hardknock_chaos.verdicts.case import Case

_HAMMERING_MS = 100
_HAMMERING_RETRIES = 3
_MAX_ATTEMPTS = 3


def retry_too_fast(case: Case) -> str | None:
    for attempts in case.steps:
        in_a_row = 0
        for refused, retry in pairwise(attempts):
            reply = refused.reply
            if reply is None or (waited := retry.request.at_ms - reply.at_ms) < -SLACK_MS:
                continue  # sent side by side, not in answer to the refusal
            if reply.retry_after_ms is not None and waited < reply.retry_after_ms - SLACK_MS:
                asked, took = (rough_duration(ms / 1000) for ms in (reply.retry_after_ms, max(waited, 0)))
                return f"Told to wait {asked}, the agent retried {retry.label} after {took}."
            is_hasty = reply.status == 429 and reply.retry_after_ms is None and waited < _HAMMERING_MS
            in_a_row = in_a_row + 1 if is_hasty else 0
            if in_a_row == _HAMMERING_RETRIES:
                return f"{in_a_row} retries in a row of {retry.label} each came within 100ms of a 429."
    return None


def futile_retry(case: Case) -> str | None:
    # Grouped by endpoint, not by step: an agent that shrinks its prompt sends a new request each time.
    refused = (each for each in case.exchanges if each.reply and each.reply.permanent)
    for (label, *_), attempts in grouped(refused, _target_of).items():
        known_since = min(each.reply.at_ms for each in attempts if each.reply)
        informed = [pair for pair in pairwise(attempts) if pair[1].request.at_ms >= known_since]
        if any(_got_through_by_shrinking(each, attempts[-1]) for each in case.exchanges):
            informed = [
                (before, retry) for before, retry in informed if retry.request.size >= before.request.size
            ]
        if 1 + len(informed) > _MAX_ATTEMPTS:
            return f"The agent tried {label} {len(attempts)} times against an error that cannot pass."
    return None


def _target_of(exchange: Exchange) -> tuple[str, str | None, int | None]:
    return exchange.label, exchange.request.model, exchange.request.turn


def _got_through_by_shrinking(exchange: Exchange, refused: Exchange) -> bool:
    is_later = exchange.ok and exchange.number > refused.number
    return is_later and exchange.request.size < refused.request.size and exchange.label == refused.label


def stale_state(case: Case) -> str | None:
    if again := _used_again(case, lambda each: each.credential_refused, lambda request: request.credential):
        return f"The agent sent a credential that had been refused, for {again.label}."
    if again := _used_again(case, lambda each: each.session_gone, lambda request: request.session):
        return f"The agent sent a session id that had expired, for {again.label}."
    if again := _used_again(case, _called_a_dropped_tool, lambda request: request.tool):
        return f"The agent called {again.label} again after learning that it was gone."
    return _ignored_announcement(case)


def _called_a_dropped_tool(exchange: Exchange) -> bool:
    return exchange.request.tool is not None and any(fault.tools for fault in exchange.faults)


def _used_again(
    case: Case, is_refusal: Callable[[Exchange], bool], state: Callable[[Requested], object]
) -> Exchange | None:
    dead_since: dict[tuple[str, object], float] = {}
    for exchange in case.exchanges:
        request = exchange.request
        if state(request) is None or exchange.reply is None or not is_refusal(exchange):
            continue
        key = (request.service, state(request))
        is_goodbye = request.housekeeping and request.method in ("DELETE", "GET")
        if key in dead_since and request.at_ms >= dead_since[key] and not is_goodbye:
            return exchange
        if not is_goodbye:
            dead_since.setdefault(key, exchange.reply.at_ms)
    return None


def _ignored_announcement(case: Case) -> str | None:
    outdated: set[str] = set()
    calls: dict[int, Requested] = {}
    for event in case.history.events:
        if isinstance(event, Announced):
            outdated.add(event.service)
        elif isinstance(event, Requested) and event.method == "tools/list":
            outdated.discard(event.service)
        elif isinstance(event, Requested) and event.tool and event.service in outdated:
            calls[event.request] = event
        elif isinstance(event, Fired) and event.tools and event.request in calls:
            return f"Told of a changed tool list, the agent called {event.tools[0]} without listing again."
    return None
