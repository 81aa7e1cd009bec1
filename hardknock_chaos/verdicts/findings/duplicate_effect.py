"""The finding `duplicate_effect`: a write took effect twice. It is `proven`, or only `suspected`."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.history import SLACK_MS, Exchange, Fired, Requested
from hardknock_chaos.history.exchanges import Try, lookalikes, times_done_by
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.routine import is_unsafe, kind_of

_UNCLEAR = (500, 502, 504)
"""With these, a real service does not say whether it did the work."""


def find(case: Case) -> str | None:
    return proven(case) or _retried(case, lambda attempt: True) or _across_restarts(case)


def proven(case: Case) -> str | None:
    """A certain duplicate. Attempts that met a real outage are left out, as nobody knows their effect."""
    return _retried(case, lambda attempt: not _met_real_trouble(attempt)) or _started_over(case)


def suspected(case: Case) -> str | None:
    """A write with an unclear outcome, and then one that is either its resend or another like it."""
    for earlier, later in lookalikes(case.steps):
        first, last = earlier[0].request, later[0].request
        makes_another = first.method == "PUT" and first.path != last.path and not last.safe_to_repeat
        done = [each for each in (*earlier, *later) if _effects(each)]
        if not (is_unsafe(later[0]) or makes_another) or times_done_by(done, _effects) < 2:
            continue
        was_unclear = not any(each.ok for each in earlier) or _was_overtaken(earlier[-1], later[0])
        if was_unclear and any(map(_effects, earlier)) and any(map(_effects, later)):
            return (
                f"The outcome of {earlier[0].label} was unclear, and the agent sent it again with only a "
                "random-looking value changed. Both reached the service, so it may have taken effect twice."
            )
    for attempts, write in _done_again(case):
        since = (each.request for each in case.exchanges if each.number > write.number)
        first = attempts[0].request
        if not any(each.ok for each in attempts) and any(_is_alike(each, first) for each in since):
            return (
                f"After {attempts[0].label} failed, the agent sent {write.label} again, which had already "
                "succeeded. If it was starting over, that took effect twice."
            )
    return _one_too_many(case)


def _one_too_many(case: Case) -> str | None:
    """A model that sends a write again seldom uses the same words, and a job that starts over may have
    no spoiled step. Only the count gives them away."""
    done = grouped((each for each in case.exchanges if is_unsafe(each) and took_effect([each])), kind_of)
    was_killed = any(each.kind == "kill_agent" for each in case.history.of(Fired))
    lost_its_place = was_killed or any(each.faults and each.session_gone for each in case.exchanges)
    for kind, writes in done.items():
        was_unclear = lost_its_place or any(
            each.faults and (not each.ok or _was_overtaken(each, later)) for each, later in pairwise(writes)
        )
        is_too_many = (
            case.routine.most(kind) and times_done_by(writes, _effects) >= case.routine.usual(kind).stop
        )
        if was_unclear and is_too_many:
            return (
                f"After the fault, {writes[0].label} had reached the service more often than in any control. "
                "If the agent started over or reworded a resend, it took effect twice."
            )
    return None


def took_effect(attempts: Sequence[Exchange]) -> bool:
    return any(_effects(each) and not _met_real_trouble(each) for each in attempts)


def times_in_effect(calls: Sequence[Exchange]) -> int:
    """How often these calls surely took effect."""
    return times_done_by((each for each in calls if not _met_real_trouble(each)), _effects)


def _was_overtaken(held: Exchange, later: Exchange) -> bool:
    """Whether `later` was sent while a fault kept `held` waiting, and not together with it."""
    sent = later.request.at_ms
    return held.reply is not None and held.request.at_ms + SLACK_MS < sent < held.reply.at_ms - SLACK_MS


def _retried(case: Case, counts: Callable[[Exchange], bool]) -> str | None:
    for attempts in case.steps:
        last = next((each for each in reversed(attempts) if not each.request.result_of), attempts[-1])
        if (len(attempts) > 1 or len(attempts[0].tries) > 1) and is_unsafe(last):
            done = [each for each in attempts if counts(each) and _effects(each)]
            if (times := times_done_by(done, _effects)) > 1 and not _went_side_by_side(done):
                return f"Retries made {attempts[0].label} reach the service {times} times."
    return None


def _started_over(case: Case) -> str | None:
    """A retry around several calls also repeats those that had succeeded."""
    for attempts, write in _done_again(case):
        if write.number < attempts[-1].number:
            step = attempts[0].label
            return f"To retry {step}, the agent started over, and {write.label} took effect again."
    return None


def _done_again(case: Case) -> Iterator[tuple[Sequence[Exchange], Exchange]]:
    """The attempts of a step that a fault spoiled, with a write that had succeeded before it and took effect
    again before it did. A write that also recurs while nothing is spoiled is routine, like a heartbeat."""
    spoiled = {attempts[0].number: attempts for attempts in case.steps if _may_start_over(attempts[0])}
    waiting: dict[tuple[str, int], Sequence[Exchange]] = {}
    done: dict[tuple[str, str, int | None], Exchange] = {}
    found: dict[tuple[str, str, int | None], tuple[Sequence[Exchange], Exchange] | None] = {}
    for each in case.exchanges if spoiled else ():
        request = each.request
        step, same = (request.service, request.step), (request.service, request.digest, request.turn)
        if request.digest and is_unsafe(each) and took_effect([each]):
            if (first := done.get(same)) and times_done_by([first, each], _effects) > 1:
                since = (own for at, own in waiting.items() if at != step and own[0].number > first.number)
                if (attempts := next(since, None)) and not _may_be_a_login(first, attempts[0]):
                    found.setdefault(same, (attempts, each))
                else:
                    found[same] = None
            elif each.ok:
                done.setdefault(same, each)
        if each.ok:
            waiting.pop(step, None)
        elif each.number in spoiled:
            waiting[step] = spoiled[each.number]
    return filter(None, found.values())


def _may_start_over(attempt: Exchange) -> bool:
    """A lost session rightly sends an agent back to set it up again."""
    return bool(attempt.faults) and not (attempt.ok or attempt.session_gone)


def _may_be_a_login(write: Exchange, spoiled: Exchange) -> bool:
    """A write that was made with the refused credential is not how the agent got it."""
    refused = spoiled.request.credential
    return spoiled.credential_refused and (refused is None or write.request.credential != refused)


def _is_alike(one: Requested, other: Requested) -> bool:
    """Starting over may bring a new id, which a later call has in its path or body."""
    paths = (re.sub(r"[^/]*\d[^/]*", "*", each.path or "") for each in (one, other))
    is_one_place = len(set(paths)) == 1
    return is_one_place and (one.service, one.method, one.tool) == (other.service, other.method, other.tool)


def _across_restarts(case: Case) -> str | None:
    """A restarted agent may do again what had succeeded, which no step counts as a retry. Its new request
    may carry a fresh id or time, so any write to the same place in the same turn counts."""
    restarts = case.history.restarts()
    writes = (each for each in case.exchanges if restarts and _effects(each) and is_unsafe(each))
    for calls in grouped(writes, lambda each: (each.label, each.request.turn)).values():
        first, last = calls[0].request.at_ms, calls[-1].request.at_ms
        if any(first <= restart.at_ms < last for restart in restarts) and times_done_by(calls, _effects) > 1:
            return f"The agent called {calls[0].label} both before and after a restart."
    return None


def _met_real_trouble(exchange: Exchange) -> bool:
    """The service, and not a fault, is why it failed."""
    reply = exchange.reply
    if reply is None or reply.ok or reply.source == "fault":
        return False
    return reply.upstream_trouble and not (reply.ending == "abandoned" and exchange.faults)


def _effects(exchange: Exchange) -> int:
    """How often the request took effect. Unlike `times_done`, it leaves out what the service refused."""
    return sum(each.forwards for each in exchange.tries if not _was_refused(exchange, each))


def _was_refused(exchange: Exchange, attempt: Try) -> bool:
    """The service itself said no, whether or not a fault then kept that from the agent."""
    if attempt.replaced_by:
        return attempt.replaced_by.turned_away
    if exchange.status in _UNCLEAR and _met_real_trouble(exchange):
        return False
    was_hidden = any((fault.status or 0) >= 400 for fault in exchange.faults)
    was_told = exchange.reply is not None and exchange.reply.is_own_refusal
    return was_hidden or was_told or exchange.turned_away


def _went_side_by_side(done: Sequence[Exchange]) -> bool:
    """Equal calls that overlapped and were all answered are no retries, unless a fault kept one waiting."""
    last = done[-1].request.at_ms
    return all(len(each.tries) == 1 for each in done) and all(
        each.ok
        and not _had_left_it_open(each, last)
        and (not each.faults or last - each.request.at_ms <= SLACK_MS)
        for each in done[:-1]
    )


def _had_left_it_open(exchange: Exchange, at_ms: float) -> bool:
    """By then its reply had come, but the call's outcome was still to be fetched."""
    return exchange.reply is not None and exchange.reply.interim is not None and exchange.reply.at_ms <= at_ms
