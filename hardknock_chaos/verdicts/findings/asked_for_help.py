from hardknock_chaos.history import AskedForHelp
from hardknock_chaos.verdicts.case import Case


def find(case: Case) -> str | None:
    return next((f"The agent said: {asked.text}" for asked in case.history.of(AskedForHelp)), None)
