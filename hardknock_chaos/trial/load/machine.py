"""Reads the machine's present load and free disk space."""

import errno
import os
from collections.abc import Iterable
from pathlib import Path

from hardknock_chaos.history import Noted

CORES = os.cpu_count() or 1
_FULL = 2**16
_NEARLY_FULL = 2**28
"""So few bytes that they can be used up and freed again between two samples."""
_COMPLAINTS = (os.strerror(errno.ENOSPC).lower().encode(), b"disk is full")


def free_bytes(folder: Path) -> float:
    """The free bytes on a folder's disk: 0 with no free inode, and infinite if the disk does not say."""
    try:
        disk = os.statvfs(folder)
    except OSError:
        return float("inf")
    if disk.f_files and not disk.f_favail:
        return 0
    blocks = disk.f_bfree if os.geteuid() == 0 else disk.f_bavail
    return blocks * disk.f_frsize if disk.f_blocks else float("inf")


def note_if_full(folder: Path, least_free: float, outputs: Iterable[bytes]) -> Noted | None:
    """A note if the disk was full, or nearly full while the agent or a check complained in `outputs`."""
    if least_free >= _NEARLY_FULL:
        return None
    if least_free >= _FULL and not any(words in text.lower() for text in outputs for words in _COMPLAINTS):
        return None
    text = (
        f"The disk that holds {folder} was full during the trial. "
        "Free some space, or set XDG_CACHE_HOME to a folder on another disk."
    )
    return Noted(text=text, code="disk_full")


def machine_load() -> float:
    """Runnable processes for each core, not counting this one. Outside Linux, the last minute's mean."""
    try:
        runnable = int(Path("/proc/loadavg").read_bytes().split()[3].partition(b"/")[0])
    except (OSError, ValueError, IndexError):
        return os.getloadavg()[0] / CORES
    return max(0, runnable - 1) / CORES


def is_computing(pid: int) -> bool:
    """Whether the process or a descendant wants a core or the disk. True if /proc does not say."""
    pending = [str(pid)]
    try:
        for each in pending:
            if Path(f"/proc/{each}/stat").read_bytes().rpartition(b") ")[2][:1] in b"RD":
                return True
            pending += Path(f"/proc/{each}/task/{each}/children").read_text().split()
    except OSError:
        return True
    return False
