"""When data reached a socket, which on a busy machine is well before the gateway reads it.

Linux stamps each packet on request. Elsewhere, and under TLS, data counts as arriving when it is read.
"""

import socket
import struct
import sys
import time
from contextlib import suppress

import trio

_SO_TIMESTAMPNS = 35
_STAMP = struct.Struct("ll")
_LONGEST_WAIT = 1.0
"""Stamps are by the wall clock, so a longer one may only mean that the clock was set."""


def ask_for_stamps(sock: socket.socket | trio.socket.SocketType) -> None:
    """A listening socket passes the wish on to its connections."""
    if sys.platform == "linux":
        with suppress(OSError):
            sock.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)


def is_stamped(stream: trio.SocketStream) -> bool:
    if sys.platform == "linux":
        with suppress(OSError):
            return bool(stream.socket.getsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS))
    return False


async def receive_stamped(stream: trio.SocketStream, most: int) -> tuple[bytes, float]:
    """The data, and when the last of it arrived, by Trio's clock."""
    try:
        data, notes, _, _ = await stream.socket.recvmsg(most, socket.CMSG_SPACE(_STAMP.size))
    except OSError as error:
        raise trio.BrokenResourceError from error
    for level, kind, stamp in notes:
        if (level, kind, len(stamp)) == (socket.SOL_SOCKET, _SO_TIMESTAMPNS, _STAMP.size):
            seconds, nanoseconds = _STAMP.unpack(stamp)
            waited = (time.time_ns() - seconds * 10**9 - nanoseconds) / 1e9
            if 0 < waited < _LONGEST_WAIT:
                return data, trio.current_time() - waited
    return data, trio.current_time()
