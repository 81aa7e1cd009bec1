"""Locks on folders, which the kernel drops however their holder dies."""

import fcntl
import hashlib
import os
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_ABANDONED_AFTER = 7 * 24 * 3600


def new_name() -> str:
    """A unique folder name that shows which host made it."""
    return "-".join([*_host_ids(), secrets.token_hex(4)])


def may_be_in_use_elsewhere(folder: Path) -> bool:
    """Whether another host, whose locks we cannot see, made the folder and touched it within a week."""
    if any(mark in folder.name.split("-") for mark in _host_ids()):
        return False
    with suppress(OSError):
        touched = max(each.lstat().st_mtime for each in (folder, *folder.glob("*")))
        return time.time() - touched < _ABANDONED_AFTER
    return True


def _host_ids() -> list[str]:
    """The machine's id, which outlasts a reboot, and that of the kernel, whose locks containers share."""
    machine = socket.gethostname() + _text("/etc/machine-id")
    kernel = _text("/proc/sys/kernel/random/boot_id") or machine
    return [hashlib.sha256(each.encode()).hexdigest()[:6] for each in (machine, kernel)]


def _text(path: str) -> str:
    with suppress(OSError):
        return Path(path).read_text()
    return ""


@contextmanager
def locked(folder: Path, operation: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, operation)
        yield
    finally:
        os.close(descriptor)
