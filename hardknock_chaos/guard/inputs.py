"""Keeps the command's input, so that a restart gets all of it again."""

import array
import ctypes
import fcntl
import os
import select
import socket
import stat
import sys
import termios
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import trio

from hardknock_chaos.gateway.net.transfer import alongside

MAX_KEPT = 64 * 2**20
_PIECE = select.PIPE_BUF
_SPLICE_F_NONBLOCK = 2
_INSTEAD = "To have it restarted, give it a file or `</dev/null`."
_libc = ctypes.CDLL(None, use_errno=True)


class CommandInputs:
    """Every descriptor that the command inherits for reading. Files are rewound, and a pipe is relayed."""

    def __init__(self) -> None:
        self._files: dict[int, tuple[int, tuple[int, int]]] = {}
        self._relay: _Relay | None = None
        self._obstacle: str | None = None
        for fd in _inherited():
            status = os.fstat(fd)
            is_stream = stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode)
            if stat.S_ISREG(status.st_mode) or stat.S_ISBLK(status.st_mode):
                self._files[fd] = (os.lseek(fd, 0, os.SEEK_CUR), _stamp(fd))
            elif os.isatty(fd):
                self._obstacle = f"what was typed at its terminal cannot be given again. {_INSTEAD}"
            elif is_stream and fd == 0 and sys.platform == "linux":
                self._relay = _Relay()
            elif is_stream:
                self._obstacle = f"what it read from descriptor {fd} cannot be given again. {_INSTEAD}"

    @asynccontextmanager
    async def given(self) -> AsyncIterator[int | None]:
        """Standard input for one start of the command, or None for guard's own."""
        if self._relay is None or self._obstacle:
            yield None
        else:
            async with self._relay.opened() as reader:
                yield reader

    def obstacle(self) -> str | None:
        """Why a restart would not get the same input."""
        if self._relay and self._relay.taken is None:
            return f"it had read over {MAX_KEPT // 2**20} MB of input, more than guard keeps. {_INSTEAD}"
        if any(_stamp(fd) != stamp for fd, (_, stamp) in self._files.items()):
            return "the file that is its input has changed since it started."
        return self._obstacle

    def rewind(self) -> None:
        for fd, (offset, _) in self._files.items():
            os.lseek(fd, offset, os.SEEK_SET)


class _Relay:
    """Copies standard input to a pipe, and takes from it only what the command has read there. The rest is
    still there for whoever reads next, as in `while read line; do guard ...; done`."""

    def __init__(self) -> None:
        self.taken: bytearray | None = bytearray()
        """What the command has read, or None once that is too much to keep."""
        self._offered = 0

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[int]:
        reader, writer = os.pipe()
        # The pipe then holds one piece, and is writable only once that has been read.
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, _PIECE)
        with os.fdopen(reader, "rb", buffering=0), os.fdopen(writer, "wb", buffering=0) as feed:

            async def fill() -> None:
                with feed:
                    await self._fill(writer)

            async with alongside(fill):
                yield reader
            self._take(self._offered - _unread(reader))

    async def _fill(self, writer: int) -> None:
        earlier = self.taken or b""
        for start in range(0, len(earlier), _PIECE):
            os.write(writer, earlier[start : start + _PIECE])
            await trio.lowlevel.wait_writable(writer)
        while True:
            if not _unread(0):
                await trio.lowlevel.wait_readable(0)
            try:
                self._offered = _copy_ahead(writer)
            except BlockingIOError:  # another reader was quicker
                continue
            except OSError:
                return
            if not self._offered:
                return
            await trio.lowlevel.wait_writable(writer)
            self._take(self._offered)

    def _take(self, size: int) -> None:
        self._offered = 0
        data = os.read(0, size) if size > 0 and _unread(0) else b""
        if self.taken is not None:
            self.taken += data
            if len(self.taken) > MAX_KEPT:
                self.taken = None


def _copy_ahead(writer: int) -> int:
    """Copies the next piece of standard input without taking it. 0 at its end."""
    if stat.S_ISSOCK(os.fstat(0).st_mode):
        with socket.socket(fileno=os.dup(0)) as source:
            return os.write(writer, source.recv(_PIECE, socket.MSG_PEEK | socket.MSG_DONTWAIT))
    size: int = _libc.tee(0, writer, ctypes.c_size_t(_PIECE), _SPLICE_F_NONBLOCK)
    if size < 0:
        raise OSError(ctypes.get_errno(), "tee")
    return size


def _unread(fd: int) -> int:
    count = array.array("i", [0])
    with suppress(OSError):
        fcntl.ioctl(fd, termios.FIONREAD, count)
    return count[0]


def _stamp(fd: int) -> tuple[int, int]:
    status = os.fstat(fd)
    return status.st_size, status.st_mtime_ns


def _inherited() -> list[int]:
    """Standard input, and others that are only for reading, as `3<list` and `<(command)` are."""
    found = []
    for fd in (int(each.name) for each in Path("/dev/fd").iterdir()):
        with suppress(OSError):  # the listing's own is closed by now
            is_for_reading = fd == 0 or fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
            if is_for_reading and os.get_inheritable(fd):
                found.append(fd)
    return found
