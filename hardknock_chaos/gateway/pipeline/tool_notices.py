"""Notices to an MCP client over HTTP that the tool list has changed."""

from collections.abc import Callable

import trio

from hardknock_chaos.gateway.core.sink import Head, Relay, Sink
from hardknock_chaos.protocols import mcp, sse
from hardknock_chaos.protocols.messages import Request

Listener = Callable[[], None]


class NoticeStream(Relay):
    """A sink for the reply to a GET or a `subscriptions/listen`, which adds notices between its events.

    It must get `WholeEvents`."""

    def __init__(self, onward: Sink, request: Request, listen: Callable[[Listener], None]) -> None:
        super().__init__(onward)
        self._subscription = request.json.get("id")
        self._listen = listen
        self._writing = trio.StrictFIFOLock()
        self._due = trio.Semaphore(0)
        self._awaits_acknowledgement = self._has_finished = False

    def notify(self) -> None:
        self._due.release()

    async def start(self, head: Head) -> None:
        is_open = head.is_stream and head.status == 200
        await self.onward.start(head)
        self._awaits_acknowledgement = is_open and self._subscription is not None
        if is_open and self._subscription is None:
            self._listen(self.notify)

    async def send(self, piece: bytes) -> None:
        async with self._writing:
            await self.onward.send(piece)
        if self._awaits_acknowledgement and sse.data_of(piece):
            self._awaits_acknowledgement = False
            self._listen(self.notify)

    async def finish(self) -> None:
        async with self._writing:
            self._has_finished = True
            await self.onward.finish()

    async def send_notices(self) -> None:
        while True:
            await self._due.acquire()
            async with self._writing:
                if not self._has_finished:
                    await self.onward.send(sse.frame(mcp.tools_changed(self._subscription), "message"))
