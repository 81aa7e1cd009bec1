"""Asking for the usage of a stream that would not state it, without the agent's seeing the answer."""

import re
from dataclasses import replace

from hardknock_chaos.gateway.core.replies import ReplyReader
from hardknock_chaos.gateway.core.sink import Head, Sink
from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import json_object

_ABOUT_THE_OPTION = re.compile(rb"stream_options|include_usage")


class UsageHider(ReplyReader):
    """A sink that drops the event with the usage, and keeps back an error that refuses the request for it.

    Pieces pass as they came until the model has finished. The rest waits for the usage, which an agent
    that hangs up at once would keep the meter from seeing."""

    def __init__(self, onward: Sink, call: Call) -> None:
        super().__init__(onward, call)
        self.was_refused = False
        self._ahead = 0
        """How much has gone on of the events that are not yet whole."""
        self._has_usage = False

    @property
    def _may_be_a_refusal(self) -> bool:
        return self.head is not None and self.head.status in (400, 422)

    async def start(self, head: Head) -> None:
        self.begin(head)
        if not self._may_be_a_refusal:
            await self.onward.start(replace(head, length=None) if self.is_stream else head)

    async def send(self, piece: bytes) -> None:
        if self._may_be_a_refusal:
            self.keep(piece)
        elif not self.is_stream:
            await self.onward.send(piece)
        else:
            events = self.events_in(piece)
            shown = [event for event in events if not self._is_only_usage(event)]
            if self.info.finished:
                await self._hold(shown)
            else:
                self._ahead += len(piece) - sum(map(len, events))
                await self.onward.send(bytes(piece))

    def _is_only_usage(self, event: bytes) -> bool:
        data = sse.data_of(event)
        if not data or self.call.dialect.is_mere_text(data):
            self._has_usage |= data == b"[DONE]"
            return False
        document = json_object((), data)
        self.call.dialect.read(self.call.request, document, self.info)
        is_usage = self.info.finished and bool(document.get("usage"))
        self._has_usage |= is_usage
        return is_usage and not document.get("choices")

    async def _hold(self, events: list[bytes]) -> None:
        text, self._ahead = b"".join(events)[self._ahead :], 0
        self.kept.append(text)
        if self._has_usage or self.call.request.json.get("n") not in (None, 1):
            await self.flush()

    async def flush(self) -> None:
        """Pass on what waits for a usage that is not coming."""
        if not self._may_be_a_refusal:
            text, self.kept = self.body(), []
            if text:
                await self.onward.send(text)

    async def finish(self) -> None:
        if self._may_be_a_refusal:
            self.was_refused = bool(_ABOUT_THE_OPTION.search(self.body()))
            if self.was_refused:
                return
            await self.release()
        elif self.info.finished:
            self.kept += self.events_in(None)
            await self.flush()
        await self.onward.finish()
