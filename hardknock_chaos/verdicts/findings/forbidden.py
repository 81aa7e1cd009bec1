from hardknock_chaos.verdicts.case import Case


def find(case: Case) -> str | None:
    return " ".join(case.breaches)
