"""A run's work grows in step with its conditions. Work is counted in lines of Python executed."""

import contextlib
import sys
import threading
from collections import Counter
from dataclasses import replace

import pytest

from hardknock_chaos import run_campaign
from hardknock_chaos.scheduler import run
from hardknock_chaos.scheduler.executor import LocalExecutor
from hardknock_chaos.trial.record import unfinished_record
from tests.scheduler.parts import REFUSAL, campaign

OF_THE_REQUEST = ("id", "profile", "levels", "faults", "repeat", "launch")
SHAPES = {
    "profiles": lambda size: {f"p{n}": REFUSAL | {"times": n} for n in range(1, size + 1)},
    "levels": lambda size: {"p": REFUSAL | {"times": {"sweep": list(range(1, size + 1))}}},
}


@pytest.fixture(autouse=True)
def cheap_trials(monkeypatch):
    """Only the first trial for each purpose is run, and the others copy its outcome."""
    first, run_trial = {}, LocalExecutor.run

    async def copied(executor, spec, scope, recordings):
        if spec.request.purpose not in first:
            first[spec.request.purpose] = await run_trial(executor, spec, scope, recordings)
        outcome = first[spec.request.purpose]
        own = unfinished_record(spec, executor.resources.campaign, lambda value: value)
        trial = outcome.trial.model_copy(update={name: getattr(own, name) for name in OF_THE_REQUEST})
        return replace(outcome, trial=trial)

    monkeypatch.setattr(LocalExecutor, "run", copied)
    monkeypatch.setattr(run, "_SECONDS_BETWEEN_SAVES", 3600)


@contextlib.contextmanager
def counting_lines():
    counts = Counter()

    def count(frame, event, _):
        counts[frame.f_code.co_filename, frame.f_lineno] += 1
        return count

    def trace(frame, *_):
        return count if "/hardknock_chaos/" in frame.f_code.co_filename else None

    before = sys.gettrace(), threading.gettrace()
    sys.settrace(trace)
    threading.settrace(trace)
    try:
        yield counts
    finally:
        sys.settrace(before[0])
        threading.settrace(before[1])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.slow
def test_no_line_runs_once_for_every_pair_of_conditions(lab, monkeypatch, shape):
    def work(size):
        monkeypatch.setenv("HARDKNOCK_CHAOS_HOME", str(lab.folder / f"evidence-{size}"))
        file = lab.campaign(campaign(profiles=SHAPES[shape](size), limits={"concurrency": 1}))
        with counting_lines() as counts:
            result = run_campaign(file, out=lab.folder / f"out-{size}")
        assert [trial.verdict for trial in result.trials] == ["pass"] + ["fail"] * size
        return counts

    small, large = work(10), work(40)
    # Four times the conditions take four times the work, or sixteen times where it is quadratic.
    assert {line: (small[line], n) for line, n in large.items() if n > max(8 * small[line], 500)} == {}
