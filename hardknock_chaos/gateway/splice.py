"""Joins two connections, byte for byte."""

import trio

from hardknock_chaos.gateway.transfer import STREAM_ERRORS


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
