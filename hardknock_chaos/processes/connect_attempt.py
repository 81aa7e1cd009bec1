"""One system call that names an address, held by seccomp until the harness answers it."""

import ctypes
import errno
import fcntl
import ipaddress
import os
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.processes.connect_filter import MACHINES

# From linux/seccomp.h.
_RECEIVE, _SEND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_NOTIFICATION, _RESPONSE = struct.Struct("QIIi12x6Q"), struct.Struct("QqiI")
_NEW_DESCRIPTOR = struct.Struct("QIIII")
_CONTINUE = _IN_PLACE = 1
_PIDFD_GETFD = 438
_MESSAGE = struct.Struct("QI52x")
"""A `struct mmsghdr`, which starts with a `struct msghdr`: where the address is, and its length."""
_LONGEST_ADDRESS, _MOST_MESSAGES = 110, 1024
_LIBC = ctypes.CDLL(None, use_errno=True)


class Endpoint(NamedTuple):
    """An IP address and a port."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


Destination = Endpoint | str
"""A string is the path of a Unix socket, or @ and its abstract name."""


class ConnectAttempt:
    """A call to `connect`, or one that sends. Each method raises `OSError` if its caller has died."""

    def __init__(self, listener: int) -> None:
        call = bytearray(_NOTIFICATION.size)
        fcntl.ioctl(listener, _RECEIVE, call)
        self._listener = listener
        self._id, thread, _, number, descriptor, *self._arguments = _NOTIFICATION.unpack(call)
        self._descriptor = descriptor & 0xFFFFFFFF
        self._call = next(name for name, each in MACHINES[os.uname().machine][1].items() if each == number)
        self.process = Path(f"/proc/{thread}")
        self.connects = self._call == "connect"
        self.is_answered = False

    def destinations(self) -> list[Destination]:
        """Raises `PermissionError` if the process does not let itself be read."""
        first, second, _, fourth, fifth = self._arguments
        with (self.process / "mem").open("rb", buffering=0) as memory:

            def read(at: int, length: int) -> bytes:
                return os.pread(memory.fileno(), length, at % 2**56)  # arm64 may tag a pointer

            if self._call in ("connect", "sendto"):
                places = [(first, second) if self.connects else (fourth, fifth)]
            else:
                count = min(second, _MOST_MESSAGES) if self._call == "sendmmsg" else 1
                places = list(_MESSAGE.iter_unpack(read(first, size := count * _MESSAGE.size).ljust(size)))
            named = (read(at, min(length & 0xFFFFFFFF, _LONGEST_ADDRESS)) for at, length in places if at)
            return list(filter(None, map(_destination, named)))

    @property
    def protocol(self) -> str:
        """As the kernel calls it: TCP, TCPv6, UDP and so on."""
        socket_file = self.process / "fd" / str(self._descriptor)
        return os.getxattr(socket_file, "system.sockprotoname").rstrip(b"\0").decode()

    @property
    def has_own_network(self) -> bool:
        """Whether the process is in another network namespace, as in a sandbox."""
        return not (self.process / "ns/net").samefile("/proc/self/ns/net")

    def has_in_environment(self, text: str) -> bool:
        return os.fsencode(text) in (self.process / "environ").read_bytes()

    def allow(self) -> None:
        self._answer(0, _CONTINUE)

    def refuse(self, error: int = errno.ECONNREFUSED) -> None:
        self._answer(error, 0)

    def divert(self, port: int, expect: Callable[[int], object]) -> None:
        """Connect the socket to a port on loopback instead. `expect` is told the port that it comes from.

        The process's own socket keeps its options and its place in an epoll set. Where the system will not
        lend it, as under Docker's default profile, the process gets a new one in its place."""
        protocol, flags = self.protocol, int(self._field(f"fdinfo/{self._descriptor}", "flags"), 8)
        family = socket.AF_INET6 if protocol.endswith("v6") else socket.AF_INET
        kind = socket.SOCK_DGRAM if protocol.startswith("UDP") else socket.SOCK_STREAM
        if (borrowed := self._borrow()) is None:
            sock = socket.socket(family, kind)
        else:  # With this flag, Python leaves the socket's mode alone.
            sock = socket.socket(family, kind | socket.SOCK_NONBLOCK, 0, borrowed)
        with sock:
            if family == socket.AF_INET6:
                with suppress(OSError):  # It is bound already.
                    sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
            error = sock.connect_ex((LOOPBACK if family == socket.AF_INET else f"::ffff:{LOOPBACK}", port))
            if error in (0, errno.EINPROGRESS):
                expect(sock.getsockname()[1])
            if borrowed is None:
                sock.setblocking(not flags & os.O_NONBLOCK)
                new = (self._id, _IN_PLACE, sock.fileno(), self._descriptor, flags & os.O_CLOEXEC)
                fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, _NEW_DESCRIPTOR.pack(*new))
        self._answer(error, 0)

    def _borrow(self) -> int | None:
        with ExitStack() as stack, suppress(OSError):
            stack.callback(os.close, handle := os.pidfd_open(int(self._field("status", "Tgid"))))
            if (copy := int(_LIBC.syscall(_PIDFD_GETFD, handle, self._descriptor, 0))) >= 0:
                return copy
        return None

    def _field(self, file: str, name: str) -> bytes:
        return (self.process / file).read_bytes().partition(f"\n{name}:".encode())[2].split()[0]

    def _answer(self, error: int, flags: int) -> None:
        self.is_answered = True
        fcntl.ioctl(self._listener, _SEND, _RESPONSE.pack(self._id, 0, -error, flags))


def _destination(address: bytes) -> Destination | None:
    """What a `sockaddr` names, unless it is of a family such as netlink."""
    family, port = int.from_bytes(address[:2], sys.byteorder), int.from_bytes(address[2:4])
    if family == socket.AF_INET and len(address) >= 8:
        return Endpoint(host_of(address[4:8]), port)
    if family == socket.AF_INET6 and len(address) >= 24:
        return Endpoint(host_of(address[8:24]), port)
    if family == socket.AF_UNIX:
        path = address[2:]
        return os.fsdecode(path.replace(b"\0", b"@") if path[:1] == b"\0" else path.partition(b"\0")[0])
    return None


def host_of(packed: bytes) -> str:
    """An IP address as text. One that is mapped into IPv6, as Java's are, is written as IPv4."""
    host = ipaddress.ip_address(packed)
    return str(getattr(host, "ipv4_mapped", None) or host)
