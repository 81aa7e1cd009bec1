"""Whether the disk under a trial's worktree, HOME and TMPDIR was full."""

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
