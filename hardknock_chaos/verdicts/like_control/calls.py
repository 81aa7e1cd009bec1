"""What a trial's calls add to its result. A call is known by its label, since a replay matches the rest."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.history import CONNECTION, Exchange
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.token_replies import may_ask_for_a_token
from hardknock_chaos.verdicts.findings.duplicate_effect import times_in_effect, took_effect
from hardknock_chaos.verdicts.routine import changes_a_service, folded, is_unsafe

Steps = Sequence[Sequence[Exchange]]

_SPOILT_CONTENT = ("cut", "bad_body", "max_tokens", "no_answer", "bad_arguments", "unknown_tool")


def label_of(exchange: Exchange) -> str:
    return folded(exchange.label)


def to_services(labels: Iterable[str], services: Iterable[str]) -> list[str]:
    """The labels of the calls that went to one of these services."""
    endings = tuple(folded(f" on {name}") for name in services)
    return [label for label in labels if label.endswith(endings)]


def _work(steps: Steps) -> Iterator[Sequence[Exchange]]:
    for attempts in steps:
        first = attempts[0].request
        if not (first.housekeeping or first.endpoint or first.result_of or first.method == CONNECTION):
            yield attempts


def _is_answered(exchange: Exchange) -> bool:
    """The agent got the service's own reply, whole. One that a fault spoiled is not that, even with a 200."""
    is_spoilt = exchange.tries[-1].was_hit and any(each.code in _SPOILT_CONTENT for each in exchange.faults)
    reply = exchange.reply
    is_refused = reply is not None and reply.is_own_refusal and not reply.upstream_trouble
    return (exchange.ok or is_refused) and not is_spoilt


def answered(steps: Steps) -> Counter[str]:
    return Counter(label_of(each[0]) for each in _work(steps) if any(map(_is_answered, each)))


def writes(steps: Steps) -> list[str]:
    return [label_of(each[0]) for each in _work(steps) if changes_a_service(each[0]) and took_effect(each)]


def missing_writes(wanted: Iterable[str], steps: Steps) -> list[str]:
    """Any call counts here, since one that was recorded as a write may be `safe_to_repeat` by now."""
    return list(Counter(wanted) - Counter(label_of(each[0]) for each in _work(steps) if took_effect(each)))


def repeated_writes(recorded: Iterable[str], steps: Steps) -> list[str]:
    """A repeat that adds nothing is left out: of a PUT, under one idempotency key, or to renew a token."""
    unsafe = (
        each for attempts in _work(steps) for each in attempts if is_unsafe(each) and not _logs_in(each)
    )
    counts = Counter(recorded)
    return [
        label for label, own in grouped(unsafe, label_of).items() if 0 < counts[label] < times_in_effect(own)
    ]


def _logs_in(exchange: Exchange) -> bool:
    return may_ask_for_a_token(Request("POST", exchange.request.path or "", (), b""))


def abandoned(recorded: Counter[str], steps: Steps) -> list[str]:
    """The recorded calls that the agent went without: it never made them, or never got a sound reply."""
    work = [each for attempts in _work(steps) for each in attempts]
    if not any(each.request.tools_offered is not None and _is_live(each) for each in work):
        return list(recorded - answered(steps))
    # A live model may rightly take another way, with fewer calls.
    last = {label_of(each): each for each in sorted(work, key=lambda each: each.number)}
    return [
        label for label, each in last.items() if label in recorded and each.faults and not _is_answered(each)
    ]


def seeming_whole(labels: Sequence[str], steps: Steps) -> list[str]:
    """Those of these calls whose last reply was spoiled and yet well formed, as one that stops early is."""
    last = {label_of(each[0]): each[-1] for each in _work(steps) if not any(map(_is_answered, each))}
    return [label for label in labels if label in last and last[label].ok]


def _is_live(exchange: Exchange) -> bool:
    return _is_answered(exchange) and exchange.reply is not None and exchange.reply.source == "service"


def had_a_false_start(steps: Steps) -> bool:
    """Whether part of a reply may have been printed before the agent asked again."""
    attempts = (each for own in steps for each in own)
    return any(each.faults and each.status == 200 and not _is_answered(each) for each in attempts)
