"""Reads from /proc whether all of a trial's threads sleep, and until when."""

import os
import signal
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from hardknock_chaos.clock.refusals import NotIdle, NotUnderstood
from hardknock_chaos.clock.shared_file import NOT_SKIPPABLE, SharedFile, owner_of
from hardknock_chaos.clock.syscalls import Sleep, sleep_in

WAKE_SIGNAL = signal.SIGURG
_WAKE_BIT, _ALARM_BIT = 1 << WAKE_SIGNAL - 1, 1 << signal.SIGALRM - 1
# Fields of /proc/PID/stat, counted from the state.
_START_TIME, _BLOCKED, _CAUGHT = 19, 29, 31
_OF_THE_PROGRAM = (_START_TIME, 23, 25, 48)  # and the addresses of its code, stack and variables
_GO_NOTE = b"\x04\0\0\0Go\0\0"
_LAUNCHER = Sleep("untimed", "")


class Tree(NamedTuple):
    """A process with all its descendants."""

    pid: int
    launchers: int
    """The number of generations, from `pid` down, that belong to the harness and wait for no time."""


class PublishedWait(NamedTuple):
    """When a thread's wait ends or, with no thread, when the first timer of a process does."""

    time: int
    pid: int
    thread: int | None
    owner: int
    start_time: bytes
    is_stopped: bool = False
    alarm_thread: int | None = None
    """The thread that the kernel would give the process's SIGALRM to, unless all of them block it."""

    def has_its_owner(self) -> bool:
        """False once its thread or process has ended, even if another has been given the same id."""
        folder = f"/proc/{self.pid}/task/{self.thread or self.pid}/"
        try:
            return _status(folder)[_START_TIME] == self.start_time
        except (FileNotFoundError, ProcessLookupError, IndexError):
            return False
        except OSError:  # Out of descriptors, say. A wake-up must not be lost for that.
            return True


@dataclass
class Asleep:
    """A view of a trial in which every thread slept. Two equal views show that none ran in between."""

    run_times: dict[int, bytes] = field(default_factory=dict)
    """By thread, the scheduler's counts."""
    deadlines: list[PublishedWait] = field(default_factory=list)
    programs: dict[int, str] = field(default_factory=dict)
    """By pid, the path of each live process that is not the harness's."""
    in_use: set[tuple[int, int]] = field(default_factory=set)
    """The pid and descriptor of each read or write that is asleep."""
    owed_alarms: list[PublishedWait] = field(default_factory=list)


class _Program(NamedTuple):
    identity: tuple[bytes, ...]
    path: str
    namespace: int


class _Thread(NamedTuple):
    start_time: bytes
    inner_id: int
    run_time: bytes
    sleep: Sleep


class Threads:
    """The reader of one trial's processes. It keeps what cannot have changed since its last look."""

    def __init__(self, file: SharedFile) -> None:
        self._file = file
        self._programs: dict[int, _Program] = {}
        self._threads: dict[int, _Thread] = {}
        self._last_running: str | None = None

    def look(self, trees: Iterable[Tree]) -> Asleep:
        """Raises `NotIdle` or `NotUnderstood`, or an `OSError` if a process goes meanwhile."""
        if self._last_running:  # The quick way out for a busy trial.
            folder, self._last_running = self._last_running, None
            self._status_of(folder)
        view, pending = Asleep(), list(trees)
        for pid, launchers in pending:
            children = self._look_at(pid, view, is_launcher=launchers > 0)
            pending += (Tree(child, launchers - 1) for child in children)
        if len(self._threads) > 2 * len(view.run_times):
            self._threads = {id: each for id, each in self._threads.items() if id in view.run_times}
            self._programs = {pid: each for pid, each in self._programs.items() if pid in view.programs}
        return view

    def _look_at(self, pid: int, view: Asleep, *, is_launcher: bool) -> list[int]:
        """Add a process to the view, and return its children."""
        children: list[int] = []
        statuses = {}
        for name in os.listdir(f"/proc/{pid}/task"):  # noqa: PTH208 - paths would cost more than the reads
            id, folder = int(name), f"/proc/{pid}/task/{name}/"
            status = self._status_of(folder)
            view.run_times[id] = run_time = _read(folder + "schedstat")
            if status[0] != b"Z":
                statuses[id] = status
                self._note_sleep(id, folder, status, run_time, is_launcher=is_launcher)
                children += map(int, _read(folder + "children").split())
        if statuses and not is_launcher:
            if pid not in statuses:
                raise NotIdle  # it is on its way out
            program = self._program(pid, statuses[pid])
            view.programs[pid] = program.path
            for id, status in statuses.items():
                self._add_wait(pid, id, program, view, is_stopped=status[0] == b"T")
            self._add_timers(pid, program, statuses, view)
        return children

    def _status_of(self, folder: str) -> list[bytes]:
        status = _status(folder)
        if not status or status[0] not in (b"S", b"Z", b"T"):
            self._last_running = folder
            raise NotIdle
        return status

    def _note_sleep(
        self, id: int, folder: str, status: list[bytes], run_time: bytes, *, is_launcher: bool
    ) -> None:
        known = self._threads.get(id)
        if known and known.start_time != status[_START_TIME]:
            known = None
        if known and known.run_time == run_time:
            return
        try:
            line = _read(folder + "syscall")
        except PermissionError:
            if not is_launcher:
                name = _read(folder + "comm").decode(errors="replace").strip()
                raise NotUnderstood(f"The system does not let the harness look into {name}.") from None
            sleep = _LAUNCHER  # a sandbox's first process, which shields itself
        else:
            if not line[:1].isdigit() and status[0] != b"T":  # A thread says that it sleeps before it does.
                raise NotIdle
            sleep = sleep_in(line)
        if is_launcher and sleep.kind != "untimed":
            raise NotIdle
        inner_id = known.inner_id if known else _inner_id(folder)
        self._threads[id] = _Thread(status[_START_TIME], inner_id, run_time, sleep)

    def _program(self, pid: int, status: list[bytes]) -> _Program:
        """The process's program, which must follow the trial's clock."""
        identity = tuple(status[at] for at in _OF_THE_PROGRAM)
        if (known := self._programs.get(pid)) and known.identity == identity:
            return known
        path = os.readlink(f"/proc/{pid}/exe")  # noqa: PTH115
        with suppress(PermissionError), open(f"/proc/{pid}/exe", "rb") as executable:  # noqa: PTH123
            if _GO_NOTE in executable.read(8192):
                raise NotUnderstood(f"{path} is a Go program, which reads the time without the C library.")
        if os.fsencode(f"/{self._file.path.name}\n") not in _read(f"/proc/{pid}/maps"):
            raise NotUnderstood(
                f"{path} did not load the clock library: "
                "it is linked statically, or its variables were cleared."
            )
        self._programs[pid] = _Program(identity, path, os.stat(f"/proc/{pid}/ns/pid").st_ino)  # noqa: PTH116
        return self._programs[pid]

    def _add_wait(self, pid: int, id: int, program: _Program, view: Asleep, *, is_stopped: bool) -> None:
        thread = self._threads[id]
        sleep, owner = thread.sleep, owner_of(program.namespace, thread.inner_id, of_timers=False)
        if sleep.descriptor is not None and not is_stopped:
            view.in_use.add((pid, sleep.descriptor))
        if sleep.kind == "untimed":  # Its slot may be left over from a wait that a longjmp ended.
            return
        if sleep.kind == "timed" and (time := self._file.read(owner).deadline) > 0:
            view.deadlines.append(PublishedWait(time, pid, id, owner, thread.start_time, is_stopped))
        elif not is_stopped:
            raise NotUnderstood(f"{program.path} waits in a way that cannot be skipped ({sleep.call}).")

    def _add_timers(
        self, pid: int, program: _Program, statuses: dict[int, list[bytes]], view: Asleep
    ) -> None:
        owner = owner_of(program.namespace, self._threads[pid].inner_id, of_timers=True)
        timers, is_stopped = self._file.read(owner), statuses[pid][0] == b"T"
        if not (timers.deadline or timers.owes_alarm):
            return
        listening = (id for id in (pid, *statuses) if not int(statuses[id][_BLOCKED]) & _ALARM_BIT)
        start_time = statuses[pid][_START_TIME]
        wait = PublishedWait(timers.deadline, pid, None, owner, start_time, is_stopped, next(listening, None))
        if timers.owes_alarm:
            view.owed_alarms.append(wait)
        if not timers.deadline:
            return
        can_be_woken = any(
            int(each[_CAUGHT]) & ~int(each[_BLOCKED]) & _WAKE_BIT for each in statuses.values()
        )
        # A POSIX timer's signal comes along with ours, and so would not interrupt a call that restarts.
        would_be_missed = timers.is_posix and any(self._threads[id].sleep.restarts for id in statuses)
        if timers.deadline == NOT_SKIPPABLE or would_be_missed or not can_be_woken:
            raise NotUnderstood(
                f"{program.path} has a timer that repeats, or that cannot be brought forward."
            )
        view.deadlines.append(wait)


class ThreadState(NamedTuple):
    """What decides when, and how, a thread can be sent SIGALRM."""

    is_asleep: bool
    blocks_alarm: bool
    run_time: int
    """In nanoseconds."""


def state_of(pid: int, thread: int) -> ThreadState | None:
    """None if it has ended."""
    folder = f"/proc/{pid}/task/{thread}/"
    try:
        status, run_time = _status(folder), int(_read(folder + "schedstat").split()[0])
        return ThreadState(status[0] == b"S", bool(int(status[_BLOCKED]) & _ALARM_BIT), run_time)
    except (OSError, IndexError):
        return None


def _status(folder: str) -> list[bytes]:
    return _read(folder + "stat").rpartition(b") ")[2].split()


def _inner_id(folder: str) -> int:
    """A thread's id as the thread itself sees it."""
    return int(_read(folder + "status").partition(b"\nNSpid:")[2].partition(b"\n")[0].split()[-1])


def _read(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        data = os.read(descriptor, 4096)
        if not path.endswith(("stat", "syscall")) and data:  # those come whole
            data += b"".join(iter(lambda: os.read(descriptor, 2**16), b""))
        return data
    finally:
        os.close(descriptor)
