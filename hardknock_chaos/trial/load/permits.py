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
        """Wait for the permit, unless it is still held."""
        await self._queue.admit(self)

    def end(self) -> None:
        self._queue.release(self)


class _Queue:
    """First in, first out. While a core is idle, nobody waits."""

    def __init__(self) -> None:
        self._line = trio.Lock()
        self._lapses_at: dict[CpuPermit, float] = {}
        self._freed = trio.Event()

    async def admit(self, permit: CpuPermit) -> None:
        if permit in self._lapses_at:
            return
        async with self._line:
            while self._is_full():
                self._freed = trio.Event()
                with trio.move_on_after(_POLL_SECONDS):
                    await self._freed.wait()
                if not self._freed.is_set() and machine_load() < 1:
                    break
            self._lapses_at[permit] = trio.current_time() + _MAX_HELD

    def release(self, permit: CpuPermit) -> None:
        if self._lapses_at.pop(permit, None) is not None:
            self._freed.set()

    def _is_full(self) -> bool:
        if len(self._lapses_at) >= _AT_ONCE:
            now = trio.current_time()
            held = self._lapses_at.items()
            self._lapses_at = {permit: at for permit, at in held if now < at and permit.is_needed()}
        return len(self._lapses_at) >= _AT_ONCE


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
