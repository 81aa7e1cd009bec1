"""One adaptive search of a ladder whose levels are 0 to `levels - 1`, mildest first."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from hardknock_chaos.seeds import draw
from hardknock_chaos.studies.search.audit import Audit
from hardknock_chaos.studies.search.launches import Launches, Ticket
from hardknock_chaos.studies.search.ledger import Ledger, Result
from hardknock_chaos.studies.search.steering import next_level

__all__ = ["Claim", "Result", "Search", "Ticket"]

UNLIMITED = 10**6
# How many outcomes of the trials in flight are imagined before a slot is left empty.
IMAGININGS = 3
# Trials kept for the audit beyond one a level, as a failure there takes a second look.
AUDIT_SPARE = 2
# A level is in doubt while its expected rate is further than this from both 0 and 1.
IN_DOUBT = 0.1

_luck = lru_cache(maxsize=1024)(draw)


@dataclass(frozen=True)
class Claim:
    holds_up_to: int | None
    breaks_at: int | None
    dips: tuple[int, ...]
    certified: bool
    # The level believed to be the last that holds; None if even the first seems broken.
    best_guess: int | None
    # Passes in a row that would certify `best_guess`, the audit's included.
    passes_needed: int


class Choice(NamedTuple):
    level: int
    is_audit: bool


class Search:
    def __init__(self, levels: int, target: float, confidence: float, seed: int = 0) -> None:
        self._ledger = Ledger(levels, target, confidence)
        self._audit = Audit(levels, target, self._ledger.break_bar)
        self._launches = Launches()
        self._seed = seed
        self._claim: Claim | None = None

    def ask(self, budget: int) -> Ticket | None:
        """The next trial, given that `budget` more may be started; None if there is none to start now."""
        choice = self._choose(budget)
        return self._launches.start(*choice) if choice else None

    def tell(self, ticket: Ticket, result: Result) -> None:
        self._end(ticket, result)

    def withdraw(self, ticket: Ticket) -> None:
        """Cancel a trial. It may have been a slow failure, so it loses its bets if a later result is used."""
        self._end(ticket, None)

    def recall(self, level: int, result: Result | None) -> None:
        """Feed a stored trial, in launch order. None is one that was withdrawn."""
        if not 0 <= level < self._ledger.levels:
            raise ValueError(f"Level {level} is not on a ladder of {self._ledger.levels}.")
        self._end(self._launches.start(level), result)

    @property
    def is_settled(self) -> bool:
        """More budget would change nothing."""
        return not self._launches.in_flight and self._choose(UNLIMITED) is None

    def claim(self) -> Claim:
        if self._claim is None:
            self._claim = self._make_claim()
        return self._claim

    def _make_claim(self) -> Claim:
        ledger, audit = self._ledger, self._audit
        held, dips = audit.ceiling(ledger.held), audit.dips(ledger.held)
        breaks_at = None if dips or ledger.broken == ledger.levels else ledger.broken
        guess = held if held < ledger.held else _best_guess(ledger)
        passes = ledger.passes_to_hold(guess) if guess > held else 0
        visits = [level for level in audit.remaining(guess) if not passes or level != guess]
        return Claim(
            holds_up_to=held if held >= 0 else None,
            breaks_at=breaks_at,
            dips=tuple(dips),
            certified=not audit.remaining(held) and (held >= 0 or breaks_at is not None),
            best_guess=guess if guess >= 0 else None,
            passes_needed=passes + len(visits),
        )

    def _end(self, ticket: Ticket, result: Result | None) -> None:
        for level, usable in self._launches.end(ticket, result):
            self._ledger = self._ledger.after(level, usable)
            self._audit = self._audit.after(level, usable)
            self._claim = None

    def _choose(self, budget: int) -> Choice | None:
        launches = self._launches
        if budget <= 0 or launches.is_futile:
            return None
        if not launches.waiting:
            return _choose(self._ledger, self._audit, budget, set())
        busy = {ticket.level for ticket in launches.waiting if ticket not in launches.ended}
        for imagining in range(IMAGININGS):
            if choice := _choose(*self._imagine(imagining), budget, busy):
                return self._without_crowding(choice, busy)
        return None

    def _without_crowding(self, choice: Choice, busy: set[int]) -> Choice:
        """While a level is in doubt a second trial there may be wasted, whereas the audit is owed anyway."""
        if choice.level in busy and IN_DOUBT < self._ledger.wary.rate(choice.level) < 1 - IN_DOUBT:
            owed = [level for level in self._audit.remaining(_best_guess(self._ledger)) if level not in busy]
            if owed:
                return Choice(owed[-1], is_audit=True)
        return choice

    def _imagine(self, imagining: int) -> tuple[Ledger, Audit]:
        """The state as it may be once every trial in flight has ended."""
        ledger, audit, ended = self._ledger, self._audit, self._launches.ended
        for ticket in self._launches.waiting:
            if ticket in ended:
                result = ended[ticket]
            else:
                result = (
                    "success"
                    if _luck(self._seed, ticket.number, imagining) < ledger.wary.rate(ticket.level)
                    else "failure"
                )
            ledger, audit = ledger.after(ticket.level, result), audit.after(ticket.level, result)
        return ledger, audit


def _best_guess(ledger: Ledger) -> int:
    return min(max(ledger.wary.last_holding(), ledger.held), ledger.broken - 1)


def _choose(ledger: Ledger, audit: Audit, budget: int, busy: set[int]) -> Choice | None:
    if ledger.unknown and audit.ceiling(ledger.held) == ledger.held:
        # Keep enough to audit what is likely to hold.
        owed = len(audit.remaining(ledger.held))
        visits = len(audit.remaining(_best_guess(ledger)))
        reserved = visits + AUDIT_SPARE if visits else 0
        if (level := next_level(ledger, budget - reserved, audit.given_up)) is not None:
            return Choice(level, is_audit=False)
        if not owed and visits:
            # Auditing ahead frees the reserve, and the passes count toward holding.
            ahead = audit.remaining(_best_guess(ledger))[0]
            if ahead not in busy and next_level(ledger, budget, audit.given_up) is not None:
                return Choice(ahead, is_audit=True)
    free = [level for level in audit.remaining(ledger.held) if level not in busy]
    return Choice(free[0], is_audit=True) if free else None
