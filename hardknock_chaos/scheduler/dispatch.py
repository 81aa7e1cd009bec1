"""The dispatcher, which asks studies for trials, has them run, and tells the studies the results."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import trio

from hardknock_chaos.results import Trial
from hardknock_chaos.scheduler.budget import RunBudget
from hardknock_chaos.studies.preflight.task_pool import Screening, TaskPool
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

    def __init__(
        self,
        runner: RunsTrials,
        budget: RunBudget,
        errors: TrialErrors,
        concurrency: int,
        pool: TaskPool | None = None,
    ) -> None:
        self._pool = pool
        self._recalling = trio.Lock()
        self._screenings: dict[Screening, trio.Event] = {}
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
        outstanding, is_dropped = 0, False
        told = trio.Event()

        async def fulfil(request: TrialRequest) -> None:
            nonlocal outstanding, is_dropped
            try:
                if ended := await self._run_on_a_task(request):
                    study.tell(*ended)
                else:
                    is_dropped = True
            finally:
                self._slots.release()
            outstanding -= 1
            told.set()

        async with trio.open_nursery() as nursery:
            while True:
                await self._slots.acquire()
                request = None if is_dropped else await self._next_to_run(study)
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
        while (request := study.ask()) and (trials := await self._recall(request)):
            study.tell(
                request if request.series is None else replace(request, recalled=tuple(trials)), trials[0]
            )
        return request and self._after_stored_error(request)

    async def _recall(self, request: TrialRequest) -> list[Trial]:
        """The stored trials that answer a request, once the runner has learned from them."""
        if not (stored := self._budget.stored):
            return []
        trials = stored.take(request)
        async with self._recalling:  # Nobody may find a screening taken, and not yet learned from.
            for trial in trials:
                for each in (*stored.screenings_before(trial), trial):
                    if each.is_finished:
                        await self._runner.recall(each)
        return trials

    def _after_stored_error(self, request: TrialRequest) -> TrialRequest:
        error = self._budget.stored.error_of(request) if self._budget.stored else None
        return _retry(request, error) if error else request

    async def _run_on_a_task(self, request: TrialRequest) -> tuple[TrialRequest, Trial] | None:
        """Run a request, in a set after the screenings that its draw needs. None if the budget or the set
        has no more to give.

        A screening runs in the slot of the trial that needs it, so whoever waits for one is never stuck."""
        if (pool := self._pool) is None or request.drawn is not None:
            return await self._run_with_retries(request)
        while step := pool.next_for(request):
            if (screening := pool.screened_by(step)) is None:
                return await self._run_with_retries(step)
            if screening in self._screenings:
                await self._screenings[screening].wait()
                continue
            self._screenings[screening] = trio.Event()
            try:
                if step.ticket == request.ticket:
                    return await self._run_with_retries(step)
                if not await self._screen(step, pool):
                    return None
            finally:
                self._screenings.pop(screening).set()
        return None

    async def _screen(self, step: TrialRequest, pool: TaskPool) -> bool:
        """Get a screening's result into the pool, and return whether the run may go on."""
        if await self._recall(step) or not pool.screened_by(step):
            return True
        if not self._budget.take_trial(step):
            return False
        _, trial = await self._run_with_retries(self._after_stored_error(step))
        if trial.verdict == "error" and not trial.cancelled:
            pool.take(trial)
        return not trial.cancelled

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
