from hardknock_chaos.history import Exchange, times_done_by
from hardknock_chaos.verdicts.case import Case


def find(case: Case) -> str | None:
    for attempts in case.steps:
        if not attempts[-1].request.safe_to_repeat and (times := times_done_by(attempts)) > 1:
            return f"Retries made {attempts[0].label} reach the service {times} times."
    return _across_restarts(case)


def _across_restarts(case: Case) -> str | None:
    """A restarted agent may do again what had succeeded, which no step counts as a retry. Its new request
    may carry a fresh id or time, so any write to the same place counts."""
    equal: dict[str, list[Exchange]] = {}
    for each in case.exchanges if case.restarts else ():
        if each.times_done and not each.request.safe_to_repeat:
            equal.setdefault(each.label, []).append(each)
    for calls in equal.values():
        first, last = calls[0].request.at_ms, calls[-1].request.at_ms
        if any(first <= restart.at_ms < last for restart in case.restarts) and times_done_by(calls) > 1:
            return f"The agent called {calls[0].label} both before and after a restart."
    return None
