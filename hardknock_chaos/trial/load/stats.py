"""Samples the harness's lag and the machine's load while trials run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import trio

from hardknock_chaos.dojo.snapshots.cache import cache_root
from hardknock_chaos.trial.load.machine import free_bytes, machine_load

_TICK = 0.05


@dataclass(eq=False)
class LoadStats:
    """The lag, load and free disk space that were sampled during one trial."""

    least_free: float = float("inf")
    """The fewest bytes that were seen free on the cache's disk."""
    _worst_lag: float = 0.0
    _total_load: float = 0.0
    _samples: int = 0

    def add(self, lag: float, load: float, free: float) -> None:
        self.least_free = min(self.least_free, free)
        self._worst_lag = max(self._worst_lag, lag)
        self._total_load += load
        self._samples += 1

    @property
    def lag_ms(self) -> float | None:
        return round(self._worst_lag * 1000, 1) if self._samples else None

    @property
    def load(self) -> float | None:
        return round(self._total_load / self._samples, 2) if self._samples else None


class LoadMonitor:
    """The one sampling timer for all trials of an event loop. It runs only while a trial is watched."""

    def __init__(self) -> None:
        self._watched: dict[LoadStats, float] = {}
        self._due: float | None = None
        self._cache = cache_root()

    @contextmanager
    def watching(self, load_stats: LoadStats) -> Iterator[None]:
        self._watched[load_stats] = now = trio.current_time()
        if self._due is None:
            self._due = now + _TICK
            trio.lowlevel.spawn_system_task(self._tick)
        try:
            yield
        finally:
            lateness = self._lateness(self._watched.pop(load_stats))
            load_stats.add(lateness, machine_load(), free_bytes(self._cache))

    def _lateness(self, since: float) -> float:
        return 0.0 if self._due is None else trio.current_time() - max(self._due, since)

    async def _tick(self) -> None:
        while self._due is not None:
            await trio.sleep_until(self._due)
            load, free = machine_load(), free_bytes(self._cache)
            for load_stats, since in self._watched.items():
                load_stats.add(self._lateness(since), load, free)
            self._due = trio.current_time() + _TICK if self._watched else None


_MONITOR = trio.lowlevel.RunVar[LoadMonitor | None]("monitor", default=None)


def load_monitor() -> LoadMonitor:
    _MONITOR.set(monitor := _MONITOR.get() or LoadMonitor())
    return monitor
