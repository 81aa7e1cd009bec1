"""Tells whether the harness has work to do for a trial, by watching Trio's scheduler."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import trio
from trio.lowlevel import Task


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

    def task_scheduled(self, task: Task) -> None:
        if owner := task.context.get(_OWNER):
            owner.runnable.add(task)
            owner.wakings += 1

    def before_task_step(self, task: Task) -> None:
        if owner := task.context.get(_OWNER):
            owner.runnable.discard(task)


_WATCHER = trio.lowlevel.RunVar[_Watcher | None]("watcher", default=None)


@contextmanager
def watching(tasks: TrialTasks) -> Iterator[None]:
    """Count the calling task, and all that it starts from now on, among `tasks`."""
    _WATCHER.set(watcher := _WATCHER.get() or _Watcher())
    trio.lowlevel.add_instrument(watcher)
    watcher.trials += 1
    token = _OWNER.set(tasks)
    try:
        yield
    finally:
        _OWNER.reset(token)
        watcher.trials -= 1
        if not watcher.trials:
            trio.lowlevel.remove_instrument(watcher)
