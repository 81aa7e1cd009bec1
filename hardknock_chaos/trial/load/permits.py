"""Trials take turns at starting and at ending, which is where they cost CPU.

Done all at once, that work would hold up the replies of every running agent, and each trial would wait for
all the others' share of it. In turns, the first is through at once, and later waves stay spread out.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import trio

from hardknock_chaos.trial.load.machine import CORES, machine_load

_AT_ONCE = max(1, CORES // 2)
_LONGEST_TURN = 0.25
_SECONDS_BETWEEN_LOOKS = 0.005


class CpuPermit:
    """It lapses by itself, so that slow work such as `setup` or a check holds up nobody."""

    def __init__(self, queue: "_Queue") -> None:
        self.is_needed: Callable[[], bool] = lambda: True
        self._queue = queue

    async def take(self) -> None:
        """Waits, unless it is still this trial's turn."""
        await self._queue.admit(self)

    def end(self) -> None:
        self._queue.release(self)


class _Queue:
    """First in, first out. While a core is idle, nobody waits for another's turn to end."""

    def __init__(self) -> None:
        self._line = trio.Lock()
        self._lapses_at: dict[CpuPermit, float] = {}
        self._freed = trio.Event()

    async def admit(self, turn: CpuPermit) -> None:
        if turn in self._lapses_at:
            return
        async with self._line:
            while self._is_full():
                self._freed = trio.Event()
                with trio.move_on_after(_SECONDS_BETWEEN_LOOKS):
                    await self._freed.wait()
                if not self._freed.is_set() and machine_load() < 1:
                    break
            self._lapses_at[turn] = trio.current_time() + _LONGEST_TURN

    def release(self, turn: CpuPermit) -> None:
        if self._lapses_at.pop(turn, None) is not None:
            self._freed.set()

    def _is_full(self) -> bool:
        if len(self._lapses_at) >= _AT_ONCE:
            now = trio.current_time()
            self._lapses_at = {
                turn: at for turn, at in self._lapses_at.items() if now < at and turn.is_needed()
            }
        return len(self._lapses_at) >= _AT_ONCE


_QUEUES = trio.lowlevel.RunVar[tuple[_Queue, _Queue] | None]("queues", default=None)


@contextmanager
def turns() -> Iterator[tuple[CpuPermit, CpuPermit]]:
    """A trial's turns to start and to end. Each has its queue, so no start waits behind a wave of endings."""
    _QUEUES.set(queues := _QUEUES.get() or (_Queue(), _Queue()))
    starting, ending = map(CpuPermit, queues)
    try:
        yield starting, ending
    finally:
        starting.end()
        ending.end()
