"""The steps that agents took, read from the histories of their trials."""

import glob
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from hardknock_chaos.faults.base import Fault
from hardknock_chaos.faults.common_keys import FaultMatch
from hardknock_chaos.history import CONNECTION, SLACK_MS, Forestalled, History, Requested, Spared
from hardknock_chaos.redaction.redactor import REDACTED
from hardknock_chaos.reflexes.symptoms import span_ms
from hardknock_chaos.results import Trial
from hardknock_chaos.studies.study import Subject

_TRACES_KEPT = 16
"""For one agent and task. Beyond these, a trace is kept only if it is the longest."""
_UNCLAIMED_STEPS_KEPT = 100_000
_ID_IN_PATH = re.compile(r"(?<=/)(?!v\d)[^/]*\d[^/]*")


class ObservedStep(NamedTuple):
    """One call that an agent made, with all its retries. `request` is the first attempt."""

    request: Requested
    met: frozenset[int]
    """The faults that hit it, or would have but for their draw or for another fault."""
    ok: bool
    span_ms: float
    """From its first attempt to its last reply, and any wait that this asked for."""
    last_request: int
    """The number of its last attempt."""
    copies: int
    """How many equal calls it stands for. Sent side by side, they look like one call and its retries."""
    calls_tools: bool = False
    """A model answered it with a tool call."""

    @property
    def call(self) -> str:
        """The call's name, without any id in its path."""
        request = self.request
        if request.endpoint == "websocket":
            return "WebSocket handshake"
        if request.tool:
            return request.tool if request.protocol != "program" else f"{request.tool} {request.method}"
        return f"{request.method} {_ID_IN_PATH.sub('*', request.path or '')}".strip()

    @property
    def is_a_write(self) -> bool:
        return not (self.request.safe_to_repeat or self.request.idempotent)

    def aim(self, within: FaultMatch | None) -> FaultMatch:
        """The match `within`, narrowed to calls of this kind."""
        request, keys = self.request, within.model_dump(exclude_unset=True) if within else {}
        if request.tool:
            keys["tool"] = glob.escape(request.tool)
        if not request.tool or request.protocol == "program":
            keys["method"] = request.method
        if not request.tool and request.path:
            keys["path"] = _ID_IN_PATH.sub("*", glob.escape(request.path.replace(REDACTED, "0")))
        return FaultMatch(**keys)

    @property
    def kind(self) -> str:
        return f"{self.request.service} {self.call}"


Trace = Sequence[ObservedStep]
"""The steps of one trial, in order."""


def trace_of(history: History) -> Trace:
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
        span, last = span_ms(attempts) + (told_ms or 0), attempts[-1].request.request
        copies = sum(each.ok and not each.faults for each in attempts)
        calls_tools = any(each.calls_tools for each in attempts)
        steps.append(
            ObservedStep(attempts[0].request, frozenset(met), ok, span, last, max(1, copies), calls_tools)
        )
    return steps


def matching(trace: Trace, fault: Fault) -> list[ObservedStep]:
    return steps_for(trace, fault)[: fault.until]


def steps_for(trace: Trace, fault: Fault) -> list[ObservedStep]:
    """The steps that a fault would match, were it not for its `until`."""
    own = (step for step in trace if fault.is_a_step(step.request))
    return [step for step in own if step.calls_tools or not fault.strikes_tool_calls]


def struck(steps: Sequence[ObservedStep], index: int, fault: Fault) -> list[int]:
    """The positions of the steps that met a fault. What is left of `times` when the agent gives a step up
    falls on the next, which has then not met the fault in full."""
    found = []
    for position, step in enumerate(steps):
        if index in step.met:
            found.append(position)
            if not step.ok and fault.times is not None and fault.per == "trial":
                break
    return found


def is_undisturbed(trace: Trace, fault: int) -> bool:
    """Whether this fault only delayed steps, so that the agent takes the same ones without it. The profile's
    other faults may have sent the agent another way, such as to a fallback."""
    for step, following in zip(trace, [*trace[1:], None], strict=False):
        is_overtaken = following and following.request.at_ms < step.request.at_ms + step.span_ms
        if step.met == {fault} and (not step.ok or is_overtaken):
            return False
    return True


class StepMap:
    """The steps that one fault matches, numbered from 1. A step is known by its kind of call and by how many
    of that kind came before, so it keeps its number when other calls come and go."""

    def __init__(self, usual: Sequence[Trace] = (), *, of_set: bool = False) -> None:
        self.steps: list[ObservedStep] = []
        self.varies = False
        """The agent does not always take the same steps in the same order."""
        self.first_varies = False
        self.overlaps = False
        """Some steps are under way at once, so they share a fault's `times` and may come in any order."""
        self._copies: dict[int, int] = {}
        self._numbers: dict[tuple[str, int], int] = {}
        self._occurrences: list[int] = []
        for trace in sorted(usual, key=len, reverse=True):
            self.learn(trace)
            self._overlap_at(_side_by_side(trace))
            for step, name in zip(trace, _names(trace), strict=True):
                self._copies[self._numbers[name]] = max(step.copies, self.copies(self._numbers[name]))
        taken = [set(self.numbers(trace)) for trace in usual]
        self.always = {number for number in self.range if all(number in each for each in taken)}
        self.varies |= len(self.always) < len(self.steps)
        self.reachable = set(self.range if of_set else self.always)
        """The steps that a trial can be made to take. In a task set, it draws a task that has the step."""

    @property
    def range(self) -> range:
        return range(1, len(self.steps) + 1)

    def numbers(self, trace: Trace) -> list[int | None]:
        return [self._numbers.get(name) for name in _names(trace)]

    def identified(self, trace: Trace) -> Trace:
        """The trace, with a last connection that was refused taken for the call that usually comes there."""
        if not 0 < len(trace) <= len(self.steps) or (last := trace[-1]).request.method != CONNECTION:
            return trace
        usual = replace(
            self.steps[len(trace) - 1].request, at_ms=last.request.at_ms, request=last.request.request
        )
        return trace if usual.method == CONNECTION else [*trace[:-1], last._replace(request=usual)]

    def learn(self, trace: Trace) -> None:
        """Take in the steps of a trial that no fault disturbed."""
        if self.steps and trace:
            numbers = self.numbers(trace)
            self.varies |= numbers != list(range(1, len(trace) + 1))
            self.first_varies |= numbers[0] != 1
        for step, name in zip(trace, _names(trace), strict=True):
            self._add(step, name)

    def learn_task(self, trace: Trace) -> None:
        """Take in the steps that one more task of a set takes with no fault."""
        if trace:
            self.learn(trace)
            numbers = set(filter(None, self.numbers(trace)))
            self.reachable |= numbers
            self.always &= numbers
            self.varies |= len(self.always) < len(self.steps)

    def learn_overlaps(self, trace: Trace) -> None:
        """Take in a trial with faults, in which a usual step may have begun between the attempts of another.
        One that is sent once more, as by an agent that starts over, is part of the retry."""
        sent: set[str] = set()
        waiting: list[int] = []
        for position, (step, number) in enumerate(zip(trace, self.numbers(trace), strict=True)):
            waiting = [each for each in waiting if trace[each].last_request > step.request.request]
            if number and step.request.digest not in sent:
                self._overlap_at(waiting)
            sent.add(step.request.digest)
            waiting.append(position)

    def _overlap_at(self, positions: Sequence[int]) -> None:
        if positions:
            self.overlaps = self.varies = True
            self.first_varies |= 0 in positions

    def copies(self, number: int) -> int:
        return self._copies.get(number, 1)

    def number_of_failed(self, trace: Trace, position: int) -> int | None:
        """The number of a step at which a trial failed. A new kind of call is added, but not a further call
        of a known kind, which may be a retry in other words."""
        name = _names(trace)[position]
        if name[1] == 1:
            self._add(trace[position], name)
        return self._numbers.get(name)

    def counterparts(self, other: "StepMap", number: int) -> list[int]:
        """The steps that may be the other agent's step of this number: of its kind, after any added ones."""
        if number not in other.range:
            return []
        kind, nth = other.steps[number - 1].kind, other.occurrence(number)
        ours, theirs = ([at for at in it.range if it.steps[at - 1].kind == kind] for it in (self, other))
        return ours[nth - 1 : nth + max(0, len(ours) - len(theirs))]

    def occurrence(self, number: int) -> int:
        return self._occurrences[number - 1]

    def needs_aim(self, number: int) -> bool:
        """Whether the step's position varies, so that a fault must pick it by its kind of call."""
        has_kinds = any(step.kind != self.steps[0].kind for step in self.steps)
        return has_kinds and (self.varies or number not in self.always)

    def _add(self, step: ObservedStep, name: tuple[str, int]) -> None:
        if name not in self._numbers:
            self.steps.append(step)
            self._occurrences.append(name[1])
            self._numbers[name] = len(self.steps)


def _side_by_side(trace: Trace) -> list[int]:
    """The positions of the steps that were still under way when later ones began. A reply is stamped a
    little late, so the very next step must have begun well before it."""
    return [
        position
        for position, step in enumerate(trace)
        for later, slack in zip(trace[position + 1 : position + 3], (SLACK_MS, 0), strict=False)
        if later.request.at_ms + slack < step.request.at_ms + step.span_ms
    ]


def _names(trace: Trace) -> list[tuple[str, int]]:
    seen: Counter[str] = Counter()
    names = []
    for kind in (step.kind for step in trace):
        seen[kind] += 1
        names.append((kind, seen[kind]))
    return names


class StepLog:
    """The traces of a run's trials, by agent and task."""

    def __init__(self) -> None:
        self._fault_free: dict[tuple[Subject, str | None], list[Trace]] = {}
        self._recovered: dict[tuple[Subject, str | None], list[Trace]] = {}
        self._unclaimed: dict[str, Trace] = {}
        self._unclaimed_steps = 0
        self._of_tasks: dict[tuple[str, str], Trace] = {}

    def observe(self, trial: Trial, history: History) -> None:
        if trial.mutant:
            return
        trace = trace_of(history)
        if trial.faults:
            self._unclaimed[trial.id] = trace
            self._unclaimed_steps += len(trace)
            while self._unclaimed_steps > _UNCLAIMED_STEPS_KEPT and len(self._unclaimed) > 1:
                self._unclaimed_steps -= len(self._unclaimed.pop(next(iter(self._unclaimed))))
        if trial.succeeded and not trial.exit_code:
            fix = trial.treatment
            if trial.of_set and not (fix or trial.faults):
                self._of_tasks.setdefault((trial.agent, trial.task), trace)
            whose = Subject(trial.agent, trial.subject_task), fix.id if fix and not fix.strategy else None
            traces = (self._recovered if trial.faults_fired else self._fault_free).setdefault(whose, [])
            if len(traces) < _TRACES_KEPT:
                traces.append(trace)
            elif len(trace) > max(map(len, traces)):
                traces[-1] = trace

    def usual(self, subject: Subject, candidate: str | None = None) -> list[Trace]:
        """The steps of trials that did the work with no fault or, failing any, in spite of one."""
        whose = subject, candidate
        return list(self._fault_free.get(whose) or self._recovered.get(whose, []))

    def of_task(self, agent: str, task: str) -> Trace | None:
        """The steps of a control that passed on this task of a set."""
        return self._of_tasks.get((agent, task))

    def take(self, trial: Trial) -> Trace:
        """The steps of a trial with faults. They are given out once, and then forgotten."""
        trace = self._unclaimed.pop(trial.id, ())
        self._unclaimed_steps -= len(trace)
        return trace
