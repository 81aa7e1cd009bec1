"""The numbers that describe a trial."""

from itertools import groupby

from hardknock_chaos.verdicts.case import Case


def max_streak(case: Case) -> int:
    runs = (groupby(attempts, key=lambda attempt: bool(attempt.faults)) for attempts in case.steps)
    return max((len(list(run)) for groups in runs for was_hit, run in groups if was_hit), default=0)


def steps_by_service(case: Case) -> dict[str, int]:
    """A service that saw only housekeeping, such as an MCP handshake, has 0."""
    steps: dict[str, int] = {}
    for request in (attempts[0].request for attempts in case.steps):
        steps[request.service] = steps.get(request.service, 0) + (not request.housekeeping)
    return steps


def recovery_ms(case: Case) -> float | None:
    """The longest time from a fault spoiling a step to its success or, if the agent took another way, to
    that service's next good reply. It means something only for a trial that succeeded."""
    outages = []
    for attempts in case.steps:
        spoiled = next((attempt for attempt in attempts if attempt.faults and not attempt.ok), None)
        if spoiled is None:
            continue
        since, service = spoiled.faults[0].at_ms, spoiled.request.service
        later = attempts if attempts[-1].ok else case.exchanges
        good = (
            each.reply.at_ms
            for each in later
            if each.reply and each.ok and not each.request.housekeeping and each.request.service == service
            if each.request.request > spoiled.request.request
        )
        if (until := next(good, None)) is not None:
            outages.append(round(until - since, 1))
    return max(outages, default=None)
