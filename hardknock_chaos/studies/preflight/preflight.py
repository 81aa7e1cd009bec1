"""The preflight: the reference trials, the mutants, the controls, and the do-nothing agent once more."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.campaign.model.tasks import NOOP
from hardknock_chaos.history import History, Noted
from hardknock_chaos.results import Caveat, TaskCounts, Trial
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.preflight.controls import ControlStudy, SetControlStudy, degraded_after
from hardknock_chaos.studies.preflight.mutants import MutantStudy, lasting_reads, mutants_of
from hardknock_chaos.studies.preflight.reference import ReferenceStudy
from hardknock_chaos.studies.preflight.task_caveats import task_caveats
from hardknock_chaos.studies.preflight.task_pool import TaskPool
from hardknock_chaos.studies.study import Study, Subject, TrialRequest

_CRASH = re.compile(r"No module named|ImportError|SyntaxError|NameError|Cannot find module|can't open")


class Preflight:
    """The trials that come before any fault, and what they show about each task's checks and each agent."""

    def __init__(
        self, context: WorkflowContext, *, controls_regardless: bool = False, whole: Campaign | None = None
    ) -> None:
        """With `controls_regardless`, a task's controls run even if a mutant has stopped it. `whole` is the
        campaign that the run tests, if the context has only a part of it."""
        self._whole = whole or context.campaign
        self._controls_regardless = controls_regardless
        self._campaign = campaign = context.campaign
        self._recording_index = context.recording_index
        self._steps = context.steps
        self.subjects = [Subject(agent, task) for agent in campaign.agents for task in campaign.tasks]
        task_set = campaign.task_set if campaign.tasks else None
        self.pool = TaskPool(context, self._whole, task_set.ids) if task_set else None
        """Draws the trials' tasks, if the campaign has a task set."""
        self.controls = {subject: self._control_study(subject) for subject in self.subjects}
        self.profiles: dict[tuple[Subject, str], Profile] = {}
        """The campaign's profiles with `each` spelt out, once the controls have run."""
        self._references = {
            each: ReferenceStudy(each, context)
            for each in self.subjects
            if campaign.tasks[each.task].has_like_control
        }
        self.reference_trials = sum(each.planned for each in self._references.values())
        self._first: dict[str, MutantStudy] = {}
        self._again: dict[str, MutantStudy] = {}
        self._tried: set[str] = set()
        self._warnings: dict[str, None] = {}
        self._mutants: list[MutantStudy] = []
        self._steps_taken: defaultdict[tuple[Subject, str], dict[str, int]] = defaultdict(dict)

    def _control_study(self, subject: Subject) -> ControlStudy:
        trials, has_profiles = self._campaign.controls, bool(self._campaign.profiles)
        if self.pool is None:
            return ControlStudy(subject, trials, second_chance=has_profiles)
        needs_more = partial(self._needs_more_tasks, subject) if has_profiles else None
        return SetControlStudy(subject, trials, self.pool, needs_more)

    def _needs_more_tasks(self, subject: Subject) -> bool:
        """Whether a profile depends on steps that only other tasks of the set may take."""
        profiles = self._campaign.profiles.values()
        return any(each.counted_in_steps or self.controls[subject].unused(each.faults) for each in profiles)

    def stages(self) -> Iterator[Sequence[Study]]:
        if self._references:
            yield list(self._references.values())
        self.controls = {
            subject: each for subject, each in self.controls.items() if self._can_be_judged(subject)
        }
        for name, task in self._campaign.tasks.items():
            if any(Subject(agent, name) in self.controls for agent in self._campaign.agents):
                names = [*task.mutants] if self.pool else mutants_of(task, self._whole)
                self._first[name] = self._add_mutants(name, names)
        yield list(self._first.values())
        if not self._controls_regardless:
            self.controls = self.sound()
        yield list(self.controls.values())
        if self.pool:
            self.pool.end_preflight()
        for subject, (name, profile) in product(self.subjects, self._campaign.profiles.items()):
            self.profiles[subject, name] = profile.with_steps(self._steps_taken[subject, name])
        self._tried |= {subject.task for subject, controls in self.controls.items() if controls.trials}
        yield from self.look_for_shared_state()

    def look_for_shared_state(self) -> Iterator[Sequence[Study]]:
        """Do nothing again, once for each task that has had trials. With no controls, call it later too."""
        due = {
            name: self._add_mutants(name, [NOOP], first)
            for name, first in self._first_noops().items()
            if name in self._tried and name not in self._again and first.has_noop and first.is_clear
        }
        self._again |= due
        if due:
            yield list(due.values())

    def _first_noops(self) -> dict[str, MutantStudy]:
        """By task, the study that began with doing nothing. For a set, that of a task whose work was done."""
        if not (pool := self.pool):
            return self._first
        done = (
            each.task for agent in self._campaign.agents for each in pool.controls(agent) if each.succeeded
        )
        task = min(done, default=None)
        return dict.fromkeys(self._first, pool.noops[task]) if task in pool.noops else {}

    def observe(self, trial: Trial, history: History) -> None:
        self._steps.observe(trial, history)
        if self.pool:
            self.pool.observe(trial, history)
        if not trial.mutant:
            self._tried.add(trial.subject_task)
        elif study := self._again.get(trial.subject_task) or self._first.get(trial.subject_task):
            study.observe(trial, history)
        self._warnings |= {note.text: None for note in history.of(Noted) if note.warns}
        if trial.purpose == "control" and trial.succeeded:
            for name, profile in self._campaign.profiles.items():
                most = self._steps_taken[Subject(trial.agent, trial.subject_task), name]
                for ladder, fault in profile.counted_in_steps.items():
                    most[ladder] = max(most.get(ladder, 0), fault.steps_in(history))

    def invariants(self, task: str) -> tuple[int, ...]:
        """The positions of the task's checks that accept doing nothing. In a set, `task` is a task's id."""
        study = (self.pool.noops if self.pool else self._first).get(task)
        return study.accepting_noop if study and study.is_complete else ()

    def sound(self) -> dict[Subject, ControlStudy]:
        """The controls of the tasks that no mutant has stopped."""
        stopped = {study.task for study in self._mutants if not study.is_clear}
        return {subject: study for subject, study in self.controls.items() if subject.task not in stopped}

    @property
    def is_complete(self) -> bool:
        stages = (self._references.values(), self._mutants, self.controls.values())
        return all(study.is_complete for stage in stages for study in stage)

    def _can_be_judged(self, subject: Subject) -> bool:
        return subject not in self._references or self._references[subject].is_clear

    def findings(self) -> dict[str, Any]:
        return {
            "mutants": [mutant for study in self._mutants for mutant in study.mutants()],
            "controls": [controls.summary() for controls in self.controls.values()],
            "task_set": self.pool.sample() if self.pool else None,
        }

    def task_counts(self, agent: str, trials: Iterable[Trial]) -> TaskCounts | None:
        """The `tasks` of a claim that rests on these trials."""
        return self.pool.counts(agent, trials) if self.pool else None

    def caveats(self) -> Iterator[Caveat]:
        for reference in self._references.values():
            yield from reference.caveats()
        for study in self._mutants:
            yield from study.caveats()
        yield from self._crashing_checks()
        if self.pool:
            yield from task_caveats(self.pool, tries_faults=bool(self._whole.profiles))
            yield from self._steps_left_out()
        yield from (Caveat(code="trial_note", text=text) for text in self._warnings)
        for name, task in self._campaign.tasks.items():
            if not task.checks:
                yield Caveat(
                    code="no_checks",
                    text=f"The task '{name}' has no checks, so it is graded on the agent's exit code alone.",
                    fix="An agent can exit 0 with wrong work: add `checks`.",
                )

    def _steps_left_out(self) -> Iterator[Caveat]:
        """`each` is spelt out after the first controls, and a task that is drawn later may be longer."""
        for (subject, name), profile in self.profiles.items():
            for ladder, most in self._steps_taken[subject, name].items():
                if most > (last := max(profile.ladders[ladder].levels, default=most)):
                    yield Caveat(
                        code="later_steps_untried",
                        text=f"The profile {name} goes up to step {last}, but on a task that was drawn later "
                        f"the agent '{subject.agent}' took {most} steps.",
                        fix="List the steps in place of `each`, or raise `controls`.",
                        unsound=self._campaign.profiles[name].require == "all",
                    )

    def _crashing_checks(self) -> Iterator[Caveat]:
        """A check that crashes rejects the mutants and the agents alike, and in the same words."""
        for name in self._campaign.tasks:
            mutants = [trial for study in self._mutants if study.task == name for trial in study.trials]
            own = (study for subject, study in self.controls.items() if subject.task == name)
            controls = [trial for study in own for trial in study.trials]
            reasons = {trial.reason for trial in (*mutants, *controls)}
            if mutants and controls and len(reasons) == 1 and _CRASH.search(reason := reasons.pop()):
                yield Caveat(
                    code="check_may_be_broken",
                    text=f"The check gave the same error on every trial, so it may be broken. {reason}",
                    fix="Make sure that it runs. In a sandbox it sees only the task's `files`.",
                )

    def unfit(self, subject: Subject) -> Caveat | None:
        """Why no profile can be judged for this agent and task."""
        unfit = self.controls[subject].unfit()
        lacking = self._recording_index.lacking(subject.agent, subject.task, for_control=False)
        if unfit and lacking:
            text = f"{unfit.text} None passed, so there is no recording of {', '.join(lacking)}."
            return unfit.model_copy(update={"text": text})
        return unfit

    def degraded_after(self, request: TrialRequest) -> float | None:
        subject, declared = request.subject, self._campaign.tasks[request.subject.task].degraded_after
        if declared is not None or request.purpose in ("control", "mutant", "reference"):
            return declared
        # Live controls only overstate how long a replay may take. Replayed ones would make a live model slow.
        replayed = self._recording_index.recordings(subject.agent, subject.task, for_control=True)
        if self._campaign.live or any(self._campaign.services[name].replay == "prefix" for name in replayed):
            return None
        if self.pool and request.drawn:
            controls = list(filter(None, [self.pool.control(subject.agent, request.drawn)]))
        else:
            controls = self.controls[subject].trials
        profile = self._campaign.profiles.get(request.profile or "")
        faults = profile.faults_at(request.levels) if profile and request.faults is None else request.faults
        return degraded_after(controls, faults or ())

    def control_ms(self, subject: Subject) -> float | None:
        """What a slowdown is measured against: controls that got their replies as the later trials did."""
        goes_live = self._campaign.may_go_live
        if goes_live or self._recording_index.lacking(subject.agent, subject.task, for_control=True):
            return None
        return self.controls[subject].summary().duration_ms

    def _add_mutants(self, task: str, names: list[str], before: MutantStudy | None = None) -> MutantStudy:
        subject = next(filter(self._can_be_judged, (Subject(each, task) for each in self._campaign.agents)))
        spec, drawn = self._campaign.tasks[task], before.drawn if before else None
        lasting = lasting_reads(spec, self._campaign)
        study = MutantStudy(
            subject, names, before, noop_passes=spec.noop_passes, lasting=lasting, drawn=drawn
        )
        self._mutants.append(study)
        return study
