"""The study of a `require`, which adds trials until the outcome is certified."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.results import Basis, Caveat, Coverage, Level, MilderLevels, Requirement, Trial
from hardknock_chaos.results.base import RECORDED
from hardknock_chaos.studies.coverage.placing import FIRST, Rung, Site
from hardknock_chaos.studies.coverage.summary import coverage_of
from hardknock_chaos.studies.envelopes.line import LineStudy
from hardknock_chaos.studies.envelopes.required_level import SHARE_OF_SECOND_CHANCE, RequiredLevel
from hardknock_chaos.studies.envelopes.search_study import SearchStudy
from hardknock_chaos.studies.preflight.controls import ControlStudy
from hardknock_chaos.studies.sample import id_to_show, may_hide_a_failure, result_of, surely_succeeded
from hardknock_chaos.studies.search.audit import levels_to_visit
from hardknock_chaos.studies.series import Cell, Series, fixed_series
from hardknock_chaos.studies.stats.certificate import Outcome

_Place = tuple[LineStudy, Rung]
"""One level of one line. Where a place is None, the controls are meant."""


@dataclass(frozen=True)
class LevelOutcome:
    """The outcome at one required level, and the trials behind it."""

    outcome: Outcome
    place: _Place | None
    trials: Sequence[Trial]
    test: RequiredLevel | None = None
    by_search: bool = False
    missed_at: Site = FIRST
    certifying: Sequence[Cell] = ()

    @property
    def passes_needed(self) -> int:
        return self.test.passes_needed if self.test else int(self.outcome == "undecided")

    @property
    def is_stuck(self) -> bool:
        return self.test is not None and self.test.is_stuck


class RequirementStudy:
    """One `require` for one agent and task. It is met if every required level is, and missed if any is.

    The workflow calls a `start_on_` method, and then runs the studies that `audit_trials`, `required_levels`
    and `follow_up` return. If it is never started, as when its profile was skipped, it stays undecided.
    """

    def __init__(self, campaign: Campaign, controls: ControlStudy, profile: str | None) -> None:
        self.campaign = campaign
        self.subject = controls.subject
        self.profile = profile
        self._controls = controls
        self._level: Rung = None
        self._tops: dict[LineStudy, int] = {}  # for each line, the position of its hardest required level
        self._from_searches: list[LevelOutcome] = []
        self._tests: dict[_Place | None, RequiredLevel] = {}

    def start_on_controls(self) -> None:
        if not self._is_barred_by_replay:
            self._tests[None] = RequiredLevel(self.campaign, self._controls.cell, lambda: False)

    def start_on_lines(self, lines: Sequence[LineStudy], required: Level | str) -> None:
        """Set up a test of each required level, except where a harder level or a search decides it."""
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
            elif decided := _decided_by_search(study, top):
                self._from_searches.append(decided)
            else:
                self._test(study, rungs[top], SHARE_OF_SECOND_CHANCE if isinstance(study, SearchStudy) else 1)

    def audit_trials(self) -> list[Series]:
        """One trial of each required level that a search left untried."""
        untried = (study.steps.cell(rung) for study, rung in self._in_doubt() if not study.trials_at(rung))
        return [] if self.is_missed else [fixed_series(cell, 1) for cell in untried]

    @property
    def required_levels(self) -> list[RequiredLevel]:
        """The tests that have been set up, mildest first on each line."""
        return [self._tests[place] for place in self._tested_places()]

    def follow_up(self) -> list[RequiredLevel]:
        """Set up and return tests of the levels that the latest trials have put in doubt."""
        for study, top in self._tops.items():
            decided = None if self.is_missed else _decided_by_search(study, top)
            if decided and decided.outcome == "missed":
                self._from_searches.append(decided)
        return [self._test(study, rung) for study, rung in list(self._in_doubt()) if study.trials_at(rung)]

    @property
    def trials(self) -> list[Trial]:
        """Those of the required levels or, with no profile, the controls."""
        if self.profile is None:
            return self._controls.trials
        places = ((study, rung) for study, top in self._tops.items() for rung in study.line.rungs[: top + 1])
        own = (trial for study, rung in places for trial in study.trials_at(rung))
        return [*own, *(trial for level in self._from_searches for trial in level.trials)]

    @property
    def is_missed(self) -> bool:
        outcomes = [each.outcome for each in self._from_searches]
        return "missed" in outcomes or any(each.outcome == "missed" for each in self._tests.values())

    @property
    def wants_more(self) -> bool:
        return bool(self._tests or self._tops) and self._decide()[0] == "undecided"

    def _decide(self) -> tuple[Outcome, list[LevelOutcome]]:
        """The outcome of the whole `require`, and the levels that have that outcome."""
        levels = list(self._level_outcomes())
        seen = {each.outcome for each in levels}
        outcome: Outcome = "missed" if "missed" in seen else "met" if seen == {"met"} else "undecided"
        return outcome, [each for each in levels if each.outcome == outcome]

    def requirement(self, *, exercised: bool) -> Requirement:
        """The result so far. If not `exercised`, some fault never fired, so passes prove nothing."""
        outcome, deciding = self._decide()
        stuck = [each for each in deciding if each.is_stuck]
        can_be_met = exercised and not self._is_barred_by_replay
        passes = sum(each.passes_needed for each in deciding) if can_be_met and not stuck else 0
        if deciding:  # Show the hardest level that holds, or the mildest that does not.
            shown = deciding[-1] if outcome == "met" else (stuck or deciding)[0]
        else:
            shown = LevelOutcome(outcome, None, () if self.profile else self._controls.trials)
        results = [result_of(trial) for trial in shown.trials]
        return Requirement(
            agent=self.subject.agent,
            task=self.subject.task,
            profile=self.profile,
            outcome="undecided" if outcome == "met" and not can_be_met else outcome,
            level=self._level,
            decided_at=shown.place[1] if shown.place else self._level,
            fixed=shown.place[0].line.fixed if shown.place else {},
            by_search=shown.by_search,
            successes=results.count("success"),
            failures=results.count("failure"),
            unjudged=results.count("unjudged"),
            passes_needed=passes or None,
            example=shown.trials[results.index("failure")].id if "failure" in results else None,
            basis=self._basis,
            coverage=_least_coverage(deciding) if outcome == "met" else _coverage(shown),
            milder=self._milder() if outcome == "met" and can_be_met else None,
            by_harder_level=outcome == "met" and any(map(self._rests_on_a_harder_level, self._tops)),
        )

    def _milder(self) -> MilderLevels | None:
        """Those of the line on which they were tried least."""
        lines = ((study, top) for study, top in self._tops.items() if study.line.profile.is_ordered)
        found = (study.milder_than(top + self._rests_on_a_harder_level(study)) for study, top in lines)
        return min(
            filter(None, found), key=lambda each: (-each.untried, each.least_trials or 0), default=None
        )

    def _rests_on_a_harder_level(self, study: LineStudy) -> bool:
        top = self._tops[study]
        is_tested = (study, study.line.rungs[top]) in self._tests
        return isinstance(study, SearchStudy) and not is_tested and study.claim().held > top

    def caveat(self, *, exercised: bool) -> Caveat | None:
        """Why the `require` is undecided, if it is."""
        if self.requirement(exercised=exercised).outcome != "undecided":
            return None
        whose = f"the `require` of {self.profile}" if self.profile else "the task's `require`"
        code, fix = "require_undecided", "If a limit ended it, raise that. Then continue with --resume."
        why = "the run ended before it had enough trials"
        if self._is_barred_by_replay:
            code, fix = "require_on_recording", "Take `replay` off the model to test it."
            why = "replays of one conversation say nothing of how often the live model succeeds"
            if self.profile:
                why += ", and its live trials fell short of the target"
        elif trials := self._useless_trials(exercised):
            last = next(filter(may_hide_a_failure, reversed(trials)), trials[-1])
            why = "its trials could not be judged" if may_hide_a_failure(last) else "a fault never fired"
            fix = f"See what the agent did with: hardknock-chaos show {id_to_show(last)}"
        return Caveat(code=code, text=f"{whose} is undecided: {why}.", fix=fix, unsound=True)

    def _useless_trials(self, exercised: bool) -> Sequence[Trial]:
        """The trials of a level that is stuck or, if some fault never fired, of every level."""
        if stuck := [each for each in self._level_outcomes() if each.is_stuck]:
            return stuck[0].trials
        return [] if exercised else [trial for study in self._tops for trial in study.trials]

    @property
    def _basis(self) -> Basis:
        controls = self._controls.trials
        return controls[0].basis if controls and self.profile is None else self.campaign.basis

    @property
    def _is_barred_by_replay(self) -> bool:
        """Replays are one sample of the model, and a successful one. They cannot show its success rate with
        no fault, nor outweigh live controls that fell short."""
        if self._basis not in RECORDED:
            return False
        live = [surely_succeeded(trial) for trial in self._controls.trials if trial.basis == "live"]
        return self.profile is None or sum(live) < self.campaign.target * len(live)

    def _test(self, study: LineStudy, rung: Rung, share_of_risk: float = 1) -> RequiredLevel:
        test = RequiredLevel(self.campaign, (study.steps, rung), lambda: self.is_missed, share_of_risk)
        self._tests[study, rung] = test
        return test

    def _tested_places(self) -> list[_Place | None]:
        in_order = ((study, rung) for study in self._tops for rung in study.line.rungs)
        return [place for place in (None, *in_order) if place in self._tests]

    def _in_doubt(self) -> Iterator[_Place]:
        """The required levels with no test, which have had a failure or still await the dip audit."""
        for study, top in self._tops.items():
            audited = set(levels_to_visit(len(study.line.rungs)))
            for level, rung in enumerate(study.line.rungs[: top + 1]):
                cells = study.steps.cells[rung].values()
                has_failed = any(False in cell.sure for cell in cells)
                is_unseen = level in audited and not any(cell.sample.results for cell in cells)
                if (has_failed or is_unseen) and (study, rung) not in self._tests:
                    yield study, rung

    def _objections(self, study: LineStudy) -> dict[Rung, str]:
        """The levels that are missed or failing, less those never pursued because another had missed."""
        found: dict[Rung, str] = {}
        for rung in study.line.rungs:
            if (test := self._tests.get((study, rung))) and test.outcome != "met":
                is_pursued = test.has_asked or not self.is_missed
                if test.outcome == "missed" or (test.is_failing and is_pursued):
                    found[rung] = test.outcome
        return found

    def _level_outcomes(self) -> Iterator[LevelOutcome]:
        for place in self._tested_places():
            test = self._tests[place]
            trials = test.latest.trials if test.latest else place[0].trials_at(place[1]) if place else []
            site = test.latest.request.placement if test.latest else FIRST
            met = [cell for cell, certificate in test.tests.items() if certificate.outcome == "met"]
            yield LevelOutcome(test.outcome, place, trials, test, missed_at=site, certifying=met)
        yield from self._from_searches
        for study, rung in self._in_doubt():
            yield LevelOutcome("undecided", (study, rung), study.trials_at(rung))


def _decided_by_search(study: LineStudy, top: int) -> LevelOutcome | None:
    """The outcome of the levels up to `top`, if the line is a search whose own claim decides them."""
    if not isinstance(study, SearchStudy) or not study.line.profile.is_ordered:
        return None
    claim, rungs = study.claim(), study.line.rungs
    outcome: Outcome
    # Failures at a milder level count against a harder one, as passes at a harder one count for a milder.
    if claim.breaks_at is not None and claim.breaks_at <= top:
        outcome, at, counted = "missed", claim.breaks_at, rungs[claim.held + 1 : claim.breaks_at + 1]
    elif claim.certified and claim.held >= top and study.certifies_every_step:
        outcome, at, counted = "met", top, rungs[top : claim.held + 1]
    else:
        return None
    trials = [trial for rung in counted for trial in study.trials_behind(rung)]
    site, cells = study.weakest_at(rungs[at]), list(study.certifying(at))
    return LevelOutcome(outcome, (study, rungs[at]), trials, by_search=True, missed_at=site, certifying=cells)


def _least_coverage(met: Sequence[LevelOutcome]) -> Coverage | None:
    """The coverage of the least covered level. On a ladder over `at`, each level adds a step instead."""
    study, _ = met[-1].place or (None, None)
    if study and (study.line.axis or "").endswith(".at"):
        own = [each for each in met if each.place and each.place[0] is study]
        cells = [cell for each in own for cell in each.certifying]
        return coverage_of(study.steps, [each.place[1] for each in own if each.place], certifying=cells)
    return min(filter(None, map(_coverage, reversed(met))), key=lambda each: each.certified, default=None)


def _coverage(level: LevelOutcome) -> Coverage | None:
    if level.place is None:
        return None
    study, rung = level.place
    if level.outcome == "missed":
        return coverage_of(study.steps, (), (rung, level.missed_at))
    return coverage_of(study.steps, [rung], certifying=level.certifying)
