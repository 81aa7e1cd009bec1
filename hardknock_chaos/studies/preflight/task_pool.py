"""Drawing each trial's task from a task set, and setting aside those that would prove nothing.

A task is screened the first time that it is drawn: by the agent that does nothing, and then by a control.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import count

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.tasks import NOOP
from hardknock_chaos.common import seeds
from hardknock_chaos.history import History
from hardknock_chaos.results import SetAside, TaskCounts, TaskSample, Trial
from hardknock_chaos.results.base import WHOLE_SET
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.coverage.steps import matching
from hardknock_chaos.studies.preflight.mutants import MutantStudy, lasting_reads, mutants_of
from hardknock_chaos.studies.sample import result_of
from hardknock_chaos.studies.seed_spaces import SCREENING_OF_A_TASK
from hardknock_chaos.studies.stats.estimates import is_clearly_most
from hardknock_chaos.studies.study import Subject, TrialRequest

TASKS_TO_GIVE_UP = 10
"""If this many have been screened and none is of use, no more are drawn."""
_SET_ASIDE_IN_ONE_DRAW = 30
_MISSES_FOR_A_LOOK = 4
"""How many tasks that lack its step a spot check draws, each at the cost of a control, before it takes one
that is known to have it. Any other trial draws on, or a claim would rest on the few tasks found first."""

Screening = tuple[str | None, str]
"""An agent and a task for a control. The agent is None for the trial that does nothing."""


class TaskPool:
    """What a run knows of the tasks of its set. It does no I/O: the dispatcher runs what `next_for` gives."""

    def __init__(self, context: WorkflowContext, campaign: Campaign, ids: Sequence[str]) -> None:
        self.total = len(ids)
        self.guarded: Mapping[str, Sequence[str]] = {}
        """In a gate, by agent: the tasks that its conditions draw from, which stay in if a control fails."""
        self.noops: dict[str, MutantStudy] = {}
        self.screening_controls: dict[str, list[Trial]] = {agent: [] for agent in campaign.agents}
        """By agent, the controls that no study asked for."""
        self._ids = ids
        self._recordings = context.recording_index
        self._is_replayed = any(service.replay for service in campaign.services.values())
        """Then a task whose control failed has no recording, and cannot be run again."""
        self._campaign = campaign
        self._seed = context.seed
        self._steps = context.steps
        self._controls: dict[str, dict[str, Trial]] = {agent: {} for agent in campaign.agents}
        self._in_preflight: set[Screening] | None = None
        self._of_pairs: dict[str, str] = {}
        self._given_up: set[str] = set()

    def next_for(self, request: TrialRequest) -> TrialRequest | None:
        """The request with its task, or else a screening that must run first. None if no task will do."""
        agent, among = request.subject.agent, self._among(request)
        may_fail = (request.of_any_task and not self._is_replayed) or (
            _is_a_control(request) and not self._is_for_a_baseline(request)
        )
        passed_over: dict[str, None] = {}
        misses, known = 0, cache(lambda: self._with_the_step(request))
        for task in (among[self._number(request, attempt) % len(among)] for attempt in count()):
            if not (noop := self._noop(agent, task)).is_complete:
                return _screening(request.subject, task, NOOP)
            has_faults = bool(request.profile or request.faults)
            if noop.is_clear and task not in self._controls[agent] and (has_faults or not may_fail):
                return _screening(request.subject, task)
            if not noop.is_clear or (not may_fail and self._has_failed(agent, task)):
                passed_over[task] = None
                if len(passed_over) >= min(len(among), _SET_ASIDE_IN_ONE_DRAW + misses):
                    break
                if self._is_hopeless(agent, may_fail):
                    break
                continue
            if self._lacks_the_step(request, task) and known():
                if (misses := misses + 1) < _MISSES_FOR_A_LOOK or not _is_a_look(request):
                    continue
                task = known()[self._number(request, "known") % len(known())]
            if request.purpose == "pair":
                task = self._of_pairs.setdefault(_pair(agent, request), task)
            is_in_doubt = not may_fail and self._is_unjudged(agent, task)
            return replace(request, drawn=task, passed_over=tuple(passed_over), control_unjudged=is_in_doubt)
        self._given_up.add(agent)
        return None

    def screened_by(self, request: TrialRequest) -> Screening | None:
        """The screening that a request from `next_for` would be, so that only one trial runs for it."""
        agent, task = request.subject.agent, request.drawn or ""
        if request.mutant:
            is_due = request.repeat == SCREENING_OF_A_TASK and not self.noops[task].is_complete
            return (None, task) if is_due else None
        return (agent, task) if _is_a_control(request) and task not in self._controls[agent] else None

    def observe(self, trial: Trial, history: History) -> None:
        if trial.mutant and trial.repeat == SCREENING_OF_A_TASK:
            self._noop(trial.agent, trial.task).observe(trial, history)
        if trial.purpose == "pair":
            self._of_pairs.setdefault(_pair(trial.agent, trial), trial.task)
        if trial.is_finished:
            self.take(trial)

    def take(self, trial: Trial) -> None:
        """Take a result that may screen its task: a finished one, or an error that is not run again."""
        if trial.mutant:
            noop = self._noop(trial.agent, trial.task)
            if trial.repeat == SCREENING_OF_A_TASK and not noop.is_complete:
                noop.trials.append(trial)
        elif _is_a_control(trial):
            controls = self._controls[trial.agent]
            if trial.repeat == SCREENING_OF_A_TASK:
                self.screening_controls[trial.agent].append(trial)
            # Once faults are tried, the tasks that the claims are about must not change.
            if trial.task not in controls or (self._in_preflight is None and result_of(trial) == "success"):
                controls[trial.task] = trial

    def end_preflight(self) -> None:
        """From now on, one control decides a task's standing."""
        self._in_preflight = {(each.agent, each.task) for each in self.set_aside()}

    def control(self, agent: str, task: str) -> Trial | None:
        return self._controls[agent].get(task)

    def controls(self, agent: str) -> list[Trial]:
        """The control that decided each task that the agent has tried."""
        return list(self._controls[agent].values())

    def has_given_up(self, agent: str) -> bool:
        """Whether some trial found no task to run."""
        return agent in self._given_up

    def left_out(self, agent: str, *, under_faults: bool) -> list[SetAside]:
        """The tasks that the agent's claims leave out. With no fault, a failed control is a result."""
        return [it for it in self.set_aside() if it.agent is None or (under_faults and it.agent == agent)]

    def is_mostly_left_out(self, agent: str, *, under_faults: bool) -> bool:
        """Whether the tasks that remain cannot speak for the set."""
        aside, tried = len(self.left_out(agent, under_faults=under_faults)), self.sample().agents[agent].tried
        # A few unlucky draws must not end a run on a set that the agent mostly solves.
        is_most = 2 * aside > tried if tried == self.total else is_clearly_most(aside, tried)
        return is_most or (aside > 0 and self.has_given_up(agent))

    def affordable(self, trials: int) -> int:
        """How many trials with faults fit in so many, if each task that is new also takes a control."""
        unscreened = sum(self.total - len(controls) for controls in self._controls.values())
        return max(trials - unscreened, (trials + 1) // 2)

    def set_aside(self) -> Iterator[SetAside]:
        for task, noop in self.noops.items():
            for mutant in noop.mutants():
                if mutant.outcome == "accepted":
                    yield SetAside(task=task, agent=None, why="accepts_nothing_done", trial=mutant.trial)
                elif mutant.outcome != "rejected":
                    yield SetAside(task=task, agent=None, why="checks_not_judged", trial=mutant.trial)
        for agent, controls in self._controls.items():
            for task in (each for each in controls if self._has_failed(agent, each)):
                yield SetAside(task=task, agent=agent, why="control_failed", trial=controls[task].id)

    def counts(self, agent: str, trials: Iterable[Trial]) -> TaskCounts:
        """The tasks behind a claim that rests on these trials, with those that the preflight set aside."""
        ended = [trial for trial in trials if not trial.cancelled]
        aside = {task for whose, task in self._in_preflight or () if whose in (None, agent)}
        aside.update(task for trial in ended for task in trial.passed_over)
        ran = {trial.task for trial in ended}
        return TaskCounts.of(self.total, ran, aside - ran, self.set_aside())

    def sample(self) -> TaskSample:
        aside, agents = list(self.set_aside()), {}
        for agent, controls in self._controls.items():
            own = {each.task for each in aside if each.agent in (None, agent)}
            agents[agent] = TaskCounts.of(self.total, set(controls), own, aside)
        return TaskSample(agents=agents, set_aside=aside)

    def _among(self, request: TrialRequest) -> Sequence[str]:
        agent = request.subject.agent
        if request.purpose == "gate" and self.guarded:
            return self.guarded[agent]
        return self._recordings.only_tasks.get(agent, self._ids)

    def _is_for_a_baseline(self, request: TrialRequest) -> bool:
        """Its conditions share their tasks, which must pass a control even for the one with no fault."""
        return request.purpose == "gate" and not self.guarded

    def _is_guarded(self, agent: str, task: str) -> bool:
        return task in self.guarded.get(agent, ())

    def _number(self, request: TrialRequest, attempt: int | str) -> int:
        """It leaves out the agent and the fix, so that they all meet the same tasks."""
        where = request.profile, request.levels, request.placement, request.repeat
        return seeds.derive(
            self._seed, "task", request.repeat if self._is_for_a_baseline(request) else where, attempt
        )

    def _noop(self, agent: str, task: str) -> MutantStudy:
        if task not in self.noops:
            spec = (campaign := self._campaign.for_task(task)).tasks[WHOLE_SET]
            self.noops[task] = MutantStudy(
                Subject(agent, WHOLE_SET),
                [name for name in mutants_of(spec, campaign) if name == NOOP],
                noop_passes=spec.noop_passes,
                lasting=lasting_reads(spec, campaign),
                drawn=task,
            )
        return self.noops[task]

    def _has_failed(self, agent: str, task: str) -> bool:
        return result_of(self._controls[agent][task]) == "failure" and not self._is_guarded(agent, task)

    def _is_unjudged(self, agent: str, task: str) -> bool:
        is_judged = result_of(self._controls[agent][task]) in ("success", "failure")
        return not (is_judged or self._is_guarded(agent, task))

    def _is_hopeless(self, agent: str, may_fail: bool) -> bool:
        by_checks = [noop.is_clear for noop in self.noops.values() if noop.is_complete]
        by_controls = [] if may_fail else [not self._has_failed(agent, it) for it in self._controls[agent]]
        return any(len(kept) >= TASKS_TO_GIVE_UP and not any(kept) for kept in (by_checks, by_controls))

    def _lacks_the_step(self, request: TrialRequest, task: str) -> bool:
        """Whether the task's control passed without the step to which a fault was moved or, if none was
        moved, without a step that any of them strikes."""
        if (trace := self._steps.of_task(request.subject.agent, task)) is None:
            return False
        faults = request.faults
        if faults is None and request.profile:
            faults = self._campaign.profiles[request.profile].faults_at(request.levels)
        moved = {index for index, _, _ in request.placement}
        aimed = (fault for index, fault in enumerate(faults or ()) if index in moved or not moved)
        strikes = [
            not (fault.service and fault.counts_steps) or len(matching(trace, fault)) >= fault.at
            for fault in aimed
            if not fault.is_off
        ]
        return bool(strikes) and not any(strikes)

    def _with_the_step(self, request: TrialRequest) -> list[str]:
        passed = (each.task for each in self.controls(request.subject.agent) if each.succeeded)
        if request.purpose == "gate" and self.guarded:
            passed = (task for task in list(passed) if self._is_guarded(request.subject.agent, task))
        return sorted(task for task in passed if not self._lacks_the_step(request, task))


def _is_a_control(trial: Trial | TrialRequest) -> bool:
    """Whether it tries the agent as it is, or a mutant, with no fault."""
    return trial.purpose != "pair" and not (trial.profile or trial.faults)


def _screening(subject: Subject, task: str, mutant: str | None = None) -> TrialRequest:
    request = TrialRequest("control", subject, repeat=SCREENING_OF_A_TASK, adaptive=True, drawn=task)
    return replace(request, purpose="mutant", mutant=mutant) if mutant else request


def _is_a_look(request: TrialRequest) -> bool:
    is_for_a_test = request.series or request.is_sequential or request.purpose == "pair"
    return bool(request.placement) and not is_for_a_test


def _pair(agent: str, arm: Trial | TrialRequest) -> str:
    return repr((agent, arm.comparison, arm.levels, arm.placement, arm.repeat))
