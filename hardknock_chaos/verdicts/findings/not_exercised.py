from hardknock_chaos.verdicts.case import Case


def find(case: Case) -> str | None:
    return " ".join(
        f"{' on '.join(filter(None, (fault.kind, fault.service)))} never fired: {fault.unexercised_hint()}."
        for fault in case.unexercised
    )
