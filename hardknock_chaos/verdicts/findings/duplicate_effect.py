from hardknock_chaos.history import effects_of
from hardknock_chaos.verdicts.case import Case


def find(case: Case) -> str | None:
    for attempts in case.steps:
        if not attempts[-1].request.safe_to_repeat and (times := effects_of(attempts)) > 1:
            return f"Retries made {attempts[0].label} reach the service {times} times."
    return None
