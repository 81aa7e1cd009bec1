"""Wakes the threads and timers that a jump has made due. The kernel would wake them too late."""

import ctypes
import math
import signal
import time
from collections.abc import Iterable

from hardknock_chaos.clock.shared_file import SharedFile
from hardknock_chaos.clock.threads import WAKE_SIGNAL, Asleep, PublishedWait, state_of

_LIBC = ctypes.CDLL(None)
_PAST_THE_HANDLER = 2_000_000
"""A thread that has run for so many nanoseconds has left the handler of our signal."""


class Waker:
    """The waits that were under way at the last jump. It must be called on while the trial is busy, too."""

    def __init__(self, file: SharedFile) -> None:
        self._file = file
        self._late: list[PublishedWait] = []
        self._run_times: dict[int, int] = {}
        """By the owner of an alarm that is owed, how long its thread had run when that was first seen."""

    def now(self) -> int:
        """The trial's monotonic time, as its processes read it."""
        return time.monotonic_ns() + self._file.offset

    def follow(self, deadlines: Iterable[PublishedWait]) -> None:
        self._late = list(deadlines)
        self._run_times.clear()

    def wake_due(self) -> float:
        """Returns the seconds until the next is due. One that has not answered is signalled at each call,
        since a signal that comes just before the thread's system call does not end it."""
        now = self.now()
        kept = (each if each.time > now else self._wake(each, now) for each in self._late)
        self._late = [each for each in kept if each]
        return min((each.time - now for each in self._late if each.time > now), default=math.inf) / 1e9

    def settle_timers(self, view: Asleep) -> bool:
        """Act on the timers that need a sleeping trial, and return whether there were any.

        A timer that the kernel has fired by itself is still published, until its process is signalled."""
        for each in view.owed_alarms:
            self._send_alarm(each)
        now = self.now()
        spent = [
            each
            for each in view.deadlines
            if each.thread is None and each.time <= now and not each.is_stopped
        ]
        for each in spent:
            _signal(each)
        return bool(view.owed_alarms or spent)

    def _wake(self, due: PublishedWait, now: int) -> PublishedWait | None:
        """Returns what is still to be followed of it."""
        slot = self._file.read(due.owner)
        is_late = slot.deadline > 0 and slot.offset != self._file.offset
        # One that was killed in its wait is still published, and its id may be another program's by now.
        if not (slot.owes_alarm or is_late) or not due.has_its_owner():
            return None
        if slot.owes_alarm:
            self._send_alarm(due)
            return due
        if slot.deadline > now:  # another timer of the process, or a wait that a signal handler interrupted
            return due._replace(time=slot.deadline)
        return due if _signal(due) else None

    def _send_alarm(self, timer: PublishedWait) -> None:
        """Send it once its thread is back in the call that it must interrupt, or is at other work."""
        state = state_of(timer.pid, timer.alarm_thread) if timer.alarm_thread else None
        if state and not state.is_asleep:
            at_first = self._run_times.setdefault(timer.owner, state.run_time)
            if state.run_time < at_first + _PAST_THE_HANDLER:
                return
        self._run_times.pop(timer.owner, None)
        if not self._file.take_alarm(timer.owner):
            return
        # A signal for the whole process may be taken by any thread that we wake at that moment.
        if state and not state.blocks_alarm:
            _LIBC.tgkill(timer.pid, timer.alarm_thread, signal.SIGALRM)
        else:
            _LIBC.kill(timer.pid, signal.SIGALRM)


def _signal(due: PublishedWait) -> bool:
    """Whether the thread or process is still there."""
    if due.thread is None:
        return bool(_LIBC.kill(due.pid, WAKE_SIGNAL) == 0)
    return bool(_LIBC.tgkill(due.pid, due.thread, WAKE_SIGNAL) == 0)
