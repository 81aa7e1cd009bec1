"""The workflow of `run`."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from hardknock_chaos.campaign.loading.loader import MAX_CONDITIONS, is_too_large
from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.common.units import readable_duration, rough_duration
from hardknock_chaos.history import History
from hardknock_chaos.results import Caveat, Envelope, Requirement, Trial
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.counts import with_spending_over
from hardknock_chaos.studies.envelopes.budget import SharedBudget
from hardknock_chaos.studies.envelopes.profile import ProfileStudy
from hardknock_chaos.studies.envelopes.requirements import RequirementStudy
from hardknock_chaos.studies.envelopes.search_study import SearchStudy
from hardknock_chaos.studies.envelopes.sweep import Sweep
from hardknock_chaos.studies.fixes.fix_studies import FixStudies
from hardknock_chaos.studies.planning.plan import Plan, plan_campaign
from hardknock_chaos.studies.planning.rows import profile_row, trials_for_searches
from hardknock_chaos.studies.preflight import reach
from hardknock_chaos.studies.preflight.preflight import Preflight
from hardknock_chaos.studies.study import Procedure, Study, Subject
from hardknock_chaos.studies.workflows.base import Workflow

_Claim = TypeVar("_Claim", Envelope, Requirement)


class CampaignWorkflow(Workflow):
    """All the studies of a campaign: envelopes, then requirements and interactions, then fixes."""

    is_resumable = True
    takes_profiles_in_order: ClassVar[bool] = False
    """Earlier profiles get each free slot first, so that a limit cuts the last. If not, they take turns."""

    def __init__(self, context: WorkflowContext, preflight: Preflight | None = None) -> None:
        super().__init__(context, preflight)
        campaign = self.campaign
        self._profiles: dict[tuple[Subject, str | None], ProfileStudy] = {}
        self._fix_studies = FixStudies(context, self.preflight, self.preflight.profiles)
        required = [name for name, profile in campaign.profiles.items() if profile.require is not None]
        self._requirements = [
            RequirementStudy(campaign, self.preflight.controls[subject], name)
            for subject in self.preflight.subjects
            for name in ([None, *required] if campaign.tasks[subject.task].require else required)
        ]

    def stages(self) -> Iterator[Sequence[Study]]:
        yield from super().stages()
        yield from self.preflight.look_for_shared_state()

    def own_stages(self) -> Iterator[Sequence[Study]]:
        for subject, controls in self.preflight.sound().items():
            if controls.is_complete:
                self._profiles |= {(subject, each.name): each for each in self._profiles_for(subject)}
        lines = [line for profile in self._profiles.values() for line in profile.lines]
        left = self._affordable(self.context.trials_left()) - sum(
            line.size for line in lines if isinstance(line, Sweep)
        )
        self._fund_searches(trials_for_searches(self.campaign, self._largest_profiles(), max(0, left)))
        yield [Procedure(stage for stage in [lines])] if self.takes_profiles_in_order else lines
        self._lay_out_requirements()
        if audits := [each for study in self._requirements for each in study.audit_trials()]:
            yield audits  # They are cheap, and may find the level that decides.
        self._follow_ups()  # The levels that this adds are run among `required_levels`.
        conditions = (each for study in self._requirements for each in study.required_levels)
        yield [*conditions, *filter(None, (each.combining for each in self._profiles.values()))]
        yield self._fix_studies.studies(self.envelopes(), self._profiles)
        left = 0  # The trials that remain go to the searches, until a round uses none.
        while left != self.context.trials_left():
            yield self._fund_searches(self._affordable(left := self.context.trials_left()))
            if levels := self._follow_ups():
                yield levels

    def observe(self, trial: Trial, history: History) -> None:
        super().observe(trial, history)
        self._fix_studies.observe(trial, history)

    @cached_property
    def _plan(self) -> Plan:
        """The plan without reflexes, since only failures can suggest one."""
        return plan_campaign(self.campaign.model_copy(update={"verify_reflexes": False}))

    @property
    def planned(self) -> int:
        return min(self._plan.trials, self.campaign.limits.trials) + self._plan.mutants

    @property
    def expected(self) -> int:
        rows = {name: profile_row(self.campaign, name, each) for name, each in self.campaign.profiles.items()}
        of_profiles = planned = sum(row.trials for row in rows.values())
        if self._profiles:
            of_profiles = sum(
                line.expected_if(
                    line.size
                    if isinstance(line, Sweep)
                    else rows[each.name].trials // rows[each.name].conditions
                )
                for each in self._profiles.values()
                for line in each.lines
            )
        trials = self._plan.trials - planned + of_profiles + self._fix_studies.expected_trials
        return min(trials, self.campaign.limits.trials) + self._plan.mutants

    @property
    def most_trials(self) -> int:
        plan = plan_campaign(self.campaign) if self.campaign.verify_reflexes else self._plan
        may_grow = any(row.up_to > row.trials for row in plan.rows[1:])  # Controls seldom run again.
        return min(plan.up_to, plan.limit) + plan.mutants if may_grow else self.planned

    @property
    def own_stages_are_complete(self) -> bool:
        return all(each.is_complete for each in self._profiles.values())

    @property
    def wants_more(self) -> bool:
        undecided = any(study.wants_more for study in self._requirements)
        return undecided or bool(self._unsettled()) or not self._fix_studies.is_over

    def envelopes(self) -> list[Envelope]:
        return [
            with_spending_over(
                self.preflight.controls[profile.subject].summary(), self._with_tasks(envelope, line.trials)
            )
            for profile in self._profiles.values()
            for line, envelope in zip(
                profile.lines, profile.envelopes(self.preflight.control_ms(profile.subject)), strict=True
            )
        ]

    def requirements(self) -> list[Requirement]:
        return list(map(self._requirement, self._requirements))

    def _requirement(self, study: RequirementStudy) -> Requirement:
        found = self._with_tasks(study.requirement(exercised=self._is_exercised(study)), study.trials)
        pool, under_faults = self.preflight.pool, study.profile is not None
        if (
            pool
            and found.outcome == "met"
            and pool.is_mostly_left_out(found.agent, under_faults=under_faults)
        ):
            return found.model_copy(update={"outcome": "undecided"})
        return found

    def _with_tasks(self, claim: _Claim, trials: Sequence[Trial]) -> _Claim:
        return claim.model_copy(update={"tasks": self.preflight.task_counts(claim.agent, trials)})

    def _is_exercised(self, study: RequirementStudy) -> bool:
        profile = self._profiles.get((study.subject, study.profile))
        return profile is None or profile.is_exercised

    def findings(self) -> dict[str, Any]:
        combining = filter(None, (profile.combining for profile in self._profiles.values()))
        envelopes = self.envelopes()
        return {
            **super().findings(),
            "envelopes": envelopes,
            "requirements": self.requirements(),
            "interactions": [found for study in combining for found in study.interactions()],
            "reflexes": self._fix_studies.reflexes(envelopes),
            "candidates": self._fix_studies.candidates(),
        }

    def caveats(self) -> list[Caveat]:
        found = super().caveats()
        for subject, controls in self.preflight.controls.items():
            is_only_answer = controls.is_complete and not self.campaign.profiles
            if is_only_answer and not controls.summary().judged and (unfit := controls.unfit()):
                found.append(self.about(subject, unfit))
        return found

    def own_caveats(self) -> Iterator[Caveat]:
        yield from self._fix_studies.caveats
        explained = set()
        for place, profile in self._profiles.items():
            yield from (own := [self.about(profile.subject, caveat) for caveat in profile.caveats()])
            if any(caveat.unsound for caveat in own):
                explained.add(place)
        for study in self._requirements:
            place = study.subject, study.profile
            has_run = study.profile is None or place in self._profiles
            is_unexplained = has_run and place not in explained
            if is_unexplained and (why := study.caveat(exercised=self._is_exercised(study))):
                yield self.about(study.subject, why)

    def _unsettled(self) -> list[SearchStudy]:
        lines = (line for profile in self._profiles.values() for line in profile.lines)
        return [line for line in lines if isinstance(line, SearchStudy) and not line.is_settled]

    def _affordable(self, trials: int) -> int:
        return self.preflight.pool.affordable(trials) if self.preflight.pool else trials

    def _fund_searches(self, trials: int) -> list[SearchStudy]:
        budget = SharedBudget(max(0, trials), searches := self._unsettled())
        for search in searches:
            search.grant(budget)
        return searches

    def _lay_out_requirements(self) -> None:
        sound = self.preflight.sound()
        for study in self._requirements:
            if study.profile is None:
                if study.subject in sound and sound[study.subject].is_complete:
                    study.start_on_controls()
            elif (profile := self._profiles.get((study.subject, study.profile))) and profile.has_all_repeats:
                study.start_on_lines(profile.lines, self.campaign.profiles[study.profile].required_level)

    def _follow_ups(self) -> list[Study]:
        return [each for study in self._requirements for each in study.follow_up()]

    def _largest_profiles(self) -> dict[str, Profile]:
        """The profiles that will run, each with the most steps that `each` came to for any agent and task."""
        running = [
            (each.name, self.preflight.profiles[each.subject, each.name]) for each in self._profiles.values()
        ]
        return dict(sorted(running, key=lambda each: each[1].conditions))

    def _profiles_for(self, subject: Subject) -> Iterator[ProfileStudy]:
        if self.campaign.profiles and (unfit := self.preflight.unfit(subject)):
            self.obstacles.append(self.about(subject, unfit, "every profile was skipped, because "))
            return
        for name in self.campaign.profiles:
            profile = self.preflight.profiles[subject, name]
            if obstacle := self._obstacle(subject, profile):
                why, fix = obstacle
                text = f"the profile {name} was skipped, because {why}."
                caveat = Caveat(code="profile_skipped", text=text, fix=fix, unsound=True)
                self.obstacles.append(self.about(subject, caveat))
            else:
                yield ProfileStudy(self.context, subject, name, self._within_reach(subject, name))

    def _within_reach(self, subject: Subject, name: str) -> Profile:
        usual = self.context.steps.usual(subject) if self.preflight.control_ms(subject) else []
        profile, late = reach.within(self.preflight.profiles[subject, name], usual)
        if late:
            levels = ", ".join(map(profile.ladders[profile.axis or ""].axis.text, late))
            text = f"the profile {name} was not tried at {levels}: the agent's calls end sooner than that."
            self.obstacles.append(self.about(subject, Caveat(code="level_out_of_reach", text=text)))
            self.preflight.profiles[subject, name] = profile
        return profile

    def _longest(self, subject: Subject) -> float:
        """Replayed controls say nothing of how long a live model takes."""
        return self.preflight.controls[subject].longest if self.preflight.control_ms(subject) else math.inf

    def _obstacle(self, subject: Subject, profile: Profile) -> tuple[str, str] | None:
        """Why the profile cannot be run, and the fix."""
        if unused := self.preflight.controls[subject].unused(profile.faults):
            fix = "The agent must reach it through its HK_ variable, or no fault can strike."
            return f"no trial without faults used {', '.join(unused)}", fix
        if not all(ladder.levels for ladder in profile.ladders.values()):
            fix = "Check its `match`; `hardknock-chaos doctor` lists the steps."
            return "no trial without faults took a step that it matches", fix
        if is_too_large(profile, self.campaign):
            why = f"with each step it makes more than {MAX_CONDITIONS:,} combinations"
            return why, "Use fewer sweeps or fewer levels."
        if (start := reach.earliest(profile)) > self._longest(subject):
            took = rough_duration((self.preflight.control_ms(subject) or 0) / 1000)
            why = f"it cannot strike before {readable_duration(start)}, and the agent had ended after {took}"
            return why, "Give the agent a longer task, or lower the fault's `after` or `ttl`."
        return None
