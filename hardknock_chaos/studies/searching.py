"""A line that is searched: the certified search, told of a campaign's trials."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from hardknock_chaos import seeds
from hardknock_chaos.results import Basis, Envelope, Level, Trial
from hardknock_chaos.studies.allowance import Allowance
from hardknock_chaos.studies.counts import Outcome, point
from hardknock_chaos.studies.line import Line
from hardknock_chaos.studies.line_study import LineStudy
from hardknock_chaos.studies.search.search import AUDIT_SPARE, Claim, Search, Ticket
from hardknock_chaos.studies.study import Order


class SearchStudy(LineStudy):
    def __init__(self, line: Line, target: float, confidence: float, seed: int) -> None:
        super().__init__(line)
        self.allowance = Allowance(0, ())
        own_seed = seeds.derive(seed, line.name, line.fixed)
        self._new_search = partial(Search, len(line.rungs), target, confidence, own_seed)
        self.search = self._new_search()
        self.is_starved = False
        """It stopped because the trials that it was offered could certify nothing more."""
        self._least = 0
        self._in_flight: dict[tuple[Level | None, int], Ticket] = {}

    def ask(self) -> Order | None:
        ticket = self.search.ask(self.allowance.left_for(self, self._least))
        if ticket is None:
            if not self._in_flight:
                self.allowance.release(self)
                self.is_starved = not self.search.is_settled
                # Every search gets an equal share first: finding where it breaks is cheap.
                self._least = self.search.claim().passes_needed + AUDIT_SPARE if self.is_starved else 0
            return None
        self.is_starved = False
        self.allowance.spend(self, self._least)
        order = self.order(rung := self.line.rungs[ticket.level], adaptive=True)
        self._in_flight[rung, order.repeat] = ticket
        if ticket.number == 1:
            return replace(order, series=tuple(map(self.line.levels_at, self.line.rungs)))
        return order

    def tell(self, order: Order, trial: Trial) -> None:
        if order.recalled:
            self._recall(order.recalled)
            return
        self.count(trial)
        ticket = self._in_flight.pop((self.line.rung_of(trial), order.repeat))
        if trial.cancelled:
            self.search.withdraw(ticket)
        else:
            self.search.tell(ticket, self.result_of(trial))

    def _recall(self, trials: Sequence[Trial]) -> None:
        self.search = self._new_search()
        (rung, _), _ = self._in_flight.popitem()
        self._repeats_used[rung] -= 1
        for trial in trials:
            self.count(trial)
            result = self.result_of(trial) if trial.is_finished else None
            self.search.recall(self.line.rungs.index(self.line.rung_of(trial)), result)
        finished = sum(trial.is_finished for trial in trials)
        for _ in range(finished - 1):  # The order that they answer was paid for.
            self.allowance.spend(self)

    @property
    def is_complete(self) -> bool:
        """Whatever its budget was, its claim stands."""
        return True

    def _claim(self) -> Claim:
        """The search's own claim, cut where the trials that a `require` added speak against it."""
        claim = self.search.claim()
        conditions = self.requirement.conditions_of(self) if self.requirement else []
        against = {
            self.line.rungs.index(each.level): each.certificate.outcome
            for each in conditions
            if each.speaks_against
        }
        held = -1 if claim.holds_up_to is None else claim.holds_up_to
        first = min(against, default=len(self.line.rungs))
        below = first - 1 if first else None
        if first <= held:
            dips = {index for index, outcome in against.items() if index <= held and outcome == "missed"}
            claim = replace(
                claim,
                holds_up_to=below,
                breaks_at=None if dips else claim.breaks_at,
                dips=tuple(sorted({*claim.dips, *dips})),
                certified=claim.certified and against[first] == "missed",
            )
        if claim.best_guess is not None and first <= claim.best_guess:
            claim = replace(claim, best_guess=below, passes_needed=0)
        return claim

    def envelope(self, basis: Basis, control_ms: float | None, *, exercised: bool) -> Envelope:
        claim, rungs = self._claim(), self.line.rungs
        held = claim.holds_up_to if exercised else None

        def outcome(index: int) -> Outcome:
            if index in claim.dips or (claim.breaks_at is not None and index >= claim.breaks_at):
                return "broke"
            return "held" if held is not None and index <= held else "unknown"

        def rung(index: int | None) -> Level | None:
            return None if index is None else rungs[index]

        return Envelope(
            **self.line.heading(basis),
            holds_up_to=rung(held),
            breaks_at=rung(claim.breaks_at),
            certified=claim.certified and (held is not None or claim.breaks_at is not None),
            exercised=exercised,
            dips=[level for index in claim.dips if (level := rungs[index]) is not None],
            best_guess=rung(claim.best_guess) if exercised else None,
            passes_needed=claim.passes_needed if exercised else None,
            points=[
                point(level, self.by_rung[level], outcome(index), control_ms)
                for index, level in enumerate(rungs)
            ],
        )
