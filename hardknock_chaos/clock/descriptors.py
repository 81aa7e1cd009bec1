"""Checks that no byte of a sleeping trial is on its way, and that nothing outside can answer it."""

import ctypes
import errno
import fcntl
import os
import select
import socket
import stat
import struct
import termios
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import trio

from hardknock_chaos.clock.refusals import NotIdle, NotUnderstood
from hardknock_chaos.clock.syscalls import PIDFD_GETFD
from hardknock_chaos.clock.threads import Asleep

_LIBC = ctypes.CDLL(None, use_errno=True)
_ESTABLISHED, _SYN_SENT, _SYN_RECEIVED, _FIN_WAIT2, _CLOSED, _LISTEN = 1, 2, 3, 5, 7, 10
_TCP_INFO = struct.Struct("B23xI")  # the state and, for a listener, the connections not yet accepted
_QUIET = ("pipe:", "/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", "/dev/full")
_QUIET_KINDS = ("[eventpoll]", "[eventfd]", "[signalfd]", "[pidfd]", "inotify")

AnySocket = socket.socket | trio.socket.SocketType
Endpoint = tuple[str, int]


def require_no_traffic(view: Asleep, of_harness: Iterable[trio.socket.SocketType]) -> None:
    """Raise `NotIdle` or `NotUnderstood`, or an `OSError` if something closes meanwhile."""
    with ExitStack() as borrowed:
        connections = _Connections()
        for pid, program in view.programs.items():
            _Descriptors(pid, program, view, borrowed).check(connections)
        for sock in of_harness:
            if sock.fileno() >= 0:
                connections.add(sock, "The gateway")
        connections.require_settled()


class _Descriptors:
    """The open files of one process."""

    def __init__(self, pid: int, program: str, view: Asleep, borrowed: ExitStack) -> None:
        self._pid = pid
        self._program = program
        self._view = view
        self._borrowed = borrowed
        self._handle: int | None = None

    def check(self, connections: "_Connections") -> None:
        for name in os.listdir(folder := f"/proc/{self._pid}/fd/"):  # noqa: PTH208 - quicker than paths
            number, target = int(name), os.readlink(folder + name)  # noqa: PTH115
            if target.startswith(_QUIET) or target.removeprefix("anon_inode:") in _QUIET_KINDS:
                continue
            if target.startswith("socket:"):
                self._check_socket(number, connections)
            elif target == "anon_inode:[timerfd]":
                if "it_value: (0, 0)" not in Path(f"/proc/{self._pid}/fdinfo/{number}").read_text():
                    raise NotUnderstood(f"{self._program} has a timerfd, which cannot be brought forward.")
            elif target.startswith(("/dev/pts/", "/dev/ptmx")):
                # A terminal passes data on in the background. A poll waits for that, and wakes the reader.
                (poller := select.poll()).register(self._borrow(number), select.POLLIN)
                poller.poll(0)
            elif not self._is_on_disk(number, target):
                raise NotUnderstood(f"{self._program} has {target} open, which may lead outside the trial.")

    def _is_on_disk(self, number: int, target: str) -> bool:
        if (self._pid, number) in self._view.in_use or not target.startswith("/"):
            return False  # it waits for a network disk, say
        mode = os.stat(f"/proc/{self._pid}/fd/{number}").st_mode  # noqa: PTH116
        return stat.S_ISREG(mode) or stat.S_ISDIR(mode)

    def _borrow(self, number: int) -> int:
        if self._handle is None:
            self._handle = os.pidfd_open(self._pid)
            self._borrowed.callback(os.close, self._handle)
        if (copy := int(_LIBC.syscall(PIDFD_GETFD, self._handle, number, 0))) < 0:
            if ctypes.get_errno() in (errno.EBADF, errno.ESRCH):
                raise NotIdle
            raise NotUnderstood(
                f"The system does not let the harness look at the sockets of {self._program}."
            )
        self._borrowed.callback(os.close, copy)
        return copy

    def _check_socket(self, number: int, connections: "_Connections") -> None:
        # With these arguments, Python neither changes the socket's mode nor cuts an address short.
        sock = socket.socket(
            socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK, 0, self._borrow(number)
        )
        self._borrowed.callback(sock.detach)
        family, kind = (
            sock.getsockopt(socket.SOL_SOCKET, each) for each in (socket.SO_DOMAIN, socket.SO_TYPE)
        )
        if (self._pid, number) in self._view.in_use and any(
            any(sock.getsockopt(socket.SOL_SOCKET, each, 16))
            for each in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO)
        ):
            raise NotUnderstood(f"{self._program} waits for a socket's own timeout, which cannot be skipped.")
        if family in (socket.AF_INET, socket.AF_INET6) and kind == socket.SOCK_STREAM:
            connections.add(sock, self._program)
        elif family != socket.AF_UNIX:
            raise NotUnderstood(f"{self._program} has a socket that is not TCP, as for a DNS query.")
        elif not self._stays_inside(sock):
            raise NotUnderstood(f"{self._program} has a Unix socket that leads outside the trial.")

    def _stays_inside(self, sock: socket.socket) -> bool:
        peer = struct.unpack("i8x", sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        try:
            # A pair has no names, and its maker may be gone.
            return peer in self._view.programs or not (sock.getpeername() or sock.getsockname())
        except OSError:  # not connected
            return True


class _Connections:
    """The TCP sockets of a trial's processes and of its gateway. Each connection must have both ends here."""

    def __init__(self) -> None:
        self._sockets: list[AnySocket] = []
        self._ends: set[tuple[Endpoint, Endpoint]] = set()
        self._expecting: dict[tuple[Endpoint, Endpoint], str] = {}
        """The ends that may yet receive something, each with its holder."""
        self._backlogged: set[int] = set()
        self._has_unacknowledged = False

    def add(self, sock: AnySocket, holder: str) -> None:
        state, backlog = _TCP_INFO.unpack(
            sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
        )
        if state == _LISTEN and backlog:
            self._backlogged.add(sock.getsockname()[1])
        if state in (_LISTEN, _CLOSED):
            return
        if state in (_SYN_SENT, _SYN_RECEIVED):
            raise NotUnderstood(f"{holder} is opening a connection that nothing in the trial accepts.")
        self._sockets.append(sock)
        self._ends.add(ends := (_endpoint(sock.getsockname()), _endpoint(sock.getpeername())))
        if state in (_ESTABLISHED, _FIN_WAIT2):
            self._expecting[ends] = holder
        self._has_unacknowledged |= any(fcntl.ioctl(sock.fileno(), termios.TIOCOUTQ, bytes(4)))

    def require_settled(self) -> None:
        for (near, far), holder in self._expecting.items():
            is_queued = far[1] in self._backlogged and far[0] in ("127.0.0.1", "::1")
            if (far, near) not in self._ends and not is_queued:
                raise NotUnderstood(f"{holder} has a connection to {far[0]}:{far[1]}, outside the trial.")
        if self._has_unacknowledged:
            for sock in self._sockets:  # Or the receiver would delay its acknowledgement by 40 ms.
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            raise NotIdle


def _endpoint(address: Any) -> Endpoint:
    return address[0].removeprefix("::ffff:"), address[1]
