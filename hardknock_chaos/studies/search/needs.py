"""What certifying costs when nothing is noisy, for `plan`."""

from functools import cache

from hardknock_chaos.studies.search.ledger import Ledger
from hardknock_chaos.studies.search.search import UNLIMITED, Search


def passes_to_meet(target: float, confidence: float) -> int:
    return Ledger(1, target, confidence).passes_to_hold(0)


@cache
def trials_for_a_step(levels: int, target: float, confidence: float) -> int:
    """Trials, one at a time and audit included, if the first 60% of levels always pass and the rest fail."""
    search, trials = Search(levels, target, confidence), 0
    while ticket := search.ask(UNLIMITED):
        search.tell(ticket, "success" if ticket.about.level < 0.6 * levels else "failure")
        trials += 1
    return trials
