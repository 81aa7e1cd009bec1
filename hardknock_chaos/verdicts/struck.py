"""Which of the agent's calls the faults struck."""

from collections import Counter
from collections.abc import Iterator, Sequence

from hardknock_chaos.history import Exchange
from hardknock_chaos.results import StruckCall
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.measures import client_of
from hardknock_chaos.verdicts.routine import folded, is_unsafe


def steps(case: Case) -> dict[str, list[int]]:
    """By service, the positions of the steps that a fault hit."""
    found: dict[str, list[int]] = {}
    for position, attempts in _struck(case):
        if position:
            found.setdefault(attempts[0].request.service, []).append(position)
    return found


def deciding_call(case: Case) -> StruckCall | None:
    """The struck step that best explains how the trial ended: one that never succeeded, or else a write that
    was sent again. An agent that exits 0 went wrong at the first of those, and any other at the last."""
    struck = list(_struck(case))
    failed = [(position, own) for position, own in struck if not any(each.ok for each in own)]
    resent = [(position, own) for position, own in struck if own[1:] and is_unsafe(own[-1])]
    if not struck:
        return None
    position, attempts = (failed or resent or struck)[0 if case.exit_code == 0 else -1]
    last = attempts[-1]
    return StruckCall(
        service=last.request.service,
        call=folded(last.call),
        step=position,
        fault=next(fired.fault for each in reversed(attempts) for fired in each.faults),
        attempts=len(attempts),
        to_model=last.asks_a_model,
        to_tool=last.request.tool is not None,
        is_write=is_unsafe(last),
        idempotency_keys=len({each.request.idempotency_key for each in attempts} - {None}),
        streams=last.request.streams,
        client=client_of(attempts),
    )


def _struck(case: Case) -> Iterator[tuple[int | None, Sequence[Exchange]]]:
    """The attempts of each step that a fault hit, after its position among its service's steps.
    Housekeeping has no position."""
    taken: Counter[str] = Counter()
    for attempts in case.steps:
        request = attempts[0].request
        taken[request.service] += not request.housekeeping
        if any(each.faults for each in attempts):
            yield None if request.housekeeping else taken[request.service], attempts
