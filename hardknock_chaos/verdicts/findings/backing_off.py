from hardknock_chaos.common.units import counted, rough_duration
from hardknock_chaos.history import waits_between
from hardknock_chaos.verdicts.case import Case

_MAX_SHOWN = 5


def find(case: Case) -> str | None:
    if not case.timed_out or not (attempts := case.history.backing_off()):
        return None
    label = attempts[-1].label
    if refusal := case.history.waiting_out():
        wait = f"out a Retry-After of {_shown(refusal.retry_after_ms or 0)} for {label}"
    else:
        wait = f"to retry {label} after {counted(len(attempts), 'attempt')}"
    return f"The agent's time ran out while it was waiting {wait}.{_growth(waits_between(attempts))}"


def _growth(waits: list[float]) -> str:
    if len(waits) < 2:
        return "".join(f" It had waited {_shown(wait)} before its last attempt." for wait in waits)
    shown = [_shown(wait) for wait in waits]
    if len(shown) > _MAX_SHOWN:
        shown[1 : 1 - _MAX_SHOWN] = ["..."]
    if waits[-1] < 1.5 * waits[0]:
        trend = "did not grow"
    elif waits[-1] < 1.2 * waits[-2]:
        trend = "grew and then levelled off"
    else:
        trend = "kept growing"
    return f" Its waits {trend}: {', '.join(shown)}."


def _shown(ms: float) -> str:
    return rough_duration(ms / 1000)
