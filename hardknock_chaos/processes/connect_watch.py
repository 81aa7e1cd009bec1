"""Decides, as each happens, whether a command's connections to loopback are refused.

A closed port would refuse them too, but the kernel would tell nobody: there would be no evidence of an
attempt, and no first attempt from which to time an outage."""

import errno
import fcntl
import ipaddress
import os
import select
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import trio

from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.errors import HarnessError

SCRIPT = Path(__file__).with_name("connect_filter.py")
# From linux/seccomp.h.
_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_NOTIFICATION, _RESPONSE = struct.Struct("QII16x6Q"), struct.Struct("QqiI")
_CONTINUE = 1
_LONGEST_ADDRESS = 28


class ConnectWatch:
    """The watcher of the commands that start with its `launcher`. `refuses(port)` decides each connection."""

    def __init__(self, folder: Path, refuses: Callable[[int], bool]) -> None:
        self.launcher = [sys.executable, "-I", "-S", str(SCRIPT), str(folder / "socket")]
        self._folder = folder
        self._refuses = refuses

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        with trio.socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as inbox:
            folder = os.open(self._folder, os.O_PATH)
            try:
                await inbox.bind(f"/proc/self/fd/{folder}/socket")  # An address is short.
            finally:
                os.close(folder)
            task_status.started()
            async with trio.open_nursery() as nursery:
                while True:
                    said, rights, _, _ = await inbox.recvmsg(200, socket.CMSG_LEN(4), socket.MSG_CMSG_CLOEXEC)
                    if not rights:
                        raise _cannot_watch(said.decode(errors="replace"))
                    nursery.start_soon(self._serve, int.from_bytes(rights[0][2], sys.byteorder))

    async def _serve(self, listener: int) -> None:
        """Answer one filter's calls, until no process has that filter."""
        state = select.poll()
        state.register(listener, select.POLLIN)
        try:
            while True:
                await trio.lowlevel.wait_readable(listener)
                events = dict(state.poll(0)).get(listener, 0)
                if events & select.POLLIN:
                    with suppress(FileNotFoundError, ProcessLookupError):  # The caller has died meanwhile.
                        self._answer(listener)
                elif events:
                    return
        finally:
            os.close(listener)

    def _answer(self, listener: int) -> None:
        call = bytearray(_NOTIFICATION.size)
        fcntl.ioctl(listener, _RECEIVE, call)
        id, thread, _, _, address, length, *_ = _NOTIFICATION.unpack(call)
        port = _gateway_port(_read_memory(thread, address, min(length & 0xFFFFFFFF, _LONGEST_ADDRESS)))
        answer = (-errno.ECONNREFUSED, 0) if port and self._refuses(port) else (0, _CONTINUE)
        try:
            fcntl.ioctl(listener, _SEND, _RESPONSE.pack(id, 0, *answer))
        except OSError as error:
            raise _cannot_watch("it takes Linux 5.5") if error.errno == errno.EINVAL else error from None


def _cannot_watch(why: str) -> HarnessError:
    return HarnessError(
        f"`unreachable` cannot refuse connections on this machine, as seccomp failed: {why}.",
        "Give the fault `how: reset`.",
    )


def _read_memory(thread: int, address: int, length: int) -> bytes:
    """Empty if the process does not let itself be read."""
    try:
        with Path(f"/proc/{thread}/mem").open("rb", buffering=0) as memory:
            return os.pread(memory.fileno(), length, address)
    except (OSError, OverflowError):
        return b""


def _gateway_port(address: bytes) -> int | None:
    """The port of a `sockaddr`, if its host is the one on which a gateway listens."""
    family = int.from_bytes(address[:2], sys.byteorder)
    host: ipaddress.IPv4Address | None = None
    if family == socket.AF_INET and len(address) >= 8:
        host = ipaddress.IPv4Address(address[4:8])
    elif family == socket.AF_INET6 and len(address) >= 24:  # as Java connects
        host = ipaddress.IPv6Address(address[8:24]).ipv4_mapped
    return int.from_bytes(address[2:4]) if str(host) == LOOPBACK else None
