"""Whether a trial kept to its task's `budget`."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from hardknock_chaos.campaign.model.prices import Price, priced
from hardknock_chaos.campaign.model.tasks import Budget
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.units import exact_duration
from hardknock_chaos.history import Billed, Exchange, Fired, History
from hardknock_chaos.history.exchanges import in_a_row


class _Cost(NamedTuple):
    at_least: float
    doubt: str | None
    """Why it may be more."""


@dataclass(frozen=True)
class BudgetRules:
    """A budget, with what it takes to tell a trial's cost."""

    budget: Budget
    prices: Mapping[str, Price] = field(default_factory=dict)
    replayed: Collection[str] = ()
    """The services that a recording may have answered for."""

    def overrun(self, history: History) -> str | None:
        """A sentence with each bound that the trial surely exceeded, and its figure."""
        clauses = list(self._overruns(history))
        return f"Over budget: {'; '.join(clauses)}." if clauses else None

    def doubt(self, history: History) -> str | None:
        """Why the trial cannot be said to have kept to the bound on its cost."""
        if self.budget.cost is None or not (why := self._cost(history).doubt):
            return None
        return f"Its cost cannot be held against the budget of {_dollars(self.budget.cost)}: {why}."

    def _overruns(self, history: History) -> Iterator[str]:
        budget = self.budget
        if budget.cost is not None and (cost := self._cost(history)).at_least > budget.cost:
            figure = ("at least " if cost.doubt else "") + _dollars(cost.at_least)
            yield f"it cost {figure}, and the budget is {_dollars(budget.cost)}"
        if budget.duration and (end := history.last_exit()) and round(end.at_ms) > budget.duration * 1000:
            took = exact_duration(round(end.at_ms) / 1000)
            yield f"it took {took}, and the budget is {exact_duration(budget.duration)}"
        if budget.attempts and (rows := [in_a_row(step) for step in history.steps()]):
            row = max(rows, key=_sendings)
            if (made := _sendings(row)) > budget.attempts:
                resent = f" ({made - len(row)} by a reflex)" if made > len(row) else ""
                attempts = f"{made} attempts{resent} at {row[0].label}"
                yield f"it made {attempts}, and the budget is {budget.attempts}"

    def _cost(self, history: History) -> _Cost:
        end = history.last_exit()
        # A bill with no request of the agent's, after its end, is a check's.
        bills = [each for each in history.of(Billed) if each.request or not end or each.at_ms <= end.at_ms]
        bills += self._replayed_bills(history)
        # A fault can keep every call from the model. With none, the agent must have gone round the gateway.
        if not (bills or any(history.of(Fired)) or any(each.asks_a_model for each in history.exchanges())):
            return _Cost(0, "no call to a model passed the gateway. Put the model under `services`")
        known = round(sum(bill.cost or 0 for bill in bills if not bill.estimated), 9)
        return _Cost(known, next(filter(None, map(_doubt_about, bills)), None))

    def _replayed_bills(self, history: History) -> Iterator[Billed]:
        """What the replayed generations would have cost. Nothing was paid, so the history has no bill."""
        billed = grouped(history.of(Billed), lambda bill: bill.request)
        for step in history.steps() if self.replayed else ():
            request = step[0].request
            if not step[0].asks_a_model or request.service not in self.replayed:
                continue
            bill = Billed(service=request.service, asked=request.model)
            replies = (each.reply for each in step if each.reply and each.reply.ok)
            if reply := next((each for each in replies if each.input_tokens is not None), None):
                bill.answered, bill.cached_input_tokens = reply.model, reply.cached_input_tokens or 0
                bill.input_tokens, bill.output_tokens = reply.input_tokens or 0, reply.output_tokens or 0
            else:
                bill.unseen = "no replayed reply to one of its calls said what it used"
            for each in step:
                is_refused = each.reply is not None and each.reply.is_own_refusal
                yield from [priced(bill, self.prices)] * (
                    len(each.forwards) - len(billed[each.number]) - is_refused
                )


def _sendings(row: list[Exchange]) -> int:
    return sum(len(each.sendings) for each in row)


def _doubt_about(bill: Billed) -> str | None:
    if bill.cost is None:
        return (
            f"{bill.answered or bill.asked or bill.path or 'its model'} has no price. Add one under `prices`"
        )
    return bill.unseen or ("a reply ended without saying what it used" if bill.estimated else None)


def _dollars(amount: float) -> str:
    """With all its digits, so that a figure never reads the same as its bound."""
    whole, _, part = f"{amount:,.9f}".partition(".")
    return f"${whole}.{part.rstrip('0'):0<2}"
