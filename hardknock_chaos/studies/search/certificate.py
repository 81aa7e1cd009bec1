"""Deciding whether one level reaches the target, for `require`."""

from typing import Literal

from hardknock_chaos.studies.search.launches import Launches, Ticket
from hardknock_chaos.studies.search.ledger import Ledger, Result

# In a row. Twice what a search allows one level, since a `require` has no other level to turn to.
_UNCLEAR_TO_GIVE_UP = 6


class Certificate:
    def __init__(self, target: float, confidence: float) -> None:
        self._ledger = Ledger(1, target, confidence)
        self._launches = Launches()
        self._unclear_in_a_row = 0

    def ask(self) -> Ticket | None:
        """The next trial; None if it is decided or given up, or the trials in flight may well decide it."""
        ledger, launches = self._ledger, self._launches
        for ticket in launches.waiting:
            if ticket in launches.ended:
                ledger = ledger.after(0, launches.ended[ticket])
        if self.gave_up or not self._ledger.unknown:
            return None
        if not launches.in_flight:
            return launches.start(0)
        # A few failures decide it, so stay at that many until passing looks likely.
        failing = ledger.hopeful.chance_to_hold(0) < 0.75
        needed = ledger.failures_to_break(0) if failing else ledger.passes_to_hold(0)
        return launches.start(0) if launches.in_flight < needed else None

    def tell(self, ticket: Ticket, result: Result) -> None:
        self._end(ticket, result)

    def withdraw(self, ticket: Ticket) -> None:
        """Cancel a trial. It may have been a slow failure, so it loses its bets if a later result is used."""
        self._end(ticket, None)

    def recall(self, result: Result | None) -> None:
        """Feed a stored trial, in launch order. None is one that was withdrawn."""
        self._end(self._launches.start(0), result)

    @property
    def outcome(self) -> Literal["met", "missed", "undecided"]:
        if self._ledger.unknown:
            return "undecided"
        return "met" if self._ledger.held == 0 else "missed"

    @property
    def passes_needed(self) -> int:
        """Passes in a row that would meet it; 0 once it is decided."""
        return self._ledger.passes_to_hold(0)

    @property
    def gave_up(self) -> bool:
        """Its trials keep saying nothing about the fault."""
        return self.outcome == "undecided" and self._unclear_in_a_row >= _UNCLEAR_TO_GIVE_UP

    def _end(self, ticket: Ticket, result: Result | None) -> None:
        for level, usable in self._launches.end(ticket, result):
            self._ledger = self._ledger.after(level, usable)
            if usable is not None:
                self._unclear_in_a_row = 0 if usable in ("success", "failure") else self._unclear_in_a_row + 1
