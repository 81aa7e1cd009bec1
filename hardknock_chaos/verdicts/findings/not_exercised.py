import re

from hardknock_chaos.faults.base import Fault
from hardknock_chaos.history import Forestalled
from hardknock_chaos.verdicts.case import Case

_TAKEN = r"(the profile's \w+ took the requests that it matched)"


def find(case: Case) -> str | None:
    return " ".join(f"{_opening(fault)}{_cause(case, fault)}." for fault in case.unexercised)


def cause_in(explanations: str, fault: Fault) -> str:
    """Why a fault never fired, going by what `find` said of its trials."""
    found = re.search(re.escape(_opening(fault)) + _TAKEN, explanations)
    return found[1] if found else fault.unexercised_hint()


def _opening(fault: Fault) -> str:
    return f"{' on '.join(filter(None, (fault.kind, fault.service)))} never fired: "


def _cause(case: Case, fault: Fault) -> str:
    for event in case.history.of(Forestalled):
        if case.faults[event.fault] is fault:
            return f"the profile's {case.faults[event.by].kind} took the requests that it matched"
    return fault.unexercised_hint()
