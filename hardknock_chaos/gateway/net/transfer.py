"""Reading and writing a stream with the fewest turns of the event loop.

Trio's own calls try, yield, and try again, which costs more than all else in passing on a small message.
"""

import os
import select

import trio


async def splice(one: trio.abc.Stream, other: trio.abc.Stream) -> None:
    """Until both have finished sending, or either breaks."""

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


MAX_AT_ONCE = 2**16
STREAM_ERRORS = (trio.BrokenResourceError, trio.ClosedResourceError)


class HungUp(Exception):
    """The peer closed the connection."""


async def receive(stream: trio.abc.ReceiveStream) -> bytes:
    """As `receive_some`. It always yields, so a fast peer starves nobody."""
    if isinstance(stream, trio.SocketStream) and (descriptor := stream.socket.fileno()) >= 0:
        await trio.lowlevel.wait_readable(descriptor)
        try:
            return os.read(stream.socket.fileno(), MAX_AT_ONCE)
        except BlockingIOError:
            pass
        except OSError as error:
            raise trio.BrokenResourceError from error
    return bytes(await stream.receive_some())


async def send(stream: trio.abc.SendStream, data: bytes) -> None:
    """As `send_all`, but it yields only if the socket cannot take the data at once."""
    sent = 0
    if isinstance(stream, trio.SocketStream):
        await trio.lowlevel.checkpoint_if_cancelled()
        try:
            sent = os.write(stream.socket.fileno(), data)
        except BlockingIOError:
            pass
        except OSError as error:
            raise trio.BrokenResourceError from error
    if sent < len(data):
        await stream.send_all(memoryview(data)[sent:] if sent else data)


def descriptor_of(stream: trio.abc.ReceiveStream) -> int:
    """Of the socket under it; -1 if there is none, or it is closed."""
    transport = stream.transport_stream if isinstance(stream, trio.SSLStream) else stream
    return transport.socket.fileno() if isinstance(transport, trio.SocketStream) else -1


def is_readable(descriptor: int) -> bool:
    """Whether there is data, an end of data or a new connection to take."""
    if descriptor < 0:
        return False
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    return bool(poller.poll(0))
