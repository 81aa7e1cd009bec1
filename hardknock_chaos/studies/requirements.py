"""Deciding a `require`. It is never read off a few repeats: trials are added until it is certified."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.results import Level, Levels, Requirement, Trial
from hardknock_chaos.studies.controls import ControlStudy
from hardknock_chaos.studies.line_study import LineStudy, result_of
from hardknock_chaos.studies.search.audit import levels_to_visit
from hardknock_chaos.studies.search.certificate import Certificate
from hardknock_chaos.studies.search.ledger import HOLDING_SHARE
from hardknock_chaos.studies.search.search import Result, Ticket
from hardknock_chaos.studies.searching import SearchStudy
from hardknock_chaos.studies.study import Order, Subject
from hardknock_chaos.verdicts.judge import may_hide_a_failure

Outcome = Literal["met", "missed", "undecided"]
_Place = tuple[LineStudy, Level | None]


class RequiredLevel:
    """One level that must hold. The trials that it already has count, in the order of their launch."""

    def __init__(
        self,
        owner: "RequirementStudy",
        level: Level | None,
        trials: Sequence[Trial],
        next_order: Callable[[], Order],
        count: Callable[[Trial], None],
        read: Callable[[Trial], Result],
        fixed: Levels | None = None,
        share_of_risk: float = 1,
    ) -> None:
        risk = (1 - owner.campaign.confidence) * share_of_risk
        self.fixed = fixed or {}
        self.level = level
        self.trials = trials
        self.certificate = Certificate(owner.campaign.target, 1 - risk)
        self._owner = owner
        self._next_order = next_order
        self._count = count
        self._read = read
        self._in_flight: dict[int, Ticket] = {}
        self._has_asked = False
        for trial in sorted(trials, key=lambda trial: trial.repeat):
            self._recall(trial)

    @property
    def speaks_against(self) -> bool:
        """It is missed, or it is failing and was not merely dropped because another level decided."""
        if self.certificate.outcome != "undecided":
            return self.certificate.outcome == "missed"
        judged = [trial.succeeded for trial in self.trials if trial.judged]
        is_failing = sum(judged) < self._owner.campaign.target * len(judged)
        return is_failing and (self._has_asked or not self._owner.is_missed)

    @property
    def is_stuck(self) -> bool:
        """Its trials say nothing of the fault, so more of them would not help."""
        unjudged = [not trial.judged for trial in self.trials if not trial.cancelled]
        is_blank = bool(unjudged) and all(unjudged) and self.certificate.outcome == "undecided"
        return self.certificate.gave_up or is_blank

    def ask(self) -> Order | None:
        if self._owner.is_missed or (ticket := self.certificate.ask()) is None:
            return None
        order = self._next_order()
        if not self._has_asked:
            order = replace(order, series=(order.levels,))
        self._has_asked = True
        self._in_flight[order.repeat] = ticket
        return order

    def tell(self, order: Order, trial: Trial) -> None:
        self._count(trial)
        ticket = self._in_flight.pop(order.repeat)
        if trial.cancelled or (order.recalled and not trial.is_finished):
            self.certificate.withdraw(ticket)
        else:
            self.certificate.tell(ticket, self._read(trial))
        for later in order.recalled[1:]:
            self._next_order()  # Its repeat is taken.
            self._count(later)
            self._recall(later)

    def _recall(self, trial: Trial) -> None:
        self.certificate.recall(None if trial.cancelled else self._read(trial))


class Visit:
    """One trial of a required level that a search left untried."""

    def __init__(self, study: LineStudy, rung: Level | None) -> None:
        self._study = study
        self._rungs = [rung]

    def ask(self) -> Order | None:
        return self._study.order(self._rungs.pop(), adaptive=True) if self._rungs else None

    def tell(self, order: Order, trial: Trial) -> None:
        self._study.count(trial)


@dataclass(frozen=True)
class Grounds:
    """The trials that speak for an outcome."""

    outcome: Outcome
    level: Level | None
    fixed: Levels
    trials: Sequence[Trial]
    passes_needed: int = 0
    is_stuck: bool = False
    by_search: bool = False


class RequirementStudy:
    """Until it is laid out, as when its profile was skipped, it is undecided."""

    def __init__(self, campaign: Campaign, subject: Subject, profile: str | None) -> None:
        self.campaign = campaign
        self.subject = subject
        self.profile = profile
        self._with_no_fault: list[RequiredLevel] = []
        self._level: Level | None = None
        self._from_searches: list[Grounds] = []
        self._tops: dict[LineStudy, int] = {}
        self._tested: dict[_Place, RequiredLevel] = {}

    def of_controls(self, controls: ControlStudy) -> None:
        read = partial(result_of, has_faults=False)
        self._with_no_fault = [
            RequiredLevel(self, None, controls.trials, controls.extra_order, controls.trials.append, read)
        ]

    def of_lines(self, lines: Sequence[LineStudy], required: Level | str) -> None:
        """Lays out the levels that take a certificate whatever their trials so far have shown."""
        for study in lines:
            rungs = study.line.rungs
            top = len(rungs) - 1 if isinstance(required, str) else rungs.index(required)
            self._level, self._tops[study], study.requirement = rungs[top], top, self
            if not study.line.profile.is_ordered:
                for rung in rungs[: top + 1]:
                    self._test(study, rung)
            elif grounds := _decided_by(study, top):
                self._from_searches.append(grounds)
            elif not isinstance(study, SearchStudy):
                self._test(study, rungs[top])
            else:
                # The search has had its chance to pass this level wrongly: this gets the risk that is left.
                self._test(study, rungs[top], (1 - HOLDING_SHARE) / HOLDING_SHARE)

    def visits(self) -> list[Visit]:
        untried = (place for place in self._in_doubt() if not _has_trials(*place))
        return [] if self.is_missed else [Visit(*place) for place in untried]

    def follow_up(self) -> list[RequiredLevel]:
        """Adds the levels that the trials since the last call have put in doubt, and returns them."""
        for study, top in self._tops.items():
            if not self.is_missed and (grounds := _decided_by(study, top)) and grounds.outcome == "missed":
                self._from_searches.append(grounds)
        return [self._test(*place) for place in list(self._in_doubt()) if _has_trials(*place)]

    def _test(self, study: LineStudy, rung: Level | None, share_of_risk: float = 1) -> RequiredLevel:
        trials, order = study.by_rung[rung], partial(study.order, rung, adaptive=True)
        level = RequiredLevel(
            self, rung, trials, order, study.count, study.result_of, study.line.fixed, share_of_risk
        )
        self._tested[study, rung] = level
        return level

    def _in_doubt(self) -> Iterator[_Place]:
        """The required levels that nothing tests yet, and for which a harder one cannot vouch."""
        for study, top in self._tops.items():
            due = set(levels_to_visit(len(study.line.rungs)))
            for index, rung in enumerate(study.line.rungs[: top + 1]):
                trials = [trial for trial in study.by_rung[rung] if trial.is_finished]
                has_failed = any(trial.verdict == "fail" for trial in trials)
                is_unseen = all(map(may_hide_a_failure, trials)) if trials else index in due
                if (has_failed or is_unseen) and (study, rung) not in self._tested:
                    yield study, rung

    @property
    def conditions(self) -> list[RequiredLevel]:
        """The levels that take a certificate, mildest first on each line."""
        return self._with_no_fault or [level for study in self._tops for level in self.conditions_of(study)]

    def conditions_of(self, study: LineStudy) -> list[RequiredLevel]:
        return [level for rung in study.line.rungs if (level := self._tested.get((study, rung)))]

    @property
    def is_laid_out(self) -> bool:
        return bool(self._with_no_fault or self._tops)

    @property
    def is_missed(self) -> bool:
        levels = self._with_no_fault or self._tested.values()
        by_search = any(each.outcome == "missed" for each in self._from_searches)
        return by_search or any(each.certificate.outcome == "missed" for each in levels)

    @property
    def outcome(self) -> Outcome:
        outcomes = {each.outcome for each in self._grounds()}
        return "missed" if "missed" in outcomes else "met" if outcomes == {"met"} else "undecided"

    def requirement(self, *, exercised: bool) -> Requirement:
        """Without `exercised`, some fault never fired, and passes prove nothing."""
        outcome = self.outcome
        deciding = [each for each in self._grounds() if each.outcome == outcome]
        stuck = [each for each in deciding if each.is_stuck]
        deciding = stuck or deciding
        passes = sum(each.passes_needed for each in deciding) if exercised and not stuck else 0
        at = -1 if outcome == "met" else 0  # The hardest level that holds, or the mildest that does not.
        shown = deciding[at] if deciding else Grounds(outcome, self._level, {}, ())
        return Requirement(
            agent=self.subject.agent,
            task=self.subject.task,
            profile=self.profile,
            outcome="undecided" if outcome == "met" and not exercised else outcome,
            level=self._level,
            decided_at=shown.level,
            fixed=shown.fixed,
            by_search=shown.by_search,
            successes=sum(trial.succeeded for trial in shown.trials),
            failures=sum(trial.verdict == "fail" for trial in shown.trials),
            passes_needed=passes or None,
            example=next((trial.id for trial in shown.trials if trial.verdict == "fail"), None),
        )

    def _grounds(self) -> Iterator[Grounds]:
        for each in self.conditions:
            outcome, passes = each.certificate.outcome, each.certificate.passes_needed
            yield Grounds(outcome, each.level, each.fixed, each.trials, passes, each.is_stuck)
        yield from self._from_searches
        for study, rung in self._in_doubt():
            yield Grounds("undecided", rung, study.line.fixed, study.by_rung[rung], passes_needed=1)


def _has_trials(study: LineStudy, rung: Level | None) -> bool:
    return any(trial.is_finished for trial in study.by_rung[rung])


def _decided_by(study: LineStudy, top: int) -> Grounds | None:
    """What a search's own claim says of the levels up to `top`."""
    if not isinstance(study, SearchStudy) or not study.line.profile.is_ordered:
        return None
    claim, rungs = study.search.claim(), study.line.rungs
    outcome: Outcome
    if claim.breaks_at is not None and claim.breaks_at <= top:
        # Failures at a milder level count against a harder one, as passes at a harder one count for a milder.
        start = 0 if claim.holds_up_to is None else claim.holds_up_to + 1
        outcome, at, evidence = "missed", claim.breaks_at, rungs[start : claim.breaks_at + 1]
    elif claim.certified and claim.holds_up_to is not None and claim.holds_up_to >= top:
        outcome, at, evidence = "met", top, rungs[top : claim.holds_up_to + 1]
    else:
        return None
    trials = [trial for rung in evidence for trial in study.by_rung[rung]]
    return Grounds(outcome, rungs[at], study.line.fixed, trials, by_search=True)
