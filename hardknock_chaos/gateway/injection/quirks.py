"""The sinks that send a reply in a legal but unusual way."""

import re
from dataclasses import replace
from itertools import islice, pairwise

from hardknock_chaos.faults.effects import AddEvents, Slice, WriteToStderr
from hardknock_chaos.gateway.core.sink import Head
from hardknock_chaos.gateway.injection.performers import Performer
from hardknock_chaos.protocols import mcp, sse
from hardknock_chaos.protocols.messages import header

SLICE_PAUSE = 0.01
"""Long enough for a client to read one piece before the next comes."""
_PAUSES_OF_A_KIND = 50
_CHARACTERS_TO_A_PIECE = 50
_WIDE_CHARACTER = re.compile(rb"[\xc2-\xf4]")
_WHOLE_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")


class Slicing(Performer[Slice]):
    """A sink that cuts each piece of a body in the middle, before its last byte, and inside its characters.

    Each part is a chunk of its own. Only the first cuts get a pause too, a second's worth in all."""

    _is_target = _on_stdio = _is_plain = False
    _pauses_in_characters = _pauses_elsewhere = 0

    async def start(self, head: Head) -> None:
        self.begin(head)
        self._is_target = head.is_genuine and head.length != 0
        self._is_plain = header(head.headers, "content-encoding") in (None, "identity")
        self._on_stdio = self.call.request.method == mcp.STDIO
        await self.onward.start(replace(head, length=None, is_sliced=True) if self._is_target else head)

    async def send(self, piece: bytes) -> None:
        for event in self.events_in(piece):
            self.read_event(sse.data_of(event) or b"")
        if not self._is_target or len(piece) < 2:
            await self.onward.send(bytes(piece))
            return
        self.hit.fire()
        inside = {found.end() for found in islice(_WIDE_CHARACTER.finditer(piece), _CHARACTERS_TO_A_PIECE)}
        if self.hit.event and self._is_plain and _WHOLE_CHARACTER.search(piece):
            self.hit.event.detail = self.effect.if_split
        # A client that reads by lines would hang up before the last byte of a stream's ending.
        last = len(piece) - (not self.info.finished)
        for start, end in pairwise(sorted({0, len(piece) // 2, last, len(piece), *inside})):
            if start and self._may_pause(in_a_character=start in inside):
                await self.hit.clock.sleep(SLICE_PAUSE)
            await self.onward.send(piece[start:end])

    def _may_pause(self, *, in_a_character: bool) -> bool:
        self._pauses_in_characters += in_a_character
        self._pauses_elsewhere += not in_a_character
        so_far = self._pauses_in_characters if in_a_character else self._pauses_elsewhere
        return so_far <= _PAUSES_OF_A_KIND and not self._on_stdio  # where a line waits until it is whole


class AddingEvents(Performer[AddEvents]):
    """A sink that puts events which say nothing before each event of a stream, up to its ending."""

    _is_target = False

    async def start(self, head: Head) -> None:
        self._is_target = head.is_stream and head.is_genuine and head.status < 300
        await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        if self._is_target and not self.info.finished and (data := sse.data_of(piece)):
            self.hit.fire()
            await self.onward.send(self.call.dialect.extra_events(self.read_event(data)))
        await self.onward.send(piece)


class WritingToStderr(Performer[WriteToStderr]):
    """A sink that has a stdio server's noise go before its answer."""

    async def start(self, head: Head) -> None:
        if head.is_genuine:
            self.hit.fire()
            head = replace(head, stderr=self.effect.text)
        await self.onward.start(head)
