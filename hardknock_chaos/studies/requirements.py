"""Deciding a `require`. It is never read off a few repeats: trials are added until it is certified."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.results import Level, Requirement, Trial
from hardknock_chaos.studies.controls import ControlStudy
from hardknock_chaos.studies.line import LineStudy, result_of
from hardknock_chaos.studies.search.certificate import Certificate
from hardknock_chaos.studies.search.search import Result, Ticket
from hardknock_chaos.studies.searching import SearchStudy
from hardknock_chaos.studies.study import Order, Subject

Outcome = Literal["met", "missed", "undecided"]


class Condition:
    """One level that must hold. The trials that it already has count, in the order of their launch."""

    def __init__(
        self,
        owner: "RequirementStudy",
        level: Level | None,
        trials: Sequence[Trial],
        next_order: Callable[[], Order],
        count: Callable[[Trial], None],
        read: Callable[[Trial], Result],
    ) -> None:
        self.level = level
        self.trials = trials
        self.certificate = Certificate(owner.campaign.target, owner.campaign.confidence)
        self._owner = owner
        self._next_order = next_order
        self._count = count
        self._read = read
        self._in_flight: dict[int, Ticket] = {}
        for trial in sorted(trials, key=lambda trial: trial.repeat):
            self.certificate.recall(read(trial))

    def ask(self) -> Order | None:
        if self._owner.outcome != "undecided" or (ticket := self.certificate.ask()) is None:
            return None
        order = self._next_order()
        self._in_flight[order.repeat] = ticket
        return order

    def tell(self, order: Order, trial: Trial) -> None:
        self._count(trial)
        ticket = self._in_flight.pop(order.repeat)
        if trial.cancelled:
            self.certificate.withdraw(ticket)
        else:
            self.certificate.tell(ticket, self._read(trial))


class RequirementStudy:
    """Until it is laid out, as when its profile was skipped, it is undecided."""

    def __init__(self, campaign: Campaign, subject: Subject, profile: str | None) -> None:
        self.campaign = campaign
        self.subject = subject
        self.profile = profile
        self.conditions: list[Condition] = []
        self._level: Level | None = None
        self._laid_out = False
        self._broken_by_a_search: tuple[Level | None, Sequence[Trial]] | None = None

    def of_controls(self, controls: ControlStudy) -> None:
        read = partial(result_of, has_faults=False)
        self.conditions = [
            Condition(self, None, controls.trials, controls.extra_order, controls.trials.append, read)
        ]
        self._laid_out = True

    def of_lines(self, lines: Sequence[LineStudy], required: Level | str) -> None:
        for study in lines:
            rungs = study.line.rungs
            top = len(rungs) - 1 if isinstance(required, str) else rungs.index(required)
            self._level = rungs[top]
            self.conditions += self._conditions(study, top)
        self._laid_out = True

    def _conditions(self, study: LineStudy, top: int) -> Iterator[Condition]:
        rungs, held = study.line.rungs, -1
        if isinstance(study, SearchStudy) and (claim := study.search.claim()).certified:
            held = -1 if claim.holds_up_to is None else claim.holds_up_to
            if claim.breaks_at is not None and claim.breaks_at <= top:
                broken = [trial for rung in rungs[claim.breaks_at :] for trial in study.by_rung[rung]]
                self._broken_by_a_search = rungs[claim.breaks_at], broken
        for index, rung in enumerate(rungs[: top + 1]):
            trials = study.by_rung[rung]
            if (index == top and held < top) or any(trial.verdict == "fail" for trial in trials):
                next_order = partial(study.order, rung, adaptive=True)
                yield Condition(self, rung, trials, next_order, study.count, study.result_of)

    @property
    def outcome(self) -> Outcome:
        outcomes = {condition.certificate.outcome for condition in self.conditions}
        if self._broken_by_a_search or "missed" in outcomes:
            return "missed"
        return "met" if self._laid_out and "undecided" not in outcomes else "undecided"

    def requirement(self, *, exercised: bool) -> Requirement:
        """Without `exercised`, some fault never fired, and passes prove nothing."""
        outcome = "undecided" if self.outcome == "met" and not exercised else self.outcome
        deciding = [each for each in self.conditions if each.certificate.outcome == outcome]
        level, trials = self._broken_by_a_search or next(
            ((each.level, each.trials) for each in deciding[:: -1 if outcome == "met" else 1]),
            (self._level, ()),
        )
        needed = [each.certificate.passes_needed for each in deciding] if outcome == "undecided" else []
        return Requirement(
            agent=self.subject.agent,
            task=self.subject.task,
            profile=self.profile,
            outcome=outcome,
            level=self._level,
            decided_at=level,
            successes=sum(trial.succeeded for trial in trials),
            failures=sum(trial.verdict == "fail" for trial in trials),
            passes_needed=sum(filter(None, needed)) or None,
            example=next((trial.id for trial in trials if trial.verdict == "fail"), None),
        )
