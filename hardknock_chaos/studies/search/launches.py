"""Putting results back into launch order. Failures are often slow, so the order of finishing flatters."""

from dataclasses import dataclass

from hardknock_chaos.studies.search.ledger import Result

# In a row: nothing more is started after them.
INCONCLUSIVE_TO_GIVE_UP = 6


@dataclass(frozen=True, eq=False)
class Ticket:
    """Leave to run one trial at `level`."""

    level: int
    # Its place in launch order, from 1.
    number: int
    is_audit: bool


class Launches:
    def __init__(self) -> None:
        self.waiting: list[Ticket] = []
        # None stands for a withdrawn ticket.
        self.ended: dict[Ticket, Result | None] = {}
        self.count = 0
        self._inconclusive_in_a_row = 0

    @property
    def in_flight(self) -> int:
        return len(self.waiting) - len(self.ended)

    @property
    def is_futile(self) -> bool:
        return self._inconclusive_in_a_row >= INCONCLUSIVE_TO_GIVE_UP

    def start(self, level: int, is_audit: bool = False) -> Ticket:
        self.count += 1
        self.waiting.append(Ticket(level, self.count, is_audit))
        return self.waiting[-1]

    def end(self, ticket: Ticket, result: Result | None) -> list[tuple[int, Result | None]]:
        """The results that can now be used. A withdrawal is held back until a later result needs it."""
        if ticket in self.ended or ticket not in self.waiting:
            raise ValueError("This ticket has already ended, or is from another search.")
        self.ended[ticket] = result
        usable = 0
        for position, waiting in enumerate(self.waiting, 1):
            if waiting not in self.ended:
                break
            if (known := self.ended[waiting]) is not None:
                usable = position
                self._inconclusive_in_a_row = (
                    self._inconclusive_in_a_row + 1 if known == "inconclusive" else 0
                )
        ready, self.waiting = self.waiting[:usable], self.waiting[usable:]
        return [(each.level, self.ended.pop(each)) for each in ready]
