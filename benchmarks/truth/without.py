"""The product with one of its rules taken out, to show that the suite can fail."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.results import Trial
from hardknock_chaos.studies import sample, scorecard
from hardknock_chaos.studies.combination import Combination
from hardknock_chaos.studies.coverage import trials
from hardknock_chaos.studies.fixes.candidate import CandidateStudy
from hardknock_chaos.studies.programme import Programme


def _unjudged_is_run_again(trial: Trial, *, has_faults: bool = False) -> str:
    if not trial.judged:
        return "unexercised"
    return "success" if trial.succeeded else "failure"


def _only_a_pass_with_its_fault(trial: Trial) -> bool:
    return trial.succeeded


def _no_stages(*_: object) -> Iterator[Any]:
    return iter(())


def _believed_untested(*_: object) -> Iterator[Any]:
    yield from ()
    return True


def _keeps_its_seed(campaign: Campaign, *, update: dict[str, Any]) -> Campaign:
    return super(Campaign, campaign).model_copy(update={} if update == {"seed": None} else update)


# Modules import these functions by name, so it is their code that is replaced.
RULES: dict[str, list[tuple[object, str, object]]] = {
    "unjudged-trials": [(sample.result_of, "__code__", _unjudged_is_run_again.__code__)],
    "every-step": [(trials.movable, "__code__", (lambda faults, expects_stop: []).__code__)],
    "fresh-gate": [(Campaign, "model_copy", _keeps_its_seed)],
    "gate-require": [(Programme, "stages_after_controls", _no_stages)],
    "fair-candidates": [(CandidateStudy, "_outlasts_the_clock", _no_stages)],
    "fair-scorecards": [(scorecard.is_accepted, "__code__", _only_a_pass_with_its_fault.__code__)],
    "fair-interactions": [(Combination, "_exceeds_its_parts", _believed_untested)],
}


@contextmanager
def taken_out(rule: str | None) -> Iterator[None]:
    with ExitStack() as patches:
        for owner, name, value in RULES[rule] if rule else ():
            patches.enter_context(_replaced(owner, name, value))
        yield


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)
