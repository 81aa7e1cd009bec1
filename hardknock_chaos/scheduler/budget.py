"""A run's limits on trials, cost and time, and the signals that stop it early."""

import math
import signal
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Literal

import trio

from hardknock_chaos.campaign.model.campaign import Limits
from hardknock_chaos.errors import ExitCode
from hardknock_chaos.history import Billed
from hardknock_chaos.results.base import FREE_OF_THE_LIMIT
from hardknock_chaos.studies.stored_trials import StoredTrials
from hardknock_chaos.studies.study import TrialRequest

Stop = Literal["trials", "duration", "cost", "no_price", "unseen_cost", "changed_file", "interrupt"]


class RunBudget:
    """What a run may still spend, and why it has stopped, if it has."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.stopped_by: Stop | None = None
        self.detail = ""
        self.signal: ExitCode | None = None
        """The exit code for the signal that interrupted the run."""
        self.stored: StoredTrials | None = None
        """The trials that a resumed run has already paid for."""
        self._started = 0
        self._spent = 0.0
        self._ends_at = math.inf
        self._scopes: set[trio.CancelScope] = set()

    def resume(self, stored: StoredTrials, started: int, spent: float) -> None:
        self.stored, self._started, self._spent = stored, started, spent

    def trials_left(self) -> int:
        """Stored trials are left until they are asked for, so that a resumed run plans as it first did."""
        unclaimed = self.stored.unclaimed if self.stored else 0
        return 0 if self.stopped_by else max(0, self.limits.trials - self._started) + unclaimed

    def seconds_left(self) -> float:
        return self._ends_at - trio.current_time()

    def take_trial(self, request: TrialRequest) -> bool:
        """Whether the trial may start. If so it is counted, unless it only prepares the judging."""
        if self.stopped_by is None:
            self.spend(0)  # A resumed run may have spent it all before.
        if request.purpose in FREE_OF_THE_LIMIT:
            return self.stopped_by in (None, "trials")
        if self.stopped_by is None and self._started >= self.limits.trials:
            self.stopped_by = "trials"
        if self.stopped_by is None:
            self._started += 1
        return self.stopped_by is None

    def spend(self, cost: float) -> None:
        self._spent += cost
        if self.limits.cost is not None and self._spent >= self.limits.cost:
            self.stop("cost")

    def charge(self, bill: Billed) -> None:
        if bill.cost is not None:
            self.spend(bill.cost)
        if self.limits.cost is None:
            return
        if bill.unseen and (bill.cost is not None or bill.path):
            self.stop("unseen_cost", f"limits.cost cannot be kept, as {bill.unseen}.")
        elif bill.cost is None:
            model = bill.asked or bill.answered or "with no name"
            self.stop("no_price", f"limits.cost cannot be kept, as the model {model} has no price.")

    def stop(self, reason: Stop, detail: str = "") -> None:
        """Start no further trial, and cancel the work in progress."""
        if self.stopped_by in (None, "trials") or reason == "interrupt":
            self.stopped_by, self.detail = reason, detail
        for scope in self._scopes:
            scope.cancel()

    @contextmanager
    def cancel_scope(self) -> Iterator[trio.CancelScope]:
        """A scope that `stop` cancels. The work to be cancelled has yet to enter it."""
        self._scopes.add(scope := trio.CancelScope())
        if self.stopped_by not in (None, "trials"):
            scope.cancel()
        try:
            yield scope
        finally:
            self._scopes.remove(scope)

    @asynccontextmanager
    async def watching(self, note: Callable[[str], None]) -> AsyncIterator[None]:
        """Stop the run at `limits.duration` and, in the main thread, on SIGINT or SIGTERM."""
        async with trio.open_nursery() as watchers:
            if threading.current_thread() is threading.main_thread():
                await watchers.start(self._watch_signals, note)
            watchers.start_soon(self._watch_clock)
            yield
            watchers.cancel_scope.cancel()

    async def _watch_signals(self, note: Callable[[str], None], task_status: trio.TaskStatus[None]) -> None:
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as received:
            task_status.started()
            async for number in received:
                if self.signal is None:
                    self.signal = ExitCode(128 + number)
                    note("Stopping. Finished trials are kept.")
                    self.stop("interrupt")

    async def _watch_clock(self) -> None:
        self._ends_at = trio.current_time() + self.limits.duration
        await trio.sleep_until(self._ends_at)
        self.stop("duration")
