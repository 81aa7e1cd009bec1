"""A run's fixes: the reflexes that its failures suggest, and the user's candidates."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.history import History
from hardknock_chaos.results import (
    Basis,
    Candidate,
    Caveat,
    Envelope,
    Level,
    Placement,
    Reflex,
    Treatment,
    Trial,
)
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.coverage.placing import is_single
from hardknock_chaos.studies.envelopes.budget import SharedBudget
from hardknock_chaos.studies.envelopes.line import Line, LineStudy, lines_of
from hardknock_chaos.studies.envelopes.profile import ProfileStudy, study_of
from hardknock_chaos.studies.envelopes.search_study import SearchStudy
from hardknock_chaos.studies.fixes.candidate import CandidateStudy, FixCondition
from hardknock_chaos.studies.fixes.identity import for_task, identified, scope_of
from hardknock_chaos.studies.fixes.proposals import Proposals
from hardknock_chaos.studies.fixes.ranking import ranked
from hardknock_chaos.studies.fixes.reflex import USUAL_TRIALS, ReflexStudy
from hardknock_chaos.studies.fixes.remeasure import Remeasurement
from hardknock_chaos.studies.preflight.preflight import Preflight
from hardknock_chaos.studies.study import Study, Subject


class FixStudies:
    """Makes the studies of a run's fixes. `profiles` is filled in once the controls have shown the steps."""

    def __init__(
        self, context: WorkflowContext, preflight: Preflight, profiles: Mapping[tuple[Subject, str], Profile]
    ) -> None:
        self._context = context
        self._preflight = preflight
        self._profiles = profiles
        self._proposals = Proposals(context.run, context.campaign)
        self.caveats = self._proposals.caveats
        self._trials: defaultdict[tuple[Subject, str | None], list[Trial]] = defaultdict(list)
        self._reflexes: dict[str, ReflexStudy] = {}
        self._candidates: list[CandidateStudy] = []
        self._settled: list[Reflex] | None = None

    @property
    def is_over(self) -> bool:
        return all(study.is_over for group in (self._reflexes.values(), self._candidates) for study in group)

    def observe(self, trial: Trial, history: History) -> None:
        if trial.purpose in ("control", "probe", "coverage") and is_single(trial.placement):
            self._trials[Subject(trial.agent, trial.subject_task), trial.profile].append(trial)
            self._proposals.consider(trial, history)

    def studies(
        self, envelopes: Sequence[Envelope], mapped: Mapping[tuple[Subject, str | None], ProfileStudy]
    ) -> list[Study]:
        campaign = self._context.campaign
        if campaign.verify_reflexes:
            self._settled = self.reflexes(envelopes)
            for reflex in self._within_the_limit([each for each in self._settled if _is_testable(each)]):
                self.verify(reflex)
        for subject in self._preflight.sound() if campaign.candidates else ():
            recordings = self._context.recording_index
            if lacking := recordings.lacking(subject.agent, subject.task, for_control=False):
                text = f"No candidate was tested for {subject.agent}: {lacking[0]} has no recording."
                fix = "Remove `replay` to test them live."
                self.caveats.append(Caveat(code="no_recording", text=text, fix=fix, unsound=True))
                continue
            profiles = campaign.profiles.items()
            under = (_condition(name, profile, mapped.get((subject, name))) for name, profile in profiles)
            conditions = [FixCondition(None, {}), *under]
            self._candidates += [
                CandidateStudy(
                    name,
                    subject,
                    conditions,
                    self._context,
                    partial(self._with_candidate, name, subject, mapped),
                )
                for name in campaign.candidates
            ]
        return [*self._reflexes.values(), *self._candidates]

    def _within_the_limit(self, reflexes: list[Reflex]) -> list[Reflex]:
        campaign = self._context.campaign
        if (most := campaign.limits.reflexes) is None or len(reflexes) <= most:
            return reflexes
        trials = {trial.id: trial for own in self._trials.values() for trial in own}
        reflexes = ranked(reflexes, trials, list(campaign.profiles))
        left_out = [each.reflex_id for each in reflexes[most:]]
        self.caveats.append(
            Caveat(
                code="reflexes_not_tested",
                text=f"limits.reflexes let this run test {most} of its {len(reflexes)} reflexes, and not "
                f"{a_few_of(left_out)}.",
                fix=f"Test the next with: hardknock-chaos reflex verify {left_out[0]}",
            )
        )
        return reflexes[:most]

    @property
    def expected_trials(self) -> int:
        """How many trials the reflexes are likely to take. Until they are chosen, a limit on them is taken
        to be reached, and with no limit the failures so far decide."""
        campaign = self._context.campaign
        if self._settled is not None:
            return sum(study.expected_trials for study in self._reflexes.values())
        if not (campaign.verify_reflexes and campaign.profiles):
            return 0
        return USUAL_TRIALS * (campaign.limits.reflexes or sum(map(_is_testable, self._proposals.reflexes())))

    def verify(self, reflex: Reflex) -> ReflexStudy:
        control_ms = self._preflight.control_ms(Subject(reflex.agent, reflex.task))
        remeasure = partial(self._remeasurement, reflex)
        self._reflexes[reflex.reflex_id] = study = ReflexStudy(reflex, self._context, control_ms, remeasure)
        return study

    def reflexes(self, envelopes: Sequence[Envelope]) -> list[Reflex]:
        proposed = self._proposed(envelopes) if self._settled is None else self._settled
        tested = {id: study.result() for id, study in self._reflexes.items()}
        return list(({reflex.reflex_id: reflex for reflex in proposed} | tested).values())

    def candidates(self) -> list[Candidate]:
        return [study.result() for study in self._candidates]

    def scope_trials(self, subject: Subject) -> list[Trial]:
        return [trial for (owner, _), trials in self._trials.items() if owner == subject for trial in trials]

    def _proposed(self, envelopes: Sequence[Envelope]) -> list[Reflex]:
        proposals = self._proposals.reflexes()
        rivals = Counter((each.agent, each.task, each.profile) for each in proposals if each.needs is None)
        pins, subjects = self._context.pins, {Subject(each.agent, each.task) for each in proposals}
        scopes = {each: scope_of(each.agent, pins, self.scope_trials(each)) for each in subjects}
        lines = grouped(envelopes, lambda each: (Subject(each.agent, each.task), each.profile))
        reflexes = []
        for proposal in proposals:
            subject = Subject(proposal.agent, proposal.task)
            scope = scopes[subject].model_copy(update={"service": proposal.service})
            where = subject, proposal.profile
            reflex = identified(
                proposal,
                for_task(scope, pins, subject.task),
                self._profiles[where],
                self._trials[where],
                self._context.campaign,
                self._context.known,
            )
            levels = reflex.provenance["condition"]["levels"]
            before = (each for each in lines[where] if each.fixed.items() <= levels.items())
            changes = {
                "before": next(before, None),
                "rivals": max(1, rivals[subject.agent, subject.task, reflex.profile]),
            }
            if known := self._context.known.get(reflex.reflex_id):
                changes |= self._carried_over(known)
            reflexes.append(reflex.model_copy(update=changes))
        return reflexes

    def _carried_over(self, known: Reflex) -> dict[str, Any]:
        """The fields to keep of a stored reflex. Its condition is one, since new pairs add to the old."""
        keys = ["status", "reason", "armed", "comparisons", "after", "added_ms"]
        services = {fault.get("service") for record in known.comparisons for fault in record.faults}
        if known.comparisons and services <= {None, *self._context.campaign.services}:
            keys.append("provenance")
        if known.after and not self._context.campaign.verify_reflexes:
            keys.append("before")
        return {key: getattr(known, key) for key in keys}

    def _remeasurement(self, reflex: Reflex, treatment: Treatment) -> Remeasurement | None:
        subject = Subject(reflex.agent, reflex.task)
        profile = self._profiles.get((subject, reflex.profile))
        lines = lines_of(subject, reflex.profile, profile) if profile else []
        levels = reflex.before.fixed if reflex.before else reflex.provenance["condition"]["levels"]
        line = next((each for each in lines if each.fixed.items() <= levels.items()), None)
        return self._again(line, treatment, reflex.basis) if line else None

    def _with_candidate(
        self,
        name: str,
        subject: Subject,
        mapped: Mapping[tuple[Subject, str | None], ProfileStudy],
        where: FixCondition,
    ) -> tuple[Envelope, Remeasurement] | None:
        if (profile := mapped.get((subject, where.profile))) is None:
            return None
        lines = zip(profile.lines, profile.envelopes(self._preflight.control_ms(subject)), strict=True)
        study, before = next(each for each in lines if each[1].fixed.items() <= where.levels.items())
        return before, self._again(replace(study.line, candidate=name), Treatment(id=name), before.basis)

    def _again(self, line: Line, treatment: Treatment, basis: Basis) -> Remeasurement:
        study, fixes = study_of(line, self._context), len(self._reflexes) + len(self._candidates)
        if isinstance(study, SearchStudy):
            study.grant(SharedBudget(self._context.trials_left() // fixes, [study]))
        task_counts = partial(self._preflight.task_counts, line.subject.agent)
        return Remeasurement(study, treatment, basis, self._preflight.control_ms(line.subject), task_counts)


def _is_testable(reflex: Reflex) -> bool:
    return reflex.needs is None and reflex.status != "contradicted"


def _condition(name: str, profile: Profile, mapped: ProfileStudy | None) -> FixCondition:
    """The condition for a candidate: where the agent first breaks, or else the hardest level tried."""
    if mapped is None:
        return FixCondition(name, profile.first_levels)
    lines = list(zip(mapped.lines, mapped.envelopes(None), strict=True))
    breaks = [(study, at.level) for study, each in lines for at in each.points if at.outcome == "broke"]
    study, rung = breaks[0] if breaks else (mapped.lines[-1], mapped.lines[-1].line.rungs[-1])
    where = _at(study, rung, study.weakest_at(rung)) if breaks else _at_every_step(study, rung)
    held = []
    for line, each in sorted(lines, key=lambda each: each[0] is study):
        own = [_at_every_step(line, point.level) for point in each.points if point.outcome == "held"]
        held += own[-1:] if profile.is_ordered else own
    return replace(where, held=tuple(held))


def _at_every_step(study: LineStudy, rung: Level | None) -> FixCondition:
    """The level with every step struck, if the agent passed that, and otherwise at the first step."""
    cell = study.steps.cells[rung].get(study.steps.everywhere(rung))
    return _at(study, rung, cell.request.placement if cell and cell.reaches(study.target) else ())


def _at(study: LineStudy, rung: Level | None, placement: Placement) -> FixCondition:
    faults = tuple(study.steps.cell(rung, placement).faults)
    return FixCondition(study.line.name, study.line.levels_at(rung), placement, faults)
