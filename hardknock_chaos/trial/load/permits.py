"""Permits that make trials take turns at starting and at ending, which is where they cost CPU.

Done all at once, that work would hold up the replies of every running agent, and each trial would wait for
all the others. With permits, the first trial is through at once, and later waves stay spread out.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import trio

from hardknock_chaos.trial.load.machine import CORES, machine_load

_AT_ONCE = max(1, CORES // 2)
_MAX_HELD = 0.25
_POLL_SECONDS = 0.005


class CpuPermit:
    """A trial's turn at the CPU. It expires, so that slow work such as a check holds up nobody."""

    def __init__(self, queue: "_Queue") -> None:
        self.is_needed: Callable[[], bool] = lambda: True
        self._queue = queue

    async def take(self) -> None:
        """Wait for the permit, unless it is still held. While a core is idle, nobody waits."""
        queue = self._queue
        if self in queue.lapses_at:
            return
        async with queue.line:
            while queue.is_full():
                queue.freed = trio.Event()
                with trio.move_on_after(_POLL_SECONDS):
                    await queue.freed.wait()
                if not queue.freed.is_set() and machine_load() < 1:
                    break
            queue.lapses_at[self] = trio.current_time() + _MAX_HELD

    def end(self) -> None:
        if self._queue.lapses_at.pop(self, None) is not None:
            self._queue.freed.set()


class _Queue:
    """The permits that are held, and the line of those who wait, first in and first out."""

    def __init__(self) -> None:
        self.line = trio.Lock()
        self.lapses_at: dict[CpuPermit, float] = {}
        self.freed = trio.Event()

    def is_full(self) -> bool:
        if len(self.lapses_at) >= _AT_ONCE:
            now = trio.current_time()
            held = self.lapses_at.items()
            self.lapses_at = {permit: at for permit, at in held if now < at and permit.is_needed()}
        return len(self.lapses_at) >= _AT_ONCE


_QUEUES = trio.lowlevel.RunVar[tuple[_Queue, _Queue] | None]("queues", default=None)


@contextmanager
def cpu_permits() -> Iterator[tuple[CpuPermit, CpuPermit]]:
    """A trial's permits to start and to end. They have separate queues, so no start waits behind endings."""
    _QUEUES.set(queues := _QUEUES.get() or (_Queue(), _Queue()))
    starting, ending = map(CpuPermit, queues)
    try:
        yield starting, ending
    finally:
        starting.end()
        ending.end()
