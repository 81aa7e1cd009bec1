"""The reading of an error's body when the agent has left at its head, as `curl -f` does."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from hardknock_chaos.gateway.backends.blame import ErrorReader
from hardknock_chaos.gateway.net.http_reader import BadMessage
from hardknock_chaos.gateway.net.transfer import HungUp

PATIENCE = 3.0
"""Real seconds for the rest of a body."""


class ErrorBodies:
    """The live services' errors that have begun, and whose bodies have yet to say whose fault they are.

    What a client leaves unread is read in a task of its own, which holds up no fault, reflex or retry."""

    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self._unread: set[ErrorReader] = set()

    def expect(self, error: ErrorReader) -> None:
        self._unread = {error, *(each for each in self._unread if not each.settled.is_set())}

    def read_on(
        self, error: ErrorReader, next_piece: Callable[[], Awaitable[bytes]], stream: trio.abc.Stream
    ) -> None:
        """Take over the service's connection. `next_piece` is empty at the body's end."""
        self._nursery.start_soon(_read_on, error, next_piece, stream)

    async def wait(self) -> None:
        """Wait before judging a program that has ended, whose hang-up may not have been seen yet."""
        with trio.move_on_after(2 * PATIENCE):  # noqa: TID251 - the program has ended
            for error in list(self._unread):
                await error.settled.wait()


async def _read_on(
    error: ErrorReader, next_piece: Callable[[], Awaitable[bytes]], stream: trio.abc.Stream
) -> None:
    try:
        with trio.move_on_after(PATIENCE), suppress(HungUp, BadMessage):  # noqa: TID251 - nobody waits for it
            while not error.settled.is_set():
                error.read(await next_piece())
        error.give_up()
    finally:
        await trio.aclose_forcefully(stream)
