"""Locks on folders, which the kernel drops however their holder dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def lock(folder: Path, operation: int) -> int:
    """It lasts until the descriptor that this returns is closed."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, operation)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


@contextmanager
def locked(folder: Path, operation: int) -> Iterator[None]:
    descriptor = lock(folder, operation)
    try:
        yield
    finally:
        os.close(descriptor)
