"""Tells a service's real trouble, such as an outage, from the faults that the harness injected."""

from math import inf

from hardknock_chaos.history import CONNECTION, Exchange, Fired, Noted
from hardknock_chaos.verdicts.case import Case


def lasting_trouble(case: Case) -> list[Exchange]:
    """The real trouble after which an outside service never served the agent again. A call that the agent
    abandoned does not count, nor does an accepted TCP connection: some protocols have no answers."""
    troubled = [
        each
        for each in real_trouble(case)
        if each.reply and not each.reply.own_service and each.reply.ending != "abandoned"
        if not (each.request.method == CONNECTION and each.forwards)
    ]
    served = {each.request.service: each.number for each in case.exchanges if troubled and each.ok}
    return [each for each in troubled if served.get(each.request.service, 0) < each.number]


def real_trouble(case: Case) -> list[Exchange]:
    """The exchanges that the gateway marked as real trouble, less the refused logins that are explained."""
    marked = [each for each in case.exchanges if each.reply and each.reply.upstream_trouble]
    if not any(each.credential_refused for each in marked):
        return marked
    last_success = {each.request.service: each.number for each in case.exchanges if each.ok}
    with_credentials = {each.request.service for each in case.exchanges if each.request.credential}
    lost_steps = (
        attempts[-1].number
        for attempts in case.steps
        if any(each.faults for each in attempts)
        and not any(each.ok or (each.reply and each.reply.upstream_trouble) for each in attempts)
    )
    first_lost = min(lost_steps, default=inf)

    def is_explained(refused: Exchange) -> bool:
        request = refused.request
        if last_success.get(request.service, 0) > request.request:
            return True  # so the account works
        # It was a challenge to log in, or the agent went on without the step that would have logged it in.
        return not request.credential and (
            request.service in with_credentials or first_lost < request.request
        )

    return [each for each in marked if not (each.credential_refused and is_explained(each))]


def own_service_failure(case: Case, troubled: list[Exchange]) -> Exchange | None:
    """The first of `troubled` that a service started by the harness caused by itself.

    Trouble that follows a fault on another service does not count: one service may depend on the other."""
    own = [(each, each.reply) for each in troubled if each.reply and each.reply.own_service]
    first_strikes = _first_strikes(case) if own else {}
    for exchange, reply in own:
        struck_before = {service for service, at_ms in first_strikes.items() if at_ms <= reply.at_ms}
        if struck_before <= {None, exchange.request.service}:
            return exchange
    return None


def _first_strikes(case: Case) -> dict[str | None, float]:
    """By service, when a fault first struck it."""
    services = {each.number: each.request.service for each in case.exchanges}
    first: dict[str | None, float] = {}
    for fired in case.history.of(Fired):
        service = case.faults[fired.fault].service if fired.request is None else services[fired.request]
        first[service] = min(fired.at_ms, first.get(service, fired.at_ms))
    return first


def in_words(case: Case, troubled: Exchange) -> str:
    """The gateway's note on the trouble that a request met."""
    notes = (note.text for note in case.history.of(Noted) if note.request == troubled.number)
    return next(notes, f"There was no usable answer to {troubled.label}.")
