"""The sinks that read or edit a reply, whether it comes as one body or as a stream of events."""

from collections.abc import Callable
from dataclasses import replace

from hardknock_chaos.gateway.core.sink import Head, Relay, Sink
from hardknock_chaos.protocols import aws_events, sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ReplyInfo
from hardknock_chaos.protocols.messages import MAX_DOCUMENT_BYTES, JsonObject, json_object, without


class ReplyReader(Relay):
    """A sink that reads a reply as it passes. It keeps a body up to `limit`, and keeps no event.

    `on_event` and `on_end` run before the piece goes on, since the agent may act on that piece at once.
    Parsing is the main cost of a stream, so each subclass chooses what to `read_event` and `read_body`."""

    def __init__(self, onward: Sink, call: Call) -> None:
        self.onward = onward
        self.call = call
        self.limit = MAX_DOCUMENT_BYTES
        self.head: Head | None = None
        self.is_stream = self.has_ended = False
        self.info = ReplyInfo()
        self.size = 0
        self.kept: list[bytes] = []
        """The pieces themselves, not copies, so that the readers of one reply share their memory."""

    def on_event(self, event: bytes) -> None:
        """A stream's next event, or a heartbeat, is here."""

    def on_end(self, head: Head) -> None:
        """The body has reached its declared length, or the reply has finished. Runs at most once."""

    async def start(self, head: Head) -> None:
        self.head, self.is_stream = head, head.is_stream
        if head.length == 0:
            self._end()
        await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        if self.is_stream:
            self.on_event(piece)
        else:
            self.keep(piece)
            if self.is_too_large():
                self.kept = []
            if self.head and self.size == self.head.length:
                self._end()
        await self.onward.send(piece)

    async def finish(self) -> None:
        self._end()
        await self.onward.finish()

    def keep(self, piece: bytes) -> None:
        self.size += len(piece)
        self.kept.append(piece)

    def is_too_large(self) -> bool:
        return self.size > self.limit or (self.head is not None and (self.head.length or 0) > self.limit)

    def body(self) -> bytes:
        return b"".join(self.kept)

    def read_event(self, data: bytes) -> JsonObject:
        """Add what an event's data says to `info`, and return the parsed data."""
        self.call.dialect.read(self.call.request, document := json_object((), data), self.info)
        return document

    def read_body(self, body: bytes) -> bool:
        """Set `info` to what the body says. False if the body is not JSON."""
        info = self.call.read_reply(self.head.headers, body) if self.head and body else None
        self.info = info or self.info
        return info is not None

    async def release(self) -> None:
        """For a subclass that holds a reply back: pass on the head and the pieces that were kept."""
        if self.head:
            await self.onward.start(self.head)
        pieces, self.kept = self.kept, []
        for piece in pieces:
            await self.onward.send(piece)

    def _end(self) -> None:
        if self.head and not self.has_ended:
            self.has_ended = True
            self.on_end(self.head)


class ReplyEditor(ReplyReader):
    """A sink that edits each event of a stream as it comes, and any other body once that is whole.

    A body over the limit passes unchanged."""

    _is_editing = False

    def applies_to(self, head: Head) -> bool:
        return True

    async def edit(self, data: bytes, head: Head) -> bytes | None:
        """The new body, or an event's new data. None leaves it as it is."""
        raise NotImplementedError

    async def edit_event(self, event: bytes, data: bytes, head: Head) -> bytes:
        edited = await self.edit(data, head)
        return event if edited is None else sse.with_data(event, edited)

    async def start(self, head: Head) -> None:
        self.head, self.is_stream = head, head.is_stream
        self._is_editing = head.length != 0 and self.applies_to(head)
        if not self._is_editing:
            await self.onward.start(head)
        elif self.is_stream:
            await self.onward.start(replace(head, length=None))

    async def send(self, piece: bytes) -> None:
        if self._is_editing and not self.is_stream:
            self.keep(piece)
            if self.is_too_large():
                self._is_editing = False
                await self.release()
            return
        if self._is_editing and self.head and (data := sse.data_of(piece)):
            piece = await self.edit_event(piece, data, self.head)
        if piece:
            await self.onward.send(piece)

    async def finish(self) -> None:
        if self._is_editing and self.head and not self.is_stream:
            head, body = self.head, self.body()
            if body and (edited := await self.edit(body, head)) is not None:
                head, body = replace(head, headers=without(head.headers, "content-encoding", "etag")), edited
            self.head, self.kept = replace(head, length=len(body)), [body] if body else []
            await self.release()
        await self.onward.finish()


class HeadEditor(Relay):
    """A sink that passes on the head which `edit` makes of a reply's own."""

    def __init__(self, onward: Sink, edit: Callable[[Head], Head]) -> None:
        super().__init__(onward)
        self._edit = edit

    async def start(self, head: Head) -> None:
        await self.onward.start(self._edit(head))


class Substituter(Relay):
    """A sink that replaces byte strings, even across pieces, by others of the same length."""

    def __init__(self, onward: Sink, swaps: dict[bytes, bytes]) -> None:
        super().__init__(onward)
        self.swaps = swaps
        self._unsent = b""
        self._left: int | None = None
        self._is_stream = False

    def substituted(self, data: bytes) -> bytes:
        for old, new in self.swaps.items():
            data = data.replace(old, new)
        return data

    async def start(self, head: Head) -> None:
        self._left, self._is_stream = head.length, head.is_stream
        await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        if self._is_stream and aws_events.may_open_a_message(piece):  # it has a checksum
            data = sse.data_of(piece) or b""
            await self.onward.send(
                piece if (new := self.substituted(data)) == data else sse.with_data(piece, new)
            )
            return
        if self._left is not None:
            self._left -= len(piece)
        data = self.substituted(self._unsent + piece)
        # An ending that the next piece could make a match of must wait for that piece.
        starts = (size for old in self.swaps for size in range(1, len(old)) if data.endswith(old[:size]))
        cut = len(data) - (0 if self._left == 0 else max(starts, default=0))
        self._unsent = data[cut:]
        if cut:
            await self.onward.send(data[:cut])

    async def finish(self) -> None:
        if self._unsent:
            await self.onward.send(self._unsent)
        await self.onward.finish()
