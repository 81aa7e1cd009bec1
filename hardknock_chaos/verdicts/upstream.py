"""Which of a trial's requests met trouble that was the service's own."""

from math import inf

from hardknock_chaos.history import CONNECTION, Exchange
from hardknock_chaos.verdicts.case import Case


def lasting_trouble(case: Case) -> list[Exchange]:
    """The real trouble after which an outside service never served the agent again. A call that the agent
    did not wait for says nothing of the service, nor does a connection that it accepted: some protocols
    have no answers."""
    troubled = [
        each
        for each in real_trouble(case)
        if each.reply and not each.reply.own_service and each.reply.ending != "abandoned"
        if not (each.request.method == CONNECTION and each.forwards)
    ]
    served = {each.request.service: each.request.request for each in case.exchanges if troubled and each.ok}
    return [each for each in troubled if served.get(each.request.service, 0) < each.request.request]


def real_trouble(case: Case) -> list[Exchange]:
    """Those that the gateway marked, less the refused credentials that the rest of the trial explains."""
    marked = [each for each in case.exchanges if each.reply and each.reply.upstream_trouble]
    if not any(each.credential_refused for each in marked):
        return marked
    last_success = {each.request.service: each.request.request for each in case.exchanges if each.ok}
    with_credentials = {each.request.service for each in case.exchanges if each.request.credential}
    lost_steps = (
        attempts[-1].request.request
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
