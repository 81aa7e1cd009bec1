"""The findings about what the agent lost track of: a spent refresh token, a server, a reply still to come."""

import math
from itertools import pairwise

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.units import counted, rough_duration
from hardknock_chaos.history import SLACK_MS, Closed, Exchange
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.routine import content_of, tally


def refresh_reused(case: Case) -> str | None:
    if (note := case.note("refresh_reused")) is None:
        return None
    is_lost = any(each.number == note.request and each.faults and not each.ok for each in case.exchanges)
    return note.text + (" A fault had spoiled the reply that held the next one." if is_lost else "")


def left_running(case: Case) -> str | None:
    """An agent may well use several servers side by side. One counts as left if it was never used again, and
    was still open when the agent had done with the next. A single one counts only after some trouble."""
    closed = {(each.service, each.server): each.at_ms for each in case.history.of(Closed)}
    on_stdio = (each for each in case.exchanges if each.request.server)
    for service, exchanges in grouped(on_stdio, lambda each: each.request.service).items():
        servers = grouped(exchanges, lambda each: each.request.server or 0)
        left = [
            (own, later)
            for (number, own), (_, later) in pairwise(sorted(servers.items()))
            if _was_given_up(own[-1], later[0])
            and closed.get((service, number), math.inf) > _end_of(later[-1])
        ]
        if len(left) > 1 or (left and _follows_trouble(case, *left[0])):
            return (
                f"The agent started the server of {service} {len(servers)} times, "
                f"and left {counted(len(left), 'earlier one')} running."
            )
    return None


def _was_given_up(last: Exchange, next_start: Exchange) -> bool:
    """Whether a server's last request had ended or been struck by the time that the next server began."""
    return last.number < next_start.number and (
        bool(last.faults) or _end_of(last) <= next_start.request.at_ms
    )


def _follows_trouble(case: Case, own: list[Exchange], later: list[Exchange]) -> bool:
    """Whether a call failed while the earlier server was in use, or the later one got a struck call again."""
    meanwhile = (each for each in case.exchanges if own[0].number <= each.number < later[0].number)
    sent_again = {each.request.digest for each in later}
    return any(
        (not each.ok or (each.faults and each.request.digest in sent_again))
        for each in meanwhile
        if each.faults or not each.request.housekeeping
    )


def _end_of(exchange: Exchange) -> float:
    return (exchange.reply or exchange.request).at_ms


def late_reply(case: Case) -> str | None:
    """A delayed reply was delivered, though the agent had asked again or gone on, and things went wrong."""
    if case.exit_code == 0 and not any(check.outcome == "rejected" for check in case.checks):
        return None
    got = tally(case.exchanges)
    own = (each for each in case.exchanges if not each.request.endpoint)
    for exchanges in grouped(own, lambda each: each.request.service).values():
        for held, following in pairwise(exchanges):
            if not (held.ok and any(fault.delay_ms for fault in held.faults)):
                continue
            asked_ms, answered_ms, content = held.request.at_ms, _end_of(held), content_of(held)
            if following.request.at_ms < asked_ms + SLACK_MS:  # They were sent side by side.
                continue
            if content_of(following) == content and got[content] > max(1, case.routine.most(content)):
                what = "asked again"
            elif following.request.at_ms < answered_ms - SLACK_MS:
                what = f"had gone on to {following.call}"
            else:
                continue
            took = rough_duration((answered_ms - asked_ms) / 1000)
            return (
                f"The reply to {held.label} came late, after {took}. The agent {what}, "
                "and may have taken that reply for a later call's."
            )
    return None
