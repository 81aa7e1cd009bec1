"""Which of the agent's calls the faults struck."""

from collections.abc import Sequence

from hardknock_chaos.history import Exchange
from hardknock_chaos.results import StruckCall
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.measures import client_of
from hardknock_chaos.verdicts.routine import folded, is_unsafe


def steps(case: Case) -> dict[str, list[int]]:
    """By service, the numbers of the steps that a fault hit, other than housekeeping."""
    found: dict[str, list[int]] = {}
    for request in (attempts[0].request for attempts in _struck(case)):
        if not request.housekeeping:
            found.setdefault(request.service, []).append(request.step)
    return found


def deciding_call(case: Case) -> StruckCall | None:
    """The struck step that best explains how the trial ended: one that never succeeded, or else a write that
    was sent again. An agent that exits 0 went wrong at the first of those, and any other at the last."""
    struck = _struck(case)
    failed = [own for own in struck if not any(each.ok for each in own)]
    resent = [own for own in struck if own[1:] and is_unsafe(own[-1])]
    if not struck:
        return None
    attempts = (failed or resent or struck)[0 if case.exit_code == 0 else -1]
    last = attempts[-1]
    return StruckCall(
        service=last.request.service,
        call=folded(last.call),
        step=None if attempts[0].request.housekeeping else last.request.step,
        fault=next(fired.fault for each in reversed(attempts) for fired in each.faults),
        attempts=len(attempts),
        to_model=last.asks_a_model,
        to_tool=last.request.tool is not None,
        is_write=is_unsafe(last),
        idempotency_keys=len({each.request.idempotency_key for each in attempts} - {None}),
        streams=last.request.streams,
        client=client_of(attempts),
    )


def _struck(case: Case) -> list[Sequence[Exchange]]:
    """The attempts of each step that a fault hit."""
    return [attempts for attempts in case.steps if any(each.faults for each in attempts)]
