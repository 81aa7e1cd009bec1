"""Tells whether the harness has work to do for a trial, by watching Trio's scheduler."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar

import trio
from trio.lowlevel import Task

_MAX_GIVING_WAY = 0.01


class TrialTasks:
    """The activity of one trial's tasks."""

    def __init__(self) -> None:
        self.runnable: set[Task] = set()
        self.wakings = 0


_OWNER: ContextVar[TrialTasks | None] = ContextVar("owner", default=None)


class _Watcher(trio.abc.Instrument):
    """The one instrument of an event loop. It is installed only while a trial there may skip."""

    def __init__(self) -> None:
        self.trials = 0
        self.runnable: set[Task] = set()
        """Of the tasks of all those trials."""
        self.turn = trio.Lock()

    def task_scheduled(self, task: Task) -> None:
        if owner := task.context.get(_OWNER):
            owner.runnable.add(task)
            owner.wakings += 1
            self.runnable.add(task)

    def before_task_step(self, task: Task) -> None:
        if owner := task.context.get(_OWNER):
            owner.runnable.discard(task)
            self.runnable.discard(task)


_WATCHER = trio.lowlevel.RunVar[_Watcher | None]("watcher", default=None)


def _watcher() -> _Watcher:
    _WATCHER.set(watcher := _WATCHER.get() or _Watcher())
    return watcher


@asynccontextmanager
async def turn_to_look() -> AsyncIterator[None]:
    """Looking at a trial blocks the event loop. So trials take turns, and requests under way go first.

    The event loop always runs at least once before the block."""
    async with (watcher := _watcher()).turn:
        patience = trio.current_time() + _MAX_GIVING_WAY
        while watcher.runnable and trio.current_time() < patience:
            await trio.lowlevel.checkpoint()
        yield


@contextmanager
def watching(tasks: TrialTasks) -> Iterator[None]:
    """Count the calling task, and all that it starts from now on, among `tasks`."""
    trio.lowlevel.add_instrument(watcher := _watcher())
    watcher.trials += 1
    token = _OWNER.set(tasks)
    try:
        yield
    finally:
        _OWNER.reset(token)
        watcher.trials -= 1
        if not watcher.trials:
            trio.lowlevel.remove_instrument(watcher)
            watcher.runnable.clear()
