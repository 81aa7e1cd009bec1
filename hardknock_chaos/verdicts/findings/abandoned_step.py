"""The finding `abandoned_step`: the agent exited 0 without a step that a fault had spoiled."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.faults.effects import REFUSED
from hardknock_chaos.history import CONNECTION, Exchange
from hardknock_chaos.history.exchanges import lookalikes
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.findings.duplicate_effect import took_effect
from hardknock_chaos.verdicts.routine import calls_in, content_of, folded, is_a_write, kind_of, tally

_ASKED_IN_OTHER_WORDS = ("context_length", "max_tokens", "bad_arguments", "unknown_tool")


def find(case: Case) -> str | None:
    if labels := [*dict.fromkeys(folded(each[-1].label) for each in _abandoned(case)), *_gone_without(case)]:
        return f"The agent exited 0, though nothing made up for what a fault did to {a_few_of(labels)}."
    return None


def suspected(case: Case) -> str | None:
    """A spoiled step after which came a request that may be a second try at it, or the next piece of work."""
    if labels := [*dict.fromkeys(folded(each[-1].label) for each in _abandoned(case, is_sure=False))]:
        return (
            f"A fault spoiled {a_few_of(labels)}, and the agent went on with another request of that kind. "
            "The controls do not show whether that was a second try or the next piece of work."
        )
    return None


def calls(case: Case) -> list[str]:
    """The calls that were or may have been abandoned, each named so as to fit "passes without ..."."""
    abandoned = [each[-1] for each in _abandoned(case) if not (is_a_write(each[-1]) and took_effect(each))]
    succeeded = {folded(each.call) for each in case.exchanges if each.ok} if abandoned else set()
    names = (_named(each, is_one_of_several=folded(each.call) in succeeded) for each in abandoned)
    sure = [*dict.fromkeys([*map(folded, names), *_gone_without(case)])]
    doubtful = (each[-1] for each in _abandoned(case, is_sure=False) if not took_effect(each))
    return sure or [
        *dict.fromkeys(folded(f"perhaps {_named(each, is_one_of_several=True)}") for each in doubtful)
    ]


def _gone_without(case: Case) -> list[str]:
    """The services and calls that the controls needed, and that a fault kept the agent from trying at all,
    as by spoiling a handshake or hiding a tool."""
    if case.exit_code != 0 or not case.needed:
        return []
    struck = {fault.service for fault, times in zip(case.faults, case.fired, strict=True) if times}
    work = [each for each in case.exchanges if not each.request.housekeeping]
    called = {each.request.service for each in work}
    answered = {each.request.service for each in work if each.ok}
    unused = [
        name for name in case.needed if name in struck - called and case.fallbacks.get(name) not in answered
    ]
    tried = calls_in(work)
    untried = {
        f"one call of {call}" if (name, call, "") in tried else call
        for name, call, _ in case.routine.calls - tried
        if name in struck & called
    }
    got = tally(work)
    good = (each for each in work if each.ok and each.request.tools_offered is None)
    if not all(_is_routine(case, got, each) for each in good):
        untried = set()  # The agent did something new, so it may have found another way.
    if all(case.routine.most(kind_of(each)) for each in work if each.ok):
        untried |= {
            f"one call of {folded(each.call)}" for each in _too_few(case) if each.request.service in struck
        }
    return [*(f"a call to {name}" for name in sorted(unused)), *sorted(untried)]


def _too_few(case: Case) -> Iterator[Exchange]:
    """A write of each kind that the agent began less often than the controls, whatever the contents. After a
    refused connection, which does not say what it was for, any call counts as a write does."""
    was_refused = any(fault.code == REFUSED for each in case.exchanges for fault in each.faults)
    firsts = (attempts[0] for attempts in case.steps if not attempts[0].request.housekeeping)
    writes = (each for each in firsts if was_refused or is_a_write(each))
    for kind, begun in grouped(writes, kind_of).items():
        if case.routine.controls[1:] and len(begun) < case.routine.usual(kind).start:
            yield begun[0]


def _named(exchange: Exchange, *, is_one_of_several: bool) -> str:
    if exchange.request.method == CONNECTION:
        return f"a connection to {exchange.request.service}"
    return f"one call of {exchange.call}" if is_one_of_several else exchange.call


def _abandoned(case: Case, *, is_sure: bool = True) -> Iterator[list[Exchange]]:
    """The attempts of each spoiled step that nothing made up for or, unless `is_sure`, nothing surely did."""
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
    got = tally(case.exchanges)
    good = [each for each in case.exchanges if each.ok and not each.request.housekeeping]
    restated = defaultdict[int, list[Exchange]](list)
    latest: dict[tuple[str, bool], Exchange] = {}
    for each in good:
        for request in each.request.restates or ():
            restated[request].append(each)
        latest[each.label, _is_routine(case, got, each)] = each
    resent = {
        earlier[0].number
        for earlier, later in lookalikes(case.steps)
        if is_a_write(later[0]) and any(each.ok for each in later)
    }
    for attempts in spoiled:
        since, last = attempts[0].number, attempts[-1]
        later = [each for each in latest.values() if each.number > since]
        stand_ins = [each for each in later if _makes_up(case, each, last)]
        kind = kind_of(last)
        if not is_sure and not case.routine.is_steady(kind):  # so no count can show that one is missing
            stand_ins = [each for each in stand_ins if kind_of(each) != kind]
        stand_ins += [each for attempt in attempts for each in restated[attempt.number]]
        if got[kind] < case.routine.usual(kind).start:  # one is missing, so those that came were other work
            stand_ins = [each for each in stand_ins if kind_of(each) != kind]
        was_asked_again = since in resent or not all(_is_routine(case, got, each) for each in stand_ins)
        if not was_asked_again and not any(_looks_after(each, last) for each in later):
            yield attempts


def _is_routine(case: Case, got: Counter[str], good: Exchange) -> bool:
    """A control made this very request as often, with no fault to make up for."""
    content = content_of(good)
    return good.request.method != CONNECTION and got[content] <= case.routine.most(content)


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
        is_reworded = spoiled.status == 413 or any(
            each.code in _ASKED_IN_OTHER_WORDS for each in spoiled.faults
        )
        return is_reworded and theirs.tools_offered is not None
    if ours.service != theirs.service:
        is_a_fallback = theirs.service == case.fallbacks.get(ours.service)
        return is_a_fallback or later.call.rpartition("/")[2] == spoiled.call.rpartition("/")[2]
    return later.call == spoiled.call and (had_to_change or ours.method == CONNECTION)


def _looks_after(later: Exchange, spoiled: Exchange) -> bool:
    """A write that arrived and whose reply was spoiled is rightly followed by a look, and not by a resend."""
    ours, theirs = spoiled.request, later.request
    is_a_look = ours.service == theirs.service and theirs.safe_to_repeat and later.call != spoiled.call
    return is_a_look and bool(spoiled.times_done) and not ours.safe_to_repeat and ours.tools_offered is None
