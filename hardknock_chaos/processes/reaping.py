"""Killing every descendant of this process, and deleting what they left. Standard library only.

A child subreaper inherits each orphan below it, so "I have no children" means "I have no descendants".
"""

import ctypes
import os
import shutil
import signal
import stat
import sys
import time
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

# Only a process that is stuck in the kernel or belongs to another user outlasts this.
PATIENCE_SECONDS = 30
_PR_SET_CHILD_SUBREAPER = 36
_PR_GET_CHILD_SUBREAPER = 37
_libc = ctypes.CDLL(None)


def can_adopt_orphans() -> bool:
    if sys.platform != "linux" or not Path("/proc/self/stat").exists():
        return False
    return bool(_libc.prctl(_PR_GET_CHILD_SUBREAPER, ctypes.byref(ctypes.c_int()), 0, 0, 0) == 0)


def adopt_orphans() -> None:
    if _libc.prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0) != 0:
        raise OSError("the kernel refused to make this process a child subreaper")


def kill_group(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def kill_descendants(statuses: dict[int, int], spare: Container[int] = ()) -> bool:
    """Kill and reap all but the trees of `spare`, noting wait statuses. False if some would not die."""
    started = time.monotonic()
    rounds = 0
    while _kill_children(statuses, spare):
        elapsed = time.monotonic() - started
        if elapsed > PATIENCE_SECONDS:
            return False
        rounds += 1
        # Killing only children removes one generation a round, which a growing tree could outrun.
        if rounds % 4 == 0:
            for pid in _descendants(spare):
                _kill_with_group(pid)
        time.sleep(min(0.0002 + elapsed / 100, 0.05))
    return True


def _pids() -> list[int]:
    """Every pid, newest first, since a process that keeps forking is among the newest."""
    return [int(name) for name in reversed(os.listdir("/proc")) if name.isdigit()]  # noqa: PTH208


def _has_children() -> bool:
    """A quick test that mostly saves a look at every process of the machine."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _kill_children(statuses: dict[int, int], spare: Container[int]) -> bool:
    """Kill or reap each child, and return whether there was any. A dead one may have forked, so it counts."""
    if not _has_children():
        return False
    found = False
    for pid in _pids():
        if pid in spare:
            continue
        try:
            reaped, status = os.waitpid(pid, os.WNOHANG)
        except ChildProcessError:
            continue
        found = True
        if reaped:
            statuses.setdefault(pid, status)
        else:
            _kill_with_group(pid)
    return found


def _kill_with_group(pid: int) -> None:
    """Kill a process and its group, forks in progress included. A group never spans two commands' trees."""
    with suppress(ProcessLookupError, PermissionError):
        group = os.getpgid(pid)
        if group != os.getpgrp():
            kill_group(group)
        os.kill(pid, signal.SIGKILL)


def _descendants(spare: Container[int]) -> list[int]:
    children: dict[int, list[int]] = {}
    for pid in _pids():
        if pid not in spare:
            with suppress(OSError, IndexError):
                after_name = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2]
                children.setdefault(int(after_name.split()[1]), []).append(pid)
    found = children.pop(os.getpid(), [])
    for pid in found:
        found.extend(children.pop(pid, ()))
    return found[::-1]


def remove_folder(folder: Path) -> None:
    """Delete a folder, even with parts made unreadable, and never through a symbolic link."""
    pending = [folder]
    while pending:
        path = pending.pop()
        with suppress(OSError):
            if stat.S_ISDIR(path.lstat().st_mode):
                path.chmod(0o700)
                with os.scandir(path) as entries:
                    pending += [Path(entry) for entry in entries if entry.is_dir(follow_symlinks=False)]
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        folder.unlink()
