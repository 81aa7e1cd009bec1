"""Reading a reply to its end after the agent's side of it is gone."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

import trio

from hardknock_chaos.gateway.core.sink import Head, Relay, Severed, Sink
from hardknock_chaos.protocols.call import Call

MAX_SECONDS = 600.0  # as long as the providers' SDKs wait
MAX_AT_ONCE = 16  # each is paid for in full, and an agent that retries at once could start hundreds

Fetch = Callable[[Call, Sink], Awaitable[None]]
_Step = Callable[[], Awaitable[None]]


class UnheardReplies:
    """The replies of one trial that are still being read, though a fault or the agent has broken them off."""

    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self._reading: set[_Handover] = set()

    async def fetch(self, fetch: Fetch, call: Call, sink: Sink, is_wanted: Callable[[], bool]) -> None:
        """Like `fetch(call, sink)`. If that is broken off, the fetch goes on alone while it `is_wanted`."""
        handover, excuses = _Handover(sink, is_wanted), list[Callable[[], None]]()
        self._nursery.start_soon(self._run, fetch, replace(call, if_given_up=excuses), handover)
        try:
            await handover.feed_the_sink()
        finally:
            if not handover.ended.is_set() and is_wanted() and len(self._reading) < MAX_AT_ONCE:
                for excuse in excuses:
                    excuse()
                self._reading.add(handover)
                handover.go_on_alone()
            else:
                handover.scope.cancel()
                with trio.CancelScope(shield=True):
                    await handover.ended.wait()
        if handover.error:
            raise handover.error

    async def wait(self) -> None:
        while self._reading:
            await next(iter(self._reading)).ended.wait()

    async def _run(self, fetch: Fetch, call: Call, handover: "_Handover") -> None:
        try:
            with handover.scope:
                await fetch(call, handover)
        except Exception as error:
            if handover in self._reading and not isinstance(error, Severed):
                raise
            handover.error = error
        finally:
            self._reading.discard(handover)
            handover.end()


class _Handover(Relay):
    """A sink that hands each part of a reply from the fetching task to the agent's, and waits for it there.

    So the sinks after it run, raise and are cancelled just as they would be with no second task."""

    def __init__(self, onward: Sink, is_wanted: Callable[[], bool]) -> None:
        super().__init__(onward)
        self.scope = trio.CancelScope()
        self.ended = trio.Event()
        self.error: Exception | None = None
        self._is_wanted = is_wanted
        self._is_heard = True
        self._offer, self._steps = trio.open_memory_channel[_Step](1)
        self._taken = trio.Event()

    async def feed_the_sink(self) -> None:
        try:
            async for step in self._steps:
                await step()
                self._taken.set()
        finally:
            self._is_heard = False
            self._taken.set()

    def go_on_alone(self) -> None:
        self.onward = Sink()  # the history has the call's ending, and nothing later may change it
        self.scope.relative_deadline = MAX_SECONDS

    def end(self) -> None:
        self._offer.close()
        self.ended.set()

    async def start(self, head: Head) -> None:
        await self._hand_over(partial(self.onward.start, head))

    async def send(self, piece: bytes) -> None:
        await self._hand_over(partial(self.onward.send, piece))

    async def finish(self) -> None:
        await self._hand_over(self.onward.finish)

    async def _hand_over(self, step: _Step) -> None:
        if self._is_heard:
            self._taken = trio.Event()
            self._offer.send_nowait(step)
            await self._taken.wait()
        elif not self._is_wanted():
            self.scope.cancel()
