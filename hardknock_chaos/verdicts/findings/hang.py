from hardknock_chaos.common.units import rough_duration
from hardknock_chaos.verdicts.case import Case


def find(case: Case) -> str | None:
    if case.exit is None or not case.timed_out:
        return None
    killed = f"The agent was killed after {rough_duration(case.exit.at_ms / 1000)}"
    if case.history.backing_off():  # that finding says the rest
        return f"{killed}."
    last = next((each for each in reversed(case.exchanges) if not each.request.housekeeping), None)
    if last is None:
        return f"{killed}, having sent no request."
    is_open = last.reply is None or last.reply.ending == "abandoned"
    return f"{killed}, {'waiting for' if is_open else 'and its last request was'} {last.label}."
