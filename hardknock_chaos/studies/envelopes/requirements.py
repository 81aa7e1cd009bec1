"""Deciding a `require`. It is never read off a few repeats: trials are added until it is certified."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.results import Basis, Caveat, Coverage, Level, Requirement, Trial
from hardknock_chaos.results.base import RECORDED
from hardknock_chaos.studies.coverage.placing import FIRST, Rung, Site
from hardknock_chaos.studies.coverage.summary import coverage_of
from hardknock_chaos.studies.envelopes.line import LineStudy
from hardknock_chaos.studies.envelopes.required_level import SHARE_OF_SECOND_CHANCE, Outcome, RequiredLevel
from hardknock_chaos.studies.envelopes.search_study import SearchStudy
from hardknock_chaos.studies.preflight.controls import ControlStudy
from hardknock_chaos.studies.sample import may_hide_a_failure, possibly_succeeded, surely_succeeded
from hardknock_chaos.studies.search.audit import levels_to_visit
from hardknock_chaos.studies.series import Cell, Series, still_to_run
from hardknock_chaos.studies.study import Subject

_Place = tuple[LineStudy, Rung]


@dataclass(frozen=True)
class Grounds:
    """The trials that speak for an outcome."""

    outcome: Outcome
    place: _Place | None
    trials: Sequence[Trial]
    level: RequiredLevel | None = None
    by_search: bool = False
    site: Site = FIRST
    """The step that missed."""
    certifying: Sequence[Cell] = ()

    @property
    def passes_needed(self) -> int:
        return self.level.passes_needed if self.level else int(self.outcome == "undecided")


class RequirementStudy:
    """Until it is laid out, as when its profile was skipped, it is undecided."""

    def __init__(self, campaign: Campaign, controls: ControlStudy, profile: str | None) -> None:
        self.campaign = campaign
        self.subject: Subject = controls.subject
        self.profile = profile
        self._controls = controls
        self._level: Level | None = None
        self._from_searches: list[Grounds] = []
        self._tops: dict[LineStudy, int] = {}
        self._tested: dict[_Place | None, RequiredLevel] = {}

    @property
    def basis(self) -> Basis:
        if self.profile is None:
            return next((trial.basis for trial in self._controls.trials), self.campaign.basis)
        return self.campaign.basis

    @property
    def is_held_back_by_recording(self) -> bool:
        """Replays are one sample of the model, and a successful one. They cannot vouch for its success
        rate, nor outweigh live controls that fell short."""
        if self.basis not in RECORDED:
            return False
        live = [surely_succeeded(trial) for trial in self._controls.trials if trial.basis == "live"]
        return self.profile is None or sum(live) < self.campaign.target * len(live)

    def start_on_controls(self) -> None:
        if not self.is_held_back_by_recording:
            self._tested[None] = RequiredLevel(self.campaign, self._controls.cell, lambda: False)

    def start_on_lines(self, lines: Sequence[LineStudy], required: Level | str) -> None:
        """Lays out the levels that take a certificate whatever their trials so far have shown."""
        for study in lines:
            rungs = study.line.rungs
            top = len(rungs) - 1 if isinstance(required, str) else rungs.index(required)
            self._level, self._tops[study] = rungs[top], top
            study.steps.learn_steps()
            if isinstance(study, SearchStudy):
                study.objections = partial(self._objections, study)
            if not study.line.profile.is_ordered:
                for rung in rungs[: top + 1]:
                    self._test(study, rung)
            elif grounds := _decided_by(study, top):
                self._from_searches.append(grounds)
            else:
                self._test(study, rungs[top], SHARE_OF_SECOND_CHANCE if isinstance(study, SearchStudy) else 1)

    def audit_trials(self) -> list[Series]:
        """One trial of each required level that a search left untried."""
        untried = (study.steps.cell(rung) for study, rung in self._in_doubt() if not study.trials_at(rung))
        return [] if self.is_missed else [Series(cell, partial(still_to_run, cell, 1)) for cell in untried]

    def follow_up(self) -> list[RequiredLevel]:
        """Adds the levels that the trials since the last call have put in doubt, and returns them."""
        for study, top in self._tops.items():
            if not self.is_missed and (grounds := _decided_by(study, top)) and grounds.outcome == "missed":
                self._from_searches.append(grounds)
        return [self._test(study, rung) for study, rung in list(self._in_doubt()) if study.trials_at(rung)]

    def _test(self, study: LineStudy, rung: Rung, share_of_risk: float = 1) -> RequiredLevel:
        level = RequiredLevel(self.campaign, (study.steps, rung), lambda: self.is_missed, share_of_risk)
        self._tested[study, rung] = level
        return level

    def _in_doubt(self) -> Iterator[_Place]:
        """The required levels that nothing tests yet, and for which a harder one cannot vouch."""
        for study, top in self._tops.items():
            due = set(levels_to_visit(len(study.line.rungs)))
            for index, rung in enumerate(study.line.rungs[: top + 1]):
                cells = study.steps.cells[rung].values()
                has_failed = any(False in cell.sure for cell in cells)
                is_unseen = index in due and not any(cell.sample.results for cell in cells)
                if (has_failed or is_unseen) and (study, rung) not in self._tested:
                    yield study, rung

    def _objections(self, study: LineStudy) -> dict[Rung, str]:
        """The levels that are missed, or are failing and were not merely dropped as another decided."""
        levels = {rung: self._tested.get((study, rung)) for rung in study.line.rungs}
        return {
            rung: level.outcome
            for rung, level in levels.items()
            if level
            and level.outcome != "met"
            and (level.outcome == "missed" or (level.is_failing and (level.has_asked or not self.is_missed)))
        }

    @property
    def required_levels(self) -> list[RequiredLevel]:
        """The levels that take a certificate, mildest first on each line."""
        return [self._tested[place] for place in self._places()]

    def _places(self) -> list[_Place | None]:
        in_order = ((study, rung) for study in self._tops for rung in study.line.rungs)
        return [place for place in (None, *in_order) if place in self._tested]

    @property
    def is_missed(self) -> bool:
        outcomes = [each.outcome for each in self._from_searches]
        return "missed" in outcomes or any(each.outcome == "missed" for each in self._tested.values())

    @property
    def wants_more(self) -> bool:
        return bool(self._tested or self._tops) and self._outcome == "undecided"

    @property
    def _outcome(self) -> Outcome:
        outcomes = {each.outcome for each in self._grounds()}
        return "missed" if "missed" in outcomes else "met" if outcomes == {"met"} else "undecided"

    def requirement(self, *, exercised: bool) -> Requirement:
        """Without `exercised`, some fault never fired, and passes prove nothing."""
        outcome = self._outcome
        deciding = [each for each in self._grounds() if each.outcome == outcome]
        stuck = [each for each in deciding if each.level and each.level.is_stuck]
        deciding = stuck or deciding
        can_be_met = exercised and not self.is_held_back_by_recording
        passes = sum(each.passes_needed for each in deciding) if can_be_met and not stuck else 0
        at = -1 if outcome == "met" else 0  # The hardest level that holds, or the mildest that does not.
        shown = (
            deciding[at]
            if deciding
            else Grounds(outcome, None, () if self.profile else self._controls.trials)
        )
        failed = [trial for trial in shown.trials if not possibly_succeeded(trial)]
        return Requirement(
            agent=self.subject.agent,
            task=self.subject.task,
            profile=self.profile,
            outcome="undecided" if outcome == "met" and not can_be_met else outcome,
            level=self._level,
            decided_at=shown.place[1] if shown.place else self._level,
            fixed=shown.place[0].line.fixed if shown.place else {},
            by_search=shown.by_search,
            successes=sum(map(surely_succeeded, shown.trials)),
            failures=len(failed),
            unjudged=sum(may_hide_a_failure(trial) and not trial.cancelled for trial in shown.trials),
            passes_needed=passes or None,
            example=failed[0].id if failed else None,
            basis=self.basis,
            coverage=_coverage(shown) if outcome != "met" else _least_coverage(deciding),
        )

    def caveat(self, *, exercised: bool) -> Caveat | None:
        """Why it is undecided, if it is."""
        if self.requirement(exercised=exercised).outcome != "undecided":
            return None
        whose = f"the `require` of {self.profile}" if self.profile else "the task's `require`"
        code, fix = "require_undecided", "If a limit ended it, raise that. Then continue with --resume."
        why = "the run ended before it had enough trials"
        stuck = [each.trials for each in self._grounds() if each.level and each.level.is_stuck]
        if self.is_held_back_by_recording:
            code, fix = "require_on_recording", "Take `replay` off the model to test it."
            why = "replays of one conversation say nothing of how often the live model succeeds"
            if self.profile:
                why += ", and its live controls fell short of the target"
        elif (
            trials := stuck[0]
            if stuck
            else []
            if exercised
            else [t for each in self._tops for t in each.trials]
        ):
            last = next(filter(may_hide_a_failure, reversed(trials)), trials[-1])
            is_silent = not may_hide_a_failure(last)
            why = "a fault never fired" if is_silent else "its trials could not be judged"
            fix = f"See what the agent did with: hardknock-chaos show {last.retry_of or last.id}"
        return Caveat(code=code, text=f"{whose} is undecided: {why}.", fix=fix, unsound=True)

    def _grounds(self) -> Iterator[Grounds]:
        for place in self._places():
            level = self._tested[place]
            trials = level.latest.trials if level.latest else place[0].trials_at(place[1]) if place else []
            site = level.latest.request.placement if level.latest else FIRST
            met = [cell for cell, test in level.tests.items() if test.outcome == "met"]
            yield Grounds(level.outcome, place, trials, level, site=site, certifying=met)
        yield from self._from_searches
        for study, rung in self._in_doubt():
            yield Grounds("undecided", (study, rung), study.trials_at(rung))


def _least_coverage(met: Sequence[Grounds]) -> Coverage | None:
    """A ladder over `at` covers a step with each level. Otherwise the claim is the least covered level's."""
    study, _ = met[-1].place or (None, None)
    if study and (study.line.axis or "").endswith(".at"):
        own = [each for each in met if each.place and each.place[0] is study]
        cells = [cell for each in own for cell in each.certifying]
        return coverage_of(study.steps, [each.place[1] for each in own if each.place], certifying=cells)
    return min(filter(None, map(_coverage, reversed(met))), key=lambda each: each.certified, default=None)


def _coverage(grounds: Grounds) -> Coverage | None:
    if grounds.place is None:
        return None
    study, rung = grounds.place
    if grounds.outcome == "missed":
        return coverage_of(study.steps, (), (rung, grounds.site))
    return coverage_of(study.steps, [rung], certifying=grounds.certifying)


def _decided_by(study: LineStudy, top: int) -> Grounds | None:
    """What a search's own claim says of the levels up to `top`."""
    if not isinstance(study, SearchStudy) or not study.line.profile.is_ordered:
        return None
    claim, rungs = study.claim(), study.line.rungs
    holds = claim.certified and claim.holds_up_to is not None and claim.holds_up_to >= top
    outcome: Outcome
    if claim.breaks_at is not None and claim.breaks_at <= top:
        # Failures at a milder level count against a harder one, as passes at a harder one count for a milder.
        start = 0 if claim.holds_up_to is None else claim.holds_up_to + 1
        outcome, at, evidence = "missed", claim.breaks_at, rungs[start : claim.breaks_at + 1]
    elif holds and study.certifies_every_step:
        outcome, at, evidence = "met", top, rungs[top : (claim.holds_up_to or 0) + 1]
    else:
        return None
    trials = [trial for rung in evidence for trial in study.evidence_at(rung)]
    site, cells = study.weakest_at(rungs[at]), list(study.certifying(at))
    return Grounds(outcome, (study, rungs[at]), trials, by_search=True, site=site, certifying=cells)
