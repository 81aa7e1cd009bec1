"""What an agent sent just before it died. Read any later, it would reach its service unrecorded."""

import socket

import trio

from hardknock_chaos.gateway.net.http_reader import HttpReader
from hardknock_chaos.gateway.net.transfer import is_readable

_SECONDS_BETWEEN_LOOKS = 0.001
_TURNS_TO_A_PIPELINE = 4
"""Of the event loop, within which a connection that was accepted, or a request that was read, gets there."""


class UnreadRequests:
    def __init__(self) -> None:
        self.listeners: list[socket.socket] = []
        self.readers: set[HttpReader] = set()
        """Of the open connections on which requests come."""
        self._unsettled: list[HttpReader] = []

    async def take_in(self) -> None:
        """Wait until each connection has been seen with nothing unread. Services keep theirs open."""
        while any(is_readable(each.fileno()) for each in self.listeners):
            await trio.sleep(_SECONDS_BETWEEN_LOOKS)
        await _let_them_reach_a_pipeline()
        self._unsettled = list(self.readers)
        while self._unsettled:
            self._unsettled = list(filter(self._is_sending, self._unsettled))
            await (trio.sleep(_SECONDS_BETWEEN_LOOKS) if self._unsettled else _let_them_reach_a_pipeline())

    @property
    def is_any_left(self) -> bool:
        """After `take_in` was cut short: whether a request is still only partly read."""
        return any(reader in self.readers and reader.is_mid_message for reader in self._unsettled)

    def _is_sending(self, reader: HttpReader) -> bool:
        return reader in self.readers and (reader.is_mid_message or reader.has_unread)


async def _let_them_reach_a_pipeline() -> None:
    for _ in range(_TURNS_TO_A_PIPELINE):
        await trio.lowlevel.checkpoint()
