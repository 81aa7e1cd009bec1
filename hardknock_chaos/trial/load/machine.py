"""How busy the machine is at this instant."""

import errno
import os
from collections.abc import Iterable
from pathlib import Path

from hardknock_chaos.history import Noted

_FULL = 2**16
_NEARLY_FULL = 2**28
"""So little that it can be filled and freed again between two looks."""
_COMPLAINTS = (os.strerror(errno.ENOSPC).lower().encode(), b"disk is full")


def free_bytes(folder: Path) -> float:
    """None are free without a free inode. Infinite where the file system does not say."""
    try:
        disk = os.statvfs(folder)
    except OSError:
        return float("inf")
    if disk.f_files and not disk.f_favail:
        return 0
    blocks = disk.f_bfree if os.geteuid() == 0 else disk.f_bavail
    return blocks * disk.f_frsize if disk.f_blocks else float("inf")


def note_if_full(folder: Path, least_free: float, outputs: Iterable[bytes]) -> Noted | None:
    """`outputs` are what the agent and its checks printed."""
    if least_free >= _NEARLY_FULL:
        return None
    if least_free >= _FULL and not any(words in text.lower() for text in outputs for words in _COMPLAINTS):
        return None
    text = (
        f"The disk that holds {folder} was full during the trial. "
        "Free some space, or set XDG_CACHE_HOME to a folder on another disk."
    )
    return Noted(text=text, code="disk_full")


CORES = os.cpu_count() or 1


def machine_load() -> float:
    """Runnable processes for each core, not counting this one. Outside Linux, the last minute's mean."""
    try:
        runnable = int(Path("/proc/loadavg").read_bytes().split()[3].partition(b"/")[0])
    except (OSError, ValueError, IndexError):
        return os.getloadavg()[0] / CORES
    return max(0, runnable - 1) / CORES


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
