"""Shares the slots between studies, and holds the limits."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Literal

import trio

from hardknock_chaos.campaign.model.campaign import Limits
from hardknock_chaos.results import Trial
from hardknock_chaos.studies.stored_trials import StoredTrials
from hardknock_chaos.studies.study import Study, TrialRequest

RETRIES_AFTER_ERROR = 2

Stop = Literal["trials", "duration", "cost", "no_price", "changed_file", "interrupt"]
Execute = Callable[[TrialRequest, trio.CancelScope], Awaitable[Trial]]
"""Runs and stores one trial. Cancelling the scope ends it early, with a result all the same."""


def _retry(request: TrialRequest, error: Trial) -> TrialRequest:
    """Once the agent has started, an error may be its doing, and the study must know of it."""
    is_late = error.verdict == "error" and error.agent_started and not error.cancelled
    return replace(request, retry_of=error.retry_of or (error.id if is_late and not request.mutant else None))


class Dispatcher:
    """Each study queues for one slot at a time and the queue is first in, first out, so they take turns."""

    def __init__(self, limits: Limits, concurrency: int, execute: Execute) -> None:
        self.stopped_by: Stop | None = None
        self.detail = ""
        self.broken: list[Trial] = []
        """The trials that were still errors after the retries that the limits allowed."""
        self.retried: list[Trial] = []
        """The errors that a retry got over."""
        self._limits = limits
        self._execute = execute
        self._slots = trio.Semaphore(concurrency)
        self._started = 0
        self._running: set[trio.CancelScope] = set()
        self._spent = 0.0
        self._earlier: StoredTrials | None = None

    def resume(
        self, earlier: StoredTrials, observe: Callable[[Trial], Awaitable[None]], started: int, spent: float
    ) -> None:
        """Orders are answered from `earlier` where they can be. `observe` is told of each such trial."""
        self._earlier, self._observe, self._started, self._spent = earlier, observe, started, spent

    def trials_left(self) -> int:
        """Stored trials are left until they are asked for, so that a resumed run plans as it first did."""
        unclaimed = self._earlier.unclaimed if self._earlier else 0
        return 0 if self.stopped_by else max(0, self._limits.trials - self._started) + unclaimed

    def spend(self, cost: float) -> None:
        self._spent += cost
        if self._limits.cost is not None and self._spent >= self._limits.cost:
            self.stop("cost")

    def stop(self, reason: Stop, detail: str = "") -> None:
        """Start no further trial, and cancel those running."""
        if self.stopped_by in (None, "trials") or reason == "interrupt":
            self.stopped_by, self.detail = reason, detail
        for scope in self._running:
            scope.cancel()

    async def run(self, studies: Sequence[Study]) -> None:
        async with trio.open_nursery() as nursery:
            for study in studies:
                nursery.start_soon(self._drive, study)

    async def _drive(self, study: Study) -> None:
        outstanding = 0
        told = trio.Event()

        async def fulfil(request: TrialRequest) -> None:
            nonlocal outstanding
            try:
                await self._fulfil(study, request)
            finally:
                self._slots.release()
            outstanding -= 1
            told.set()

        async with trio.open_nursery() as nursery:
            while True:
                await self._slots.acquire()
                request = await self._next_to_run(study)
                if request is not None and self._take_trial(request):
                    outstanding += 1
                    nursery.start_soon(fulfil, request)
                    continue
                self._slots.release()
                if request is not None or not outstanding:
                    return
                told = trio.Event()
                await told.wait()

    async def _next_to_run(self, study: Study) -> TrialRequest | None:
        while (request := study.ask()) and self._earlier and (stored := self._earlier.take(request)):
            for trial in (each for each in stored if each.is_finished):
                await self._observe(trial)
            study.tell(
                request if request.series is None else replace(request, recalled=tuple(stored)), stored[0]
            )
        if request and self._earlier and (error := self._earlier.error_of(request)):
            return _retry(request, error)
        return request

    def _take_trial(self, request: TrialRequest) -> bool:
        if self.stopped_by is None:
            self.spend(0)  # A resumed run may have spent it all before.
        if request.purpose == "mutant":
            return self.stopped_by in (None, "trials")
        if self.stopped_by is None and self._started >= self._limits.trials:
            self.stopped_by = "trials"
        self._started += self.stopped_by is None
        return self.stopped_by is None

    async def _fulfil(self, study: Study, request: TrialRequest) -> None:
        trial = await self._attempt(request)
        errors: list[Trial] = []
        while trial.verdict == "error" and len(errors) < RETRIES_AFTER_ERROR and self._take_trial(request):
            errors.append(trial)
            request = _retry(request, trial)
            trial = await self._attempt(request)
        if trial.verdict != "error":
            self.retried += errors
        if trial.verdict == "error" and not trial.cancelled:
            self.broken.append(trial)
        study.tell(request, trial)

    async def _attempt(self, request: TrialRequest) -> Trial:
        self._running.add(scope := trio.CancelScope())
        if self.stopped_by not in (None, "trials"):
            scope.cancel()
        try:
            return await self._execute(request, scope)
        finally:
            self._running.remove(scope)
