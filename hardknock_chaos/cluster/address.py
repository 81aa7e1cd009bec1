"""The options of a cluster run: the scheduler's address, and the wait for workers. Nothing here connects."""

import importlib.util
import math
import os
from urllib.parse import urlsplit

from hardknock_chaos.common.loopback import is_loopback
from hardknock_chaos.errors import UsageError

WAIT_VARIABLE = "HARDKNOCK_CHAOS_CLUSTER_WAIT"
_USUAL_WAIT = 60.0


def checked_address(typed: str) -> str:
    try:
        parts = urlsplit(typed.strip() if "://" in typed else f"tcp://{typed.strip()}")
        extra = parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc
        is_usable = parts.scheme in ("tcp", "tls") and parts.hostname and parts.port and not extra
    except ValueError:
        is_usable = False
    if not is_usable:
        raise UsageError(
            f"{typed!r} is not the address of a Dask scheduler",
            "Write it like tcp://127.0.0.1:8786 or tls://HOST:8786.",
        )
    if parts.scheme != "tls" and not is_loopback(parts.hostname or ""):
        raise UsageError(
            f"{typed} is not on loopback, and has no TLS. Whoever reaches such a cluster can run code on it",
            "Use a tls:// address, or an SSH tunnel to 127.0.0.1. See docs/reference/cluster.md.",
        )
    return f"{parts.scheme}://{parts.netloc}"


def require_dask() -> None:
    if importlib.util.find_spec("distributed") is None:
        raise UsageError("--cluster needs Dask", "Install it: pip install 'hardknock-chaos[cluster]'")


def seconds_to_wait() -> float:
    """How long a run waits while it has no worker."""
    try:
        seconds = float(os.environ.get(WAIT_VARIABLE) or _USUAL_WAIT)
    except ValueError:
        seconds = math.nan
    if not seconds >= 0:
        raise UsageError(f"{WAIT_VARIABLE} is not a number of seconds", "Write it like 600.")
    return seconds
