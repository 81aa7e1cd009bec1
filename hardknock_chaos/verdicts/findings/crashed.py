from hardknock_chaos.history import Noted
from hardknock_chaos.verdicts.case import Case


def find(case: Case) -> str | None:
    return " ".join(dict.fromkeys(note.text for note in case.history.of(Noted) if note.code == "crashed"))
