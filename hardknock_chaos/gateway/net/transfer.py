"""Reads and writes that take the fewest turns of the event loop, and the time at which data arrived.

Trio's own calls try, yield, and try again, which costs more than all else in passing on a small message.
"""

import os
import select
import socket
import struct
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import trio

_MAX_READ = 2**16
STREAM_ERRORS = (trio.BrokenResourceError, trio.ClosedResourceError)
_SO_TIMESTAMPNS = 35
_STAMP = struct.Struct("ll")
_MAX_STAMP_AGE = 1.0
"""Timestamps are by the wall clock, so a longer wait may only mean that the clock was set."""


class HungUp(Exception):
    """The peer closed the connection."""


async def receive(stream: trio.abc.ReceiveStream) -> bytes:
    """Like `receive_some`, but a break raises `HungUp`. It always yields, so a fast peer starves nobody."""
    try:
        if isinstance(stream, trio.SocketStream) and (descriptor := stream.socket.fileno()) >= 0:
            await trio.lowlevel.wait_readable(descriptor)
            try:
                return os.read(stream.socket.fileno(), _MAX_READ)
            except BlockingIOError:
                pass
        return bytes(await stream.receive_some())
    except (OSError, *STREAM_ERRORS) as error:
        raise HungUp from error


async def send(stream: trio.abc.SendStream, data: bytes) -> None:
    """Like `send_all`, but a break raises `HungUp`. It yields only if the socket cannot take all at once."""
    sent = 0
    try:
        if isinstance(stream, trio.SocketStream):
            await trio.lowlevel.checkpoint_if_cancelled()
            try:  # noqa: SIM105 - quicker than `suppress`
                sent = os.write(stream.socket.fileno(), data)
            except BlockingIOError:
                pass
        if sent < len(data):
            await stream.send_all(memoryview(data)[sent:] if sent else data)
    except (OSError, *STREAM_ERRORS) as error:
        raise HungUp from error


@asynccontextmanager
async def alongside(task: Callable[[], Awaitable[object]]) -> AsyncIterator[None]:
    """Run a task until the block ends. The first error of either is raised as it is, and not in a group."""
    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(task)
            yield
            nursery.cancel_scope.cancel()
    except ExceptionGroup as group:
        raise group.exceptions[0] from None


async def splice(one: trio.abc.Stream, other: trio.abc.Stream) -> None:
    """Copy each stream to the other, until both have finished sending or either breaks."""

    async def copy(source: trio.abc.Stream, destination: trio.abc.Stream) -> None:
        try:
            async for data in source:
                await destination.send_all(data)
            if isinstance(destination, trio.abc.HalfCloseableStream):
                await destination.send_eof()
            else:  # TLS can tell of an end only by closing
                nursery.cancel_scope.cancel()
        except STREAM_ERRORS:
            nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(copy, one, other)
        nursery.start_soon(copy, other, one)


def is_readable(descriptor: int) -> bool:
    """Whether there is data, an end of data or a new connection to take."""
    if descriptor < 0:
        return False
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    return bool(poller.poll(0))


def request_timestamps(sock: socket.socket | trio.socket.SocketType) -> None:
    """Have Linux stamp each packet with its arrival, which on a busy machine is well before it is read.

    The connections of a listening socket inherit this. Elsewhere, and under TLS, there are no stamps."""
    if sys.platform == "linux":
        with suppress(OSError):
            sock.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)


def has_timestamps(stream: trio.SocketStream) -> bool:
    if sys.platform == "linux":
        with suppress(OSError):
            return bool(stream.socket.getsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS))
    return False


async def receive_with_timestamp(stream: trio.SocketStream) -> tuple[bytes, float]:
    """The data, and when the last of it arrived, by Trio's clock."""
    try:
        data, notes, _, _ = await stream.socket.recvmsg(_MAX_READ, socket.CMSG_SPACE(_STAMP.size))
    except (OSError, *STREAM_ERRORS) as error:
        raise HungUp from error
    for level, kind, stamp in notes:
        if (level, kind, len(stamp)) == (socket.SOL_SOCKET, _SO_TIMESTAMPNS, _STAMP.size):
            seconds, nanoseconds = _STAMP.unpack(stamp)
            waited = (time.time_ns() - seconds * 10**9 - nanoseconds) / 1e9
            if 0 < waited < _MAX_STAMP_AGE:
                return data, trio.current_time() - waited
    return data, trio.current_time()
