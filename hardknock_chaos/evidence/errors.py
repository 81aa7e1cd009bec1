"""Turns what SQLite and the file system report into a cause and a fix."""

import errno
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hardknock_chaos.errors import HarnessError

_ELSEWHERE = "or set HARDKNOCK_CHAOS_HOME to another folder."
_FULL = ("the disk is full", f"What was saved before is safe. Free some space, {_ELSEWHERE}")
_READ_ONLY = ("it is read-only", f"Make the folder and its files writable, {_ELSEWHERE}")
_CORRUPT = ("it is corrupt, or not an evidence database", f"Move it aside to start afresh, {_ELSEWHERE}")
_LOCKED = ("another program keeps it locked", f"Close that program and try again, {_ELSEWHERE}")

_BY_SQLITE_CODE = {
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_CORRUPT: _CORRUPT,
    sqlite3.SQLITE_NOTADB: _CORRUPT,
    sqlite3.SQLITE_BUSY: _LOCKED,
}
_BY_ERRNO = {errno.ENOSPC: _FULL, errno.EDQUOT: _FULL, errno.EACCES: _READ_ONLY, errno.EROFS: _READ_ONLY}


def primary_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise _error(path, _BY_SQLITE_CODE.get(primary_code(error)), str(error)) from error
    except OSError as error:
        raise _error(path, _BY_ERRNO.get(error.errno or 0), error.strerror or str(error)) from error


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Reports a row that cannot be decoded as corrupt evidence."""
    try:
        yield
    except (ValueError, TypeError, KeyError, zlib.error) as error:
        raise _error(path, _CORRUPT, "") from error


def _error(path: Path, known: tuple[str, str] | None, message: str) -> HarnessError:
    cause, fix = known or (message, f"Check that it is a writable place with free space, {_ELSEWHERE}")
    return HarnessError(f"cannot use the evidence in {path}: {cause}", fix)
