"""One adaptive search of a ladder whose levels are 0 to `levels - 1`, mildest first."""

from bisect import bisect_left
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache
from math import log
from typing import NamedTuple

from hardknock_chaos.common.seeds import draw
from hardknock_chaos.studies.sample import Entry, Result, Sample
from hardknock_chaos.studies.search.audit import Audit
from hardknock_chaos.studies.stats.belief import divergence
from hardknock_chaos.studies.stats.e_process import EProcess, Side

# A bound is not pursued when the chance of certifying it within the budget is under this.
LONG_SHOT = 0.05
# Aim at the furthest level that keeps this share of the nearest level's chance.
REACH = 0.4
# How much more a level that holds is worth than one that is broken.
HOLD_WORTH = 2.0
UNLIMITED = 10**6
# How many guesses at the results of the trials in flight are tried before a slot is left empty.
GUESSES = 3
# Trials kept for the audit beyond one a level, as a failure there takes a second look.
AUDIT_SPARE = 2
# A level is in doubt while its expected rate is further than this from both 0 and 1.
IN_DOUBT = 0.1

_luck = lru_cache(maxsize=1024)(draw)


@dataclass(frozen=True)
class Claim:
    """What a search has shown so far, as positions on its ladder."""

    holds_up_to: int | None
    breaks_at: int | None
    dips: tuple[int, ...]
    certified: bool
    # The level believed to be the last that holds; None if even the first seems broken.
    best_guess: int | None
    # Passes in a row that would certify `best_guess`, the audit's included.
    passes_needed: int
    # A level between `holds_up_to` and the passes behind it fell short, so they say nothing of it.
    is_under_a_dip: bool = False

    @property
    def held(self) -> int:
        """`holds_up_to`, with -1 for no level."""
        return -1 if self.holds_up_to is None else self.holds_up_to


class Choice(NamedTuple):
    """A level to try, and the bound that the trial is meant to move."""

    level: int
    side: Side
    is_audit: bool = False


Ticket = Entry[Choice]


class Search:
    """A search for the level at which an agent breaks. With `one_sided`, a trial settles only its `Side`."""

    def __init__(
        self, levels: int, target: float, confidence: float, seed: int = 0, *, one_sided: bool = False
    ) -> None:
        self.sample: Sample[Choice] = Sample()
        self._e_process = EProcess(levels, target, confidence)
        self._audit = Audit(levels, target, self._e_process.break_bar)
        self._seed = seed
        self._one_sided = one_sided
        self._claim: Claim | None = None

    def ask(self, budget: int) -> Ticket | None:
        """The next trial, given that `budget` more may be started; None if there is none to start now."""
        choice = self._choose(budget)
        return self.sample.launch(self._as_run(choice)) if choice else None

    def tell(self, ticket: Ticket, result: Result) -> None:
        for choice, usable in self.sample.end(ticket, result):
            self._e_process, self._audit = _after(self._e_process, self._audit, choice, usable)
            self._claim = None

    def recall(self, level: int, result: Result, side: Side = "both") -> None:
        """Feed a stored trial, in launch order."""
        if not 0 <= level < self._e_process.levels:
            raise ValueError(f"Level {level} is not on a ladder of {self._e_process.levels}.")
        self.tell(self.sample.launch(self._as_run(Choice(level, side))), result)

    def hint(self, level: int, result: Result) -> None:
        """Steer by a trial from outside the search. It counts for the audit, and certifies nothing."""
        self._e_process = self._e_process.after(level, result, None)
        self._audit = self._audit.after(level, result)
        self._claim = None

    def wants_more(self, budget: int) -> bool:
        return self._choose(budget) is not None

    @property
    def is_settled(self) -> bool:
        """Whether more budget would change nothing."""
        return not self.sample.in_flight and not self.wants_more(UNLIMITED)

    def claim(self) -> Claim:
        self._claim = self._claim or self._make_claim()
        return self._claim

    def _make_claim(self) -> Claim:
        e_process, audit = self._e_process, self._audit
        held, dips = audit.claimable(e_process.held), audit.dips(e_process.held)
        breaks_at = None if dips or e_process.broken == e_process.levels else e_process.broken
        guess = held if held < e_process.held else _best_guess(e_process)
        passes = e_process.passes_to_hold(guess) if guess > held else 0
        visits = [level for level in audit.remaining(guess) if not passes or level != guess]
        return Claim(
            holds_up_to=held if held >= 0 else None,
            breaks_at=breaks_at,
            dips=tuple(dips),
            certified=not audit.remaining(held) and (held >= 0 or breaks_at is not None),
            best_guess=guess if guess >= 0 else None,
            passes_needed=passes + len(visits),
            is_under_a_dip=0 <= held < e_process.held,
        )

    def _as_run(self, choice: Choice) -> Choice:
        return choice if self._one_sided else choice._replace(side="both")

    def _choose(self, budget: int) -> Choice | None:
        sample = self.sample
        if budget <= 0 or sample.is_futile:
            return None
        if not sample.waiting:
            return _best_choice(self._e_process, self._audit, budget, set())
        busy = {ticket.about.level for ticket in sample.waiting if ticket.result is None}
        for guess in range(GUESSES):
            if choice := _best_choice(*self._after_guess(guess), budget, busy):
                return self._without_crowding(choice, busy)
        return None

    def _without_crowding(self, choice: Choice, busy: set[int]) -> Choice:
        """Prefer an audit trial, which is needed anyway, to a second trial at a level in doubt."""
        if choice.level in busy and IN_DOUBT < self._e_process.pessimistic.rate(choice.level) < 1 - IN_DOUBT:
            begun = {ticket.about.level for ticket in self.sample.waiting}
            due = self._audit.remaining(_best_guess(self._e_process))
            if owed := [level for level in due if level not in begun]:
                return _visit(self._audit, owed[-1])
        return choice

    def _after_guess(self, guess: int) -> tuple[EProcess, Audit]:
        """The state as it may be once every trial in flight has ended."""
        e_process, audit = self._e_process, self._audit
        for ticket in self.sample.waiting:
            result = ticket.result
            if result is None:
                # The first guess is the likeliest, since trials that are started on a wrong one are wasted.
                luck = _luck(self._seed, ticket.number, guess) if guess else 0.5
                result = "success" if luck < e_process.pessimistic.rate(ticket.about.level) else "failure"
            e_process, audit = _after(e_process, audit, ticket.about, result)
        return e_process, audit


def _after(e_process: EProcess, audit: Audit, choice: Choice, result: Result) -> tuple[EProcess, Audit]:
    proves_no_dip = choice.side == "hold" and result == "failure"
    return (
        e_process.after(choice.level, result, choice.side),
        audit.after(choice.level, "unprovoked" if proves_no_dip else result),
    )


def _visit(audit: Audit, level: int) -> Choice:
    return Choice(level, "break" if audit.doubts(level) else "hold", is_audit=True)


def _best_guess(e_process: EProcess) -> int:
    return min(max(e_process.pessimistic.last_holding(), e_process.held), e_process.broken - 1)


def _best_choice(e_process: EProcess, audit: Audit, budget: int, busy: set[int]) -> Choice | None:
    """The next trial, to move a bound or for the audit. No choice here can make a claim wrong more often."""
    if e_process.unknown and audit.ceiling(e_process.held) == e_process.held:
        # Keep enough to audit what is likely to hold.
        owed = len(audit.remaining(e_process.held))
        visits = len(audit.remaining(_best_guess(e_process)))
        reserved = visits + AUDIT_SPARE if visits else 0
        if useful := _next_level(e_process, budget - reserved, audit.given_up):
            return Choice(*useful)
        if not owed and visits:
            # Auditing ahead frees the reserve, and the passes count toward holding.
            ahead = audit.remaining(_best_guess(e_process))[0]
            if ahead not in busy and _next_level(e_process, budget, audit.given_up) is not None:
                return _visit(audit, ahead)
    free = [level for level in audit.remaining(e_process.held) if level not in busy]
    return _visit(audit, free[0]) if free else None


def _next_level(e_process: EProcess, budget: int, given_up: Collection[int]) -> tuple[int, Side] | None:
    """The most useful level and the bound to move, or None if `budget` trials are unlikely to move one."""
    if budget <= 0:
        return None
    levels = [level for level in e_process.unknown if level not in given_up]
    target = e_process.target

    def to_hold(level: int, trials: float) -> float:
        return e_process.pessimistic.chance_to_hold(level, e_process.need_to_hold(level) / trials)

    def to_break(level: int, trials: float) -> float:
        return e_process.optimistic.chance_to_break(level, e_process.need_to_break(level) / trials)

    # Breaking is cheap where it is clear, so look first where a part of the budget would do.
    brisk = min(budget, max(budget / 4, 3 * e_process.break_bar / -log(1 - target)))
    low = _furthest(levels, to_hold, budget, budget)
    high = _furthest(levels[::-1], to_break, budget, brisk)
    if low is None:
        return None if high is None else (high, "break")
    if high is None:
        return low, "hold"
    low_rate, high_rate = e_process.pessimistic.rate(low), e_process.optimistic.rate(high)
    hold_pace = divergence(max(low_rate, target), target) / e_process.need_to_hold(low)
    break_pace = divergence(min(high_rate, target), target) / e_process.need_to_break(high)
    holding = HOLD_WORTH * (low - e_process.held) * hold_pace
    return (low, "hold") if holding > (e_process.broken - high) * break_pace else (high, "break")


def _furthest(
    levels: list[int], chance: Callable[[int, float], float], budget: int, trials: float
) -> int | None:
    if not levels or (nearest := chance(levels[0], budget)) < LONG_SHOT:
        return None
    enough = REACH * nearest
    return levels[bisect_left(levels, True, lo=1, key=lambda level: chance(level, trials) < enough) - 1]
