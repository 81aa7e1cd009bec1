"""The product with one of its rules taken out, to show that the suite can fail."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from hardknock_chaos.analysis import differences
from hardknock_chaos.analysis.scorecard import PlannedSample
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.protocols import token_replies
from hardknock_chaos.results import Coverage, Difference, Trial
from hardknock_chaos.results.gate import Baseline
from hardknock_chaos.studies import sample
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.coverage.placing import movable
from hardknock_chaos.studies.coverage.summary import coverage_of
from hardknock_chaos.studies.envelopes.combine import Combination
from hardknock_chaos.studies.fixes.candidate import CandidateStudy
from hardknock_chaos.studies.fixes.retry_checks import RetryChecks
from hardknock_chaos.studies.preflight.mutants import MutantStudy
from hardknock_chaos.studies.preflight.task_caveats import task_caveats
from hardknock_chaos.studies.preflight.task_pool import TaskPool
from hardknock_chaos.studies.regression.check import RegressionCheck
from hardknock_chaos.studies.regression.doubling import Doubling
from hardknock_chaos.studies.regression.guarded_tasks import GuardedTasks
from hardknock_chaos.studies.workflows.gate import GateWorkflow

_compare, _start_screening = differences._compare, GateWorkflow.__init__


def _unjudged_is_run_again(trial: Trial, *, has_faults: bool = False) -> str:
    if not trial.judged:
        return "unexercised"
    return "success" if trial.succeeded else "failure"


def _keeps_its_seed(campaign: Campaign, *, update: dict[str, Any]) -> Campaign:
    return super(Campaign, campaign).model_copy(update={} if update == {"seed": None} else update)


def _ignores_require(
    screening: GateWorkflow, baseline: Baseline, file: Path, context: WorkflowContext
) -> None:
    campaign = context.campaign
    profiles = {name: each.model_copy(update={"require": None}) for name, each in campaign.profiles.items()}
    _start_screening(
        screening,
        baseline,
        file,
        replace(context, campaign=campaign.model_copy(update={"profiles": profiles})),
    )


def _compares_only_the_judged(first: PlannedSample, second: PlannedSample, envelopes: Any) -> Difference:
    samples = (first, second)
    judged = ({key: trial for key, trial in each.ended.items() if trial.judged} for each in samples)
    narrowed = (replace(each, ended=ended) for each, ended in zip(samples, judged, strict=True))
    return _compare(*narrowed, envelopes)


def _believed_untested(*_: object) -> Iterator[Any]:
    yield from ()
    return True


# Where modules import a function by name, it is its code that is replaced.
RULES: dict[str, list[tuple[object, str, object]]] = {
    "unjudged-trials": [(sample.result_of, "__code__", _unjudged_is_run_again.__code__)],
    "every-step": [(movable, "__code__", (lambda *_: []).__code__)],
    "stated-steps": [
        (movable, "__code__", (lambda *_: []).__code__),
        (coverage_of, "__code__", (lambda *_, **__: None).__code__),
    ],
    "announced-ttl": [(token_replies, "expiring", lambda fields, *_: fields)],
    "fresh-gate": [(Campaign, "model_copy", _keeps_its_seed)],
    "gate-require": [(GateWorkflow, "__init__", _ignores_require)],
    "gate-spending": [(Doubling, "suspects", lambda *_: False)],
    "fair-candidates": [(RetryChecks, "outlast_the_clock", _believed_untested)],
    "same-call": [
        (CandidateStudy, "_helps_at_the_same_call", _believed_untested),
        (Coverage, "spared", lambda *_: []),
        (RegressionCheck, "follow_at", lambda *_: []),
    ],
    "fair-scorecards": [(differences, "_compare", _compares_only_the_judged)],
    "fair-interactions": [(Combination, "_exceeds_its_parts", _believed_untested)],
    "task-controls": [(TaskPool, "_has_failed", lambda *_: False)],
    "task-mutants": [(MutantStudy, "is_clear", MutantStudy.is_complete)],
    "guarded-tasks": [
        (TaskPool, "_is_guarded", lambda *_: False),
        (TaskPool, "_is_for_a_baseline", lambda _, request: request.purpose == "gate"),
        (task_caveats, "__code__", (lambda *_, **__: ()).__code__),
        (GuardedTasks, "caveats", lambda *_: ()),
    ],
}


@contextmanager
def taken_out(rule: str | None) -> Iterator[None]:
    with ExitStack() as undo:
        for owner, name, value in RULES[rule] if rule else ():
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield
