"""Where in a conversation the faults struck, and where it ended."""

from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.history import Fired, Prompted
from hardknock_chaos.verdicts.case import Case


def in_words(case: Case) -> str | None:
    """What a trial's reason adds for a conversation."""
    last, struck = None, []
    for event in case.history.events:
        if isinstance(event, Prompted):
            last = event
        elif isinstance(event, Fired) and last and str(last.turn) not in struck:
            struck.append(str(last.turn))
    if last is None:
        return None
    said = []
    if struck:
        which = "turns" if struck[1:] else "turn"
        said.append(f"A fault struck in {which} {a_few_of(struck)} of {last.turns}.")
    if case.exit_code != 0:
        said.append(f"The conversation ended in turn {last.turn} of {last.turns}.")
    elif any(check.outcome == "rejected" for check in case.checks):
        said.append(f"The checks ran after turn {last.turn}.")
    return " ".join(said) or None
