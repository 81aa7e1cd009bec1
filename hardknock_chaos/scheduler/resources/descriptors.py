"""Enough file descriptors for a run, and for the trials that it has going at once."""

import contextlib
import resource

from hardknock_chaos.errors import HarnessError

_WANTED = 16384
_PER_RUN = 32
_PER_TRIAL = 20


def raise_descriptor_limit(jobs: int = 0) -> None:
    """macOS starts a process with 256. A gateway that ran out of them would make a sound agent fail."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED if hard == resource.RLIM_INFINITY else min(hard, _WANTED)
    if 0 <= soft < wanted:
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    allowed, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= allowed < (needed := _PER_RUN + jobs * _PER_TRIAL):
        fitting = (allowed - _PER_RUN) // _PER_TRIAL
        raise HarnessError(
            f"only {allowed} open files are allowed, and the run may take {needed}",
            "Raise the limit with `ulimit -n`" + (f", or pass --jobs {fitting}." if fitting > 0 else "."),
        )
