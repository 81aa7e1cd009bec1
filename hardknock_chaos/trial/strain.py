"""How hard pressed the harness and the machine are, and how start-ups keep from adding to it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import trio

_TICK = 0.05
_CORES = os.cpu_count() or 1
_STARTING_AT_ONCE = max(4, 2 * _CORES)
_LONGEST_TURN = 0.25
_CROWDED = 2.0


def machine_load() -> float:
    """Runnable processes for each core, not counting this one. Outside Linux, the last minute's mean."""
    try:
        runnable = int(Path("/proc/loadavg").read_bytes().split()[3].partition(b"/")[0])
    except (OSError, ValueError, IndexError):
        return os.getloadavg()[0] / _CORES
    return max(0, runnable - 1) / _CORES


def is_computing(pid: int) -> bool:
    """Whether it or a descendant wants a core or the disk. Where /proc does not say, it may."""
    pending = [str(pid)]
    try:
        for each in pending:
            if Path(f"/proc/{each}/stat").read_bytes().rpartition(b") ")[2][:1] in b"RD":
                return True
            pending += Path(f"/proc/{each}/task/{each}/children").read_text().split()
    except OSError:
        return True
    return False


@dataclass(eq=False)
class Strain:
    """Over one trial."""

    _worst_lag: float = 0.0
    _total_load: float = 0.0
    _samples: int = 0

    def add(self, lag: float, load: float) -> None:
        self._worst_lag = max(self._worst_lag, lag)
        self._total_load += load
        self._samples += 1

    @property
    def lag_ms(self) -> float | None:
        return round(self._worst_lag * 1000, 1) if self._samples else None

    @property
    def load(self) -> float | None:
        return round(self._total_load / self._samples, 2) if self._samples else None


class Monitor:
    """One timer serves every trial of an event loop, and runs only while there are any."""

    def __init__(self) -> None:
        self._watched: dict[Strain, float] = {}
        self._due: float | None = None
        self._turns = trio.Semaphore(_STARTING_AT_ONCE)

    @contextmanager
    def watching(self, strain: Strain) -> Iterator[None]:
        self._watched[strain] = now = trio.current_time()
        if self._due is None:
            self._due = now + _TICK
            trio.lowlevel.spawn_system_task(self._tick)
        try:
            yield
        finally:
            strain.add(self._lateness(self._watched.pop(strain)), machine_load())

    async def stagger(
        self, started: trio.Event, is_busy: Callable[[], bool], task_status: trio.TaskStatus[None]
    ) -> None:
        """Waits for a turn to start an agent, and keeps it briefly while it adds to a crowded machine."""
        async with self._turns:
            task_status.started()
            with trio.move_on_after(_LONGEST_TURN):
                await started.wait()
                while machine_load() >= _CROWDED and is_busy():
                    await trio.sleep(_TICK / 5)

    def _lateness(self, since: float) -> float:
        return 0.0 if self._due is None else trio.current_time() - max(self._due, since)

    async def _tick(self) -> None:
        while self._due is not None:
            await trio.sleep_until(self._due)
            load = machine_load()
            for strain, since in self._watched.items():
                strain.add(self._lateness(since), load)
            self._due = trio.current_time() + _TICK if self._watched else None


_MONITOR = trio.lowlevel.RunVar[Monitor]("monitor")


def monitor() -> Monitor:
    try:
        return _MONITOR.get()
    except LookupError:
        _MONITOR.set(Monitor())
        return _MONITOR.get()
