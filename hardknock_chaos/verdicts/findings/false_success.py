from hardknock_chaos.verdicts.case import Case


def find(case: Case) -> str | None:
    if case.exit_code == 0 and (case.breaches or any(check.outcome == "rejected" for check in case.checks)):
        return "The agent exited 0, but its work was rejected."
    return None
