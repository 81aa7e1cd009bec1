"""How busy the machine is at this instant."""

import os
from pathlib import Path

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
