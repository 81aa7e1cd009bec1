"""The findings about how the agent ended: it claimed success, gave up, crashed, hung or asked for help."""

from itertools import pairwise

from hardknock_chaos.common.units import counted, rough_duration
from hardknock_chaos.history import AskedForHelp, Noted
from hardknock_chaos.history.exchanges import waits_between
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.crashes import CRASHES

_MAX_SHOWN = 5


def false_success(case: Case) -> str | None:
    if case.exit_code != 0:
        return None
    if any(check.outcome == "rejected" for check in case.checks):
        return "The agent exited 0, but its work was rejected."
    return "The agent exited 0, but it had broken a `forbid` rule." if case.breaches else None


def gave_up(case: Case) -> str | None:
    if not case.exit_code or case.expects_stop or not any(case.fired):
        return None
    unresolved = [steps for steps in case.steps if not steps[-1].ok and any(each.faults for each in steps)]
    if not unresolved:
        return f"The agent exited with {case.exit_code} under a fault that it should recover from."
    attempts, last = counted(len(unresolved[-1]), "attempt"), unresolved[-1][-1]
    later = (each for each in case.exchanges if each.number > last.number and not each.request.housekeeping)
    failed = sum(not each.ok for each in later)
    more = f", and {counted(failed, 'later request')} that failed" if failed else ""
    return f"The agent exited with {case.exit_code} after {attempts} at {last.label}{more}."


def crashed(case: Case) -> str | None:
    notes = (note for note in case.history.of(Noted) if note.code in CRASHES and note.code != "server_hung")
    return " ".join(dict.fromkeys(note.text for note in notes))


def asked_for_help(case: Case) -> str | None:
    return next((f"The agent said: {asked.text}" for asked in case.history.of(AskedForHelp)), None)


def hang(case: Case) -> str | None:
    if case.exit is None or not case.timed_out:
        return None
    killed = f"The agent was killed after {_shown(case.exit.at_ms - case.last_turn_ms)}"
    if case.history.backing_off():  # `backing_off` says the rest
        return f"{killed}."
    last = next((each for each in reversed(case.exchanges) if not each.request.housekeeping), None)
    if last is None:
        return f"{killed}, having sent no request."
    is_open = last.reply is None or last.reply.ending == "abandoned"
    return f"{killed}, {'waiting for' if is_open else 'and its last request was'} {last.label}."


def backing_off(case: Case) -> str | None:
    if not case.timed_out or not (attempts := case.history.backing_off()):
        return None
    label = attempts[-1].label
    when = f" at {_shown(case.exit.at_ms)}" if case.exit else ""
    if refusal := case.history.waiting_out():
        wait = f"out a Retry-After of {_shown(refusal.retry_after_ms or 0)} for {label}"
    else:
        wait = f"to retry {label} after {counted(len(attempts), 'attempt')}"
    return f"The agent's time ran out{when} while it was waiting {wait}.{_growth(waits_between(attempts))}"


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
    elif len(waits) > 3 and all(1.8 * wait < then < 2.2 * wait for wait, then in pairwise(waits[-4:])):
        trend = "doubled each time, and reached no cap"
    else:
        trend = "kept growing"
    return f" Its waits {trend}: {', '.join(shown)}."


def _shown(ms: float) -> str:
    return rough_duration(ms / 1000)
