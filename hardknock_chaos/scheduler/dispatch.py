"""The dispatcher, which asks studies for trials, has them run, and tells the studies the results."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import trio

from hardknock_chaos.results import Trial
from hardknock_chaos.scheduler.budget import RunBudget
from hardknock_chaos.studies.study import Study, TrialRequest

RETRIES_AFTER_ERROR = 2


class RunsTrials(Protocol):
    """What the dispatcher needs of a trial runner. Simulations bring their own."""

    async def run(self, request: TrialRequest, scope: trio.CancelScope) -> Trial:
        """Run and store one trial. Cancelling the scope ends it early, with a result all the same."""

    async def recall(self, trial: Trial) -> None:
        """Learn from a trial that finished before the run was resumed, as if it had just run."""


@dataclass(frozen=True)
class TrialErrors:
    """The trials that ended in an error of the harness."""

    broken: list[Trial] = field(default_factory=list)
    """Still errors after the retries that the limits allowed."""
    retried: list[Trial] = field(default_factory=list)
    """Followed by a retry that worked."""


class Dispatcher:
    """Shares a run's slots between its studies. Each queues for one slot at a time, so they take turns."""

    def __init__(self, runner: RunsTrials, budget: RunBudget, errors: TrialErrors, concurrency: int) -> None:
        self._runner = runner
        self._budget = budget
        self._errors = errors
        self._slots = trio.Semaphore(concurrency)

    async def run(self, studies: Sequence[Study]) -> None:
        """Run one stage, until every study is done or the budget allows no more."""
        async with trio.open_nursery() as nursery:
            for study in studies:
                nursery.start_soon(self._drive, study)

    async def _drive(self, study: Study) -> None:
        outstanding = 0
        told = trio.Event()

        async def fulfil(request: TrialRequest) -> None:
            nonlocal outstanding
            try:
                study.tell(*await self._run_with_retries(request))
            finally:
                self._slots.release()
            outstanding -= 1
            told.set()

        async with trio.open_nursery() as nursery:
            while True:
                await self._slots.acquire()
                request = await self._next_to_run(study)
                if request is not None and self._budget.take_trial(request):
                    outstanding += 1
                    nursery.start_soon(fulfil, request)
                    continue
                self._slots.release()
                if request is not None or not outstanding:
                    return
                told = trio.Event()
                await told.wait()

    async def _next_to_run(self, study: Study) -> TrialRequest | None:
        """The study's next request that no stored trial answers."""
        stored = self._budget.stored
        while (request := study.ask()) and stored and (trials := stored.take(request)):
            for trial in (each for each in trials if each.is_finished):
                await self._runner.recall(trial)
            study.tell(
                request if request.series is None else replace(request, recalled=tuple(trials)), trials[0]
            )
        if request and stored and (error := stored.error_of(request)):
            return _retry(request, error)
        return request

    async def _run_with_retries(self, request: TrialRequest) -> tuple[TrialRequest, Trial]:
        errors: list[Trial] = []
        while True:
            with self._budget.cancel_scope() as scope:
                trial = await self._runner.run(request, scope)
            if trial.verdict != "error":
                self._errors.retried.extend(errors)
                return request, trial
            if len(errors) == RETRIES_AFTER_ERROR or not self._budget.take_trial(request):
                if not trial.cancelled:
                    self._errors.broken.append(trial)
                return request, trial
            errors.append(trial)
            request = _retry(request, trial)


def _retry(request: TrialRequest, error: Trial) -> TrialRequest:
    """Once the agent has started, an error may be its doing, and the study must know of it."""
    is_late = error.verdict == "error" and error.agent_started and not error.cancelled
    if request.mutant:
        return request
    retry_of = error.retry_of or (error.id if is_late else None)
    return replace(
        request,
        retry_of=retry_of,
        cancelled_after_ms=error.cancelled_after_ms,
        cancelled_after_wall_ms=error.cancelled_after_wall_ms,
    )
