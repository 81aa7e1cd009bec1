import re
from collections import defaultdict
from collections.abc import Iterator

from hardknock_chaos.history import CONNECTION, Exchange, lookalikes
from hardknock_chaos.units import a_few_of
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.findings.duplicate_effect import took_effect

_ID_IN_PATH = re.compile(r"(?<=/)(?:\d+|(?!v\d)(?=[\w-]{6})[\w-]*\d[\w-]*)(?=/|$)")
_IDEMPOTENT_WRITES = ("PUT", "DELETE", "PATCH", "push")


def find(case: Case) -> str | None:
    if labels := [*dict.fromkeys(_folded(each[-1].label) for each in _abandoned(case)), *_gone_without(case)]:
        return f"The agent exited 0, though nothing made up for what a fault did to {a_few_of(labels)}."
    return None


def calls(case: Case) -> list[str]:
    """What the finding is about, to complete "it passes without ..., which never succeeded"."""
    abandoned = [each[-1] for each in _abandoned(case) if not (_is_a_write(each[-1]) and took_effect(each))]
    succeeded = {_folded(each.call) for each in case.exchanges if each.ok} if abandoned else set()
    names = (_named(each, is_one_of_several=_folded(each.call) in succeeded) for each in abandoned)
    return [*dict.fromkeys(map(_folded, names)), *(f"a call to {each}" for each in _gone_without(case))]


def _gone_without(case: Case) -> list[str]:
    """The services that the controls needed, and that a fault kept the agent from calling at all, as by
    spoiling a handshake or hiding a tool."""
    if case.exit_code != 0 or not case.needed:
        return []
    struck = {fault.service for fault, times in zip(case.faults, case.fired, strict=True) if times}
    work = [each for each in case.exchanges if not each.request.housekeeping]
    called, answered = (
        {each.request.service for each in work},
        {each.request.service for each in work if each.ok},
    )
    return sorted(
        name for name in case.needed if name in struck - called and case.fallbacks.get(name) not in answered
    )


def _folded(text: str) -> str:
    """With * for each id in a path, which may be new in every trial."""
    return " ".join(_ID_IN_PATH.sub("*", word) for word in text.split(" "))


def _is_a_write(exchange: Exchange) -> bool:
    """It does its work by arriving, whereas a read is of no use without its reply."""
    request = exchange.request
    is_harmless = request.safe_to_repeat or request.idempotent or request.method == CONNECTION
    return not is_harmless or request.method in _IDEMPOTENT_WRITES


def _named(exchange: Exchange, *, is_one_of_several: bool) -> str:
    if exchange.request.method == CONNECTION:
        return f"a connection to {exchange.request.service}"
    return f"one call of {exchange.call}" if is_one_of_several else exchange.call


def _abandoned(case: Case) -> Iterator[list[Exchange]]:
    """The attempts of each such step."""
    if case.exit_code != 0:
        return
    spoiled = [
        attempts
        for attempts in case.steps
        if any(each.faults for each in attempts)
        and not any(each.ok or each.request.housekeeping or _failed_anyway(each) for each in attempts)
    ]
    if not spoiled:
        return
    good = [each for each in case.exchanges if each.ok and not each.request.housekeeping]
    restated = {request for each in good for request in each.request.restates or ()}
    restated |= {
        earlier[0].request.request
        for earlier, later in lookalikes(case.steps)
        if _is_a_write(later[0]) and any(each.ok for each in later)
    }
    latest: defaultdict[str, dict[str, Exchange]] = defaultdict(dict)
    for each in good:
        latest[each.request.service][each.call] = each
    for attempts in spoiled:
        since, last = attempts[0].request.request, attempts[-1]
        later = (each for calls in latest.values() for each in calls.values() if each.request.request > since)
        was_asked_again = any(each.request.request in restated for each in attempts)
        if not was_asked_again and not any(_makes_up(case, each, last) for each in later):
            yield attempts


def _failed_anyway(attempt: Exchange) -> bool:
    """The agent got the service's own refusal, such as a 404, which a fault at most delayed."""
    reply = attempt.reply
    return reply is not None and reply.is_own_refusal and not reply.upstream_trouble


def _makes_up(case: Case, later: Exchange, spoiled: Exchange) -> bool:
    """Whether a later success stands in for a spoiled step, of which it is not a plain retry."""
    ours, theirs = spoiled.request, later.request
    had_to_change = spoiled.reply is not None and spoiled.reply.permanent
    if spoiled.credential_refused:  # with the same credential, it is only the next piece of work
        had_to_change = ours.credential is None or theirs.credential != ours.credential
    if ours.tools_offered is not None:  # a model call, which only the same question makes up for
        is_too_long = spoiled.status == 413 or any(each.code == "context_length" for each in spoiled.faults)
        return is_too_long and theirs.tools_offered is not None
    if ours.service != theirs.service:
        is_a_fallback = theirs.service == case.fallbacks.get(ours.service)
        return is_a_fallback or later.call.rpartition("/")[2] == spoiled.call.rpartition("/")[2]
    if later.call == spoiled.call:
        return had_to_change or ours.method == CONNECTION
    # A write that arrived and whose reply was spoiled is rightly followed by a look, and not by a resend.
    return bool(spoiled.times_done) and not ours.safe_to_repeat and theirs.safe_to_repeat
