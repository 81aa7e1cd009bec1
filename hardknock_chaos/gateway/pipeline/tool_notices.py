"""Notices to an MCP client that the tool list has changed."""

import math
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack

import trio

from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.gateway.core.events import WholeEvents
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.sink import Backend, Head, Middleware, Relay, Sink
from hardknock_chaos.gateway.net.transfer import alongside
from hardknock_chaos.gateway.pipeline.steps import Steps
from hardknock_chaos.history import Announced
from hardknock_chaos.protocols import mcp, sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request

Listener = Callable[[], None]


class ToolNotices:
    """The notices that one service's faults have yet to give, and the clients that listen for them."""

    def __init__(self, service: str, schedules: Sequence[Schedule], recorder: Recorder, steps: Steps) -> None:
        self._service = service
        self._recorder = recorder
        self._steps = steps
        self._listeners: list[Listener] = []
        self._unannounced = [schedule.fault for schedule in schedules]
        self._may_announce = any(each.announces(sys.maxsize, math.inf) for each in self._unannounced)

    def listen(self, listener: Listener, until_closed: ExitStack) -> None:
        self._listeners.append(listener)
        until_closed.callback(self._listeners.remove, listener)

    def announce_what_is_due(self) -> None:
        if not self._listeners:
            return
        for fault in list(self._unannounced):
            if not fault.is_off and fault.announces(self._steps.tool_calls, self._recorder.elapsed):
                self._unannounced.remove(fault)
                self._recorder.add(Announced(service=self._service))
                for listener in self._listeners:
                    listener()

    def stage_for(self, call: Call) -> Middleware | None:
        is_needed = self._may_announce and call.dialect.opens_notice_stream(call.request)
        return self._add_to_stream if is_needed else None

    async def _add_to_stream(self, onward: Backend, call: Call, sink: Sink) -> None:
        def listen(listener: Listener) -> None:
            self.listen(listener, listening)
            self.announce_what_is_due()

        stream = _NoticeStream(sink, call.request, listen)
        with ExitStack() as listening:
            async with alongside(stream.send_notices):
                await onward(call, WholeEvents(stream))


class _NoticeStream(Relay):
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
