"""The steps that agents took, read from the histories of their trials."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hardknock_chaos.faults.base import Fault
from hardknock_chaos.history import Forestalled, History, Requested, Spared
from hardknock_chaos.reflexes.base import span_ms
from hardknock_chaos.results import Trial
from hardknock_chaos.studies.study import Subject

_WALKS_KEPT = 16
"""For one agent and task. Beyond these, a trial is kept only if it is the longest."""
_UNCLAIMED_STEPS_KEPT = 100_000
_ID_IN_PATH = re.compile(r"(?<=/)(?!v\d)[^/]*\d[^/]*")


class Step(NamedTuple):
    request: Requested
    """Its first attempt."""
    met: frozenset[int]
    """The faults that hit it, or would have but for their draw or for another fault."""
    ok: bool
    span_ms: float
    """From its first attempt to its last reply, and any wait that this asked for."""

    @property
    def call(self) -> str:
        """Alike for steps that differ only in an id."""
        request = self.request
        if request.tool:
            return request.tool if request.protocol != "program" else f"{request.tool} {request.method}"
        return f"{request.method} {_ID_IN_PATH.sub('*', request.path or '')}".strip()

    @property
    def kind(self) -> str:
        return f"{self.request.service} {self.call}"


Walk = Sequence[Step]
"""The steps of one trial, in order."""


def walk_of(history: History) -> Walk:
    spared: dict[int | None, set[int]] = {}
    for event in history.events:
        if isinstance(event, Spared | Forestalled):
            spared.setdefault(event.request, set()).add(event.fault)
    steps = []
    for attempts in history.steps():
        met = {fired.fault for each in attempts for fired in each.faults}
        met.update(*(spared.get(each.request.request, ()) for each in attempts))
        told_ms = attempts[-1].reply.retry_after_ms if attempts[-1].reply else None
        ok = any(each.ok for each in attempts)
        steps.append(Step(attempts[0].request, frozenset(met), ok, span_ms(attempts) + (told_ms or 0)))
    return steps


def matching(walk: Walk, fault: Fault) -> list[Step]:
    return [step for step in walk if step.request.service == fault.service and fault.matches(step.request)]


def struck(steps: Sequence[Step], index: int, fault: Fault) -> dict[int, Step]:
    """By their number, the matching steps that met a fault. What is left of `times` when the agent gives a
    step up falls on the next, which has then not met the fault in full."""
    found: dict[int, Step] = {}
    for number, step in enumerate(steps, 1):
        if index in step.met:
            found[number] = step
            if not step.ok and fault.times is not None and fault.per == "trial":
                break
    return found


class StepLog:
    """What the trials of a run show of each agent's steps."""

    def __init__(self) -> None:
        self._fault_free: dict[tuple[Subject, str | None], list[Walk]] = {}
        self._recovered: dict[tuple[Subject, str | None], list[Walk]] = {}
        self._unclaimed: dict[str, Walk] = {}
        self._unclaimed_steps = 0

    def observe(self, trial: Trial, history: History) -> None:
        if trial.mutant:
            return
        walk = walk_of(history)
        if trial.faults:
            self._unclaimed[trial.id] = walk
            self._unclaimed_steps += len(walk)
            while self._unclaimed_steps > _UNCLAIMED_STEPS_KEPT and len(self._unclaimed) > 1:
                self._unclaimed_steps -= len(self._unclaimed.pop(next(iter(self._unclaimed))))
        if trial.succeeded and not trial.exit_code:
            fix = trial.treatment
            whose = Subject(trial.agent, trial.task), fix.id if fix and not fix.strategy else None
            walks = (self._recovered if trial.faults_fired else self._fault_free).setdefault(whose, [])
            if len(walks) < _WALKS_KEPT:
                walks.append(walk)
            elif len(walk) > max(map(len, walks)):
                walks[-1] = walk

    def usual(self, subject: Subject, candidate: str | None = None) -> list[Walk]:
        """The steps of trials that did the work with no fault or, failing any, in spite of one."""
        whose = subject, candidate
        return list(self._fault_free.get(whose) or self._recovered.get(whose, []))

    def claim(self, trial: Trial) -> Walk:
        """The steps of a trial with faults. Each trial's are given out once."""
        walk = self._unclaimed.pop(trial.id, ())
        self._unclaimed_steps -= len(walk)
        return walk
