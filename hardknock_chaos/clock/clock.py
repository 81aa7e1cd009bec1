"""The time of one trial: real time, plus what has been skipped."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakSet

import trio


class Clock:
    """A trial's clock. It runs in real time, unless a `Skipper` moves it forward.

    While the agent runs, whatever the harness waits for must be known here, or time could jump over it: a
    time by `sleep`, `timeout` or `following`, and anything outside the trial by `outside`."""

    def __init__(self) -> None:
        self.skipped = 0.0
        """Seconds by which it is ahead of real time."""
        self.may_skip = False
        self.real_for_good: str | None = "It has no skipper."
        """Why it will not jump again."""
        self.awaited: Counter[str] = Counter()
        """The waits on things outside the trial that are under way, each as a reason not to jump."""
        self.connections: WeakSet[trio.socket.SocketType] = WeakSet()
        """The harness's ends of its connections with the trial's processes."""
        self._scopes: set[trio.CancelScope] = set()

    def now(self) -> float:
        """Seconds since an arbitrary start."""
        return trio.current_time() + self.skipped

    def date(self) -> float:
        """Seconds since 1970."""
        return time.time() + self.skipped

    async def sleep(self, seconds: float) -> None:
        with self.timeout(seconds):
            await trio.sleep_forever()

    @contextmanager
    def timeout(self, seconds: float) -> Iterator[trio.CancelScope]:
        """Like `trio.move_on_after`."""
        with trio.move_on_after(max(0, seconds)) as scope, self.following(scope):
            yield scope

    @contextmanager
    def following(self, scope: trio.CancelScope) -> Iterator[None]:
        """Bring the deadline of an entered scope nearer at each jump. It is still set by Trio's clock."""
        self._scopes.add(scope)
        try:
            yield
        finally:
            self._scopes.remove(scope)

    @contextmanager
    def skipping(self) -> Iterator[None]:
        """The only stretch in which it may jump."""
        self.may_skip = True
        try:
            yield
        finally:
            self.may_skip = False

    def outside(self, reason: str = "") -> "OutsideWait":
        """A context in which there is no jump. It may be entered again, and by several tasks at once.

        `reason` may become the trial's note. The harness's own brief work needs none."""
        return OutsideWait(self.awaited, reason)

    def stay_real(self, reason: str) -> None:
        self.real_for_good = self.real_for_good or reason

    def until_next_deadline(self) -> float:
        return min((scope.deadline for scope in self._scopes), default=math.inf) - trio.current_time()

    def jump(self, seconds: float) -> None:
        self.skipped += seconds
        for scope in self._scopes:
            scope.deadline -= seconds


class OutsideWait:
    """A wait on something whose time is real. A class is used since each piece of a stream enters one."""

    def __init__(self, awaited: Counter[str], reason: str) -> None:
        self._awaited = awaited
        self._reason = reason

    def __enter__(self) -> None:
        self._awaited[self._reason] += 1

    def __exit__(self, *exception: object) -> None:
        self._awaited[self._reason] -= 1
