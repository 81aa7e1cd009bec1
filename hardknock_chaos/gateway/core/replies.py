"""The sinks that read or edit a reply, whether it comes as one body or as a stream of events."""

import zlib
from collections.abc import Callable
from dataclasses import replace

from hardknock_chaos.gateway.core.events import EventReader
from hardknock_chaos.gateway.core.sink import Head, Relay, Severed, Sink
from hardknock_chaos.protocols import aws_events, sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ReplyInfo
from hardknock_chaos.protocols.messages import (
    MAX_DOCUMENT_BYTES,
    ChunkStart,
    JsonObject,
    header,
    inflater,
    json_object,
    without,
)


class ReplyReader(Relay):
    """A sink that reads a reply as it passes, unchanged. It keeps a body up to `limit`, and keeps no event.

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
        self._reader: EventReader | None = None
        self._passed = 0

    def on_event(self, event: bytes) -> None:
        """A stream's next event, or a heartbeat, is here."""

    def on_end(self, head: Head) -> None:
        """The body has reached its declared length, or the reply has finished. Runs at most once."""

    async def start(self, head: Head) -> None:
        self.begin(head)
        if head.length == 0:
            self._end()
        await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        if self._reader:
            for event in self._reader.feed(piece):
                self.on_event(event)
        else:
            self.keep(piece)
            if self.is_too_large():
                self.kept = []
        self._passed += len(piece)
        if self.head and self._passed == self.head.length:
            self._end()
        await self.onward.send(piece)

    async def finish(self) -> None:
        self._end()
        await self.onward.finish()

    def begin(self, head: Head) -> None:
        """For a subclass with a `start` of its own: take note of the head."""
        self.head, self.is_stream = head, head.is_stream
        self._reader = EventReader(head) if head.is_stream else None

    def events_in(self, piece: bytes | None) -> list[bytes]:
        """For a subclass with a `send` of its own: the events that a piece, or the end (None), completes."""
        if self._reader is None:
            return []
        return self._reader.rest() if piece is None else self._reader.feed(piece)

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
        for event in self.events_in(None):
            self.on_event(event)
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

    def last_events(self) -> list[bytes]:
        """For a subclass that holds events back: those to send once the stream has ended."""
        return []

    async def start(self, head: Head) -> None:
        self.begin(head)
        self._is_editing = head.length != 0 and self.applies_to(head)
        if not self._is_editing:
            await self.onward.start(head)
        elif self.is_stream:
            self.head = head.unpacked()
            await self.onward.start(self.head)

    async def send(self, piece: bytes) -> None:
        if not self._is_editing:
            await self.onward.send(piece)
        elif self.is_stream:
            await self._send_edited(self.events_in(piece))
        else:
            self.keep(piece)
            if self.is_too_large():
                self._is_editing = False
                await self.release()

    async def _send_edited(self, events: list[bytes]) -> None:
        assert self.head is not None
        for event in events:
            data = sse.data_of(event)
            if edited := (await self.edit_event(event, data, self.head) if data else event):
                await self.onward.send(edited)

    async def finish(self) -> None:
        if self._is_editing and self.is_stream:
            await self._send_edited(self.events_in(None))
            for event in self.last_events():
                await self.onward.send(event)
        elif self._is_editing and self.head:
            head, body = self.head, self.body()
            if body and (edited := await self.edit(body, head)) is not None:
                headers = without(head.headers, "content-encoding", "etag")
                self.head = replace(head, headers=headers, length=len(edited))
                self.kept = [edited] if edited else []
            await self.release()
        await self.onward.finish()


class HeadEditor(Relay):
    """A sink that passes on the head which `edit` makes of a reply's own."""

    def __init__(self, onward: Sink, edit: Callable[[Head], Head]) -> None:
        super().__init__(onward)
        self._edit = edit

    async def start(self, head: Head) -> None:
        await self.onward.start(self._edit(head))


class Decompressor(Relay):
    """A sink that decompresses a body, for a sink that must see its text."""

    _inflater: "zlib._Decompress | None" = None

    async def start(self, head: Head) -> None:
        self._inflater = inflater(head.headers) if head.length != 0 else None
        await self.onward.start(head.unpacked() if self._inflater else head)

    async def send(self, piece: bytes) -> None:
        try:
            text = self._inflater.decompress(piece) if self._inflater else piece
        except zlib.error as error:
            raise Severed("service") from error
        if text:
            await self.onward.send(text)


class Substituter(Relay):
    """A sink that replaces byte strings, even across pieces, by others of the same length.

    The pieces stay cut as they were."""

    def __init__(self, onward: Sink, swaps: dict[bytes, bytes]) -> None:
        super().__init__(onward)
        self.swaps = swaps
        self._unsent: list[bytes] = []
        self._left: int | None = None
        self._has_checksums = False

    def substituted(self, data: bytes) -> bytes:
        for old, new in self.swaps.items():
            data = data.replace(old, new)
        return data

    async def start(self, head: Head) -> None:
        self._left = head.length
        kind = header(head.headers, "content-type") or ""
        self._has_checksums = bool(self.swaps) and head.is_stream and kind.startswith(aws_events.CONTENT_TYPE)
        await self.onward.start(replace(head, length=None) if self._has_checksums else head)

    async def send(self, piece: bytes) -> None:
        if self._left is not None:
            self._left -= len(piece)
        pieces, self._unsent = [*self._unsent, piece], []
        data, free = (self._in_messages if self._has_checksums else self._in_text)(b"".join(pieces))
        if len(data) != sum(map(len, pieces)):
            pieces = [data]
        for each in pieces:
            size = each.chunk_size if isinstance(each, ChunkStart) else len(each)
            text, data = data[: len(each)], data[len(each) :]
            now, later, free = text[:free], text[free:], max(0, free - len(text))
            if now:
                await self.onward.send(now if len(now) == size else ChunkStart.of(now, size))
            if later:
                self._unsent.append(later if now or len(later) == size else ChunkStart.of(later, size))

    def _in_text(self, data: bytes) -> tuple[bytes, int]:
        """The data after the swaps, and how much of it may go on. The rest may be the start of a match."""
        data = self.substituted(data)
        starts = (size for old in self.swaps for size in range(1, len(old)) if data.endswith(old[:size]))
        return data, len(data) - (0 if self._left == 0 else max(starts, default=0))

    def _in_messages(self, data: bytes) -> tuple[bytes, int]:
        """The same for AWS's messages, which must be framed anew. Only whole ones may go on."""
        splitter, whole = sse.EventSplitter(), b""
        for message in splitter.feed(data):
            if (old := sse.data_of(message)) is None:
                whole += self.substituted(message)
            else:
                whole += message if (new := self.substituted(old)) == old else sse.with_data(message, new)
        return whole + splitter.rest(), len(whole)

    async def finish(self) -> None:
        if self._has_checksums:  # what is left is no whole message
            self._unsent = [self.substituted(b"".join(self._unsent))] if self._unsent else []
        for piece in self._unsent:
            await self.onward.send(piece)
        await self.onward.finish()
