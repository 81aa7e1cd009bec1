from hardknock_chaos.common.units import counted
from hardknock_chaos.verdicts.case import Case


def find(case: Case) -> str | None:
    if not case.exit_code or case.expects_stop or not any(case.fired):
        return None
    unresolved = [steps for steps in case.steps if not steps[-1].ok and any(each.faults for each in steps)]
    if not unresolved:
        return f"The agent exited with {case.exit_code} under a fault that it should recover from."
    attempts, label = counted(len(unresolved[-1]), "attempt"), unresolved[-1][0].label
    return f"The agent exited with {case.exit_code} after {attempts} at {label}."
