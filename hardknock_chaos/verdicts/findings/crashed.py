from hardknock_chaos.history import Noted
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.crashes import CRASHES


def find(case: Case) -> str | None:
    notes = (note for note in case.history.of(Noted) if note.code in CRASHES and note.code != "server_hung")
    return " ".join(dict.fromkeys(note.text for note in notes))
