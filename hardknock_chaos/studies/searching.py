"""A line that is searched: the certified search, told of a campaign's trials."""

from hardknock_chaos import seeds
from hardknock_chaos.results import Basis, Envelope, Level, Trial
from hardknock_chaos.studies.allowance import Allowance
from hardknock_chaos.studies.conditions import Line
from hardknock_chaos.studies.counts import Outcome, point
from hardknock_chaos.studies.line import LineStudy
from hardknock_chaos.studies.search.search import Search, Ticket
from hardknock_chaos.studies.study import Order


class SearchStudy(LineStudy):
    def __init__(self, line: Line, target: float, confidence: float, seed: int) -> None:
        super().__init__(line)
        self.allowance = Allowance(0, ())
        self.search = Search(len(line.rungs), target, confidence, seeds.derive(seed, line.name, line.fixed))
        self._in_flight: dict[tuple[Level | None, int], Ticket] = {}

    def ask(self) -> Order | None:
        ticket = self.search.ask(self.allowance.left_for(self))
        if ticket is None:
            if not self._in_flight:
                self.allowance.release(self)
            return None
        self.allowance.spend(self)
        order = self.order(rung := self.line.rungs[ticket.level], adaptive=True)
        self._in_flight[rung, order.repeat] = ticket
        return order

    def tell(self, order: Order, trial: Trial) -> None:
        self.count(trial)
        ticket = self._in_flight.pop((self.line.rung_of(trial), order.repeat))
        if trial.cancelled:
            self.search.withdraw(ticket)
        else:
            self.search.tell(ticket, self.result_of(trial))

    @property
    def is_complete(self) -> bool:
        """Whatever its budget was, its claim stands."""
        return True

    def envelope(self, basis: Basis, control_ms: float | None, *, exercised: bool) -> Envelope:
        claim, rungs = self.search.claim(), self.line.rungs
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
            dips=[level for index in claim.dips if (level := rungs[index]) is not None],
            best_guess=rung(claim.best_guess) if exercised else None,
            passes_needed=claim.passes_needed if exercised else None,
            points=[
                point(level, self.by_rung[level], outcome(index), control_ms)
                for index, level in enumerate(rungs)
            ],
        )
