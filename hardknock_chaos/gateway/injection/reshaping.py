"""The sink that changes what a model's reply says."""

from itertools import takewhile

from hardknock_chaos.faults.effects import Reshape
from hardknock_chaos.gateway.core.sink import Head, Sink
from hardknock_chaos.gateway.injection.hit import FaultHit
from hardknock_chaos.gateway.injection.performers import Editing
from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.dialect import ReplyInfo
from hardknock_chaos.protocols.messages import JsonObject, encode_as_utf8, json_object, json_value, objects
from hardknock_chaos.protocols.models.base import ModelDialect

_PATIENCE = 0.5
_PATIENCE_PER_EVENT = 0.001  # each look at a stream parses all of it


class Reshaping(Editing[Reshape]):
    """A sink that changes a model's reply, which it knows only at the end.

    A slow stream must not fall silent meanwhile, so its opening goes on as far as the change leaves it."""

    def __init__(self, onward: Sink, hit: FaultHit, effect: Reshape) -> None:
        super().__init__(onward, hit, effect)
        self._gone = 0
        self._looked_at: float | None = None

    async def edit(self, data: bytes, head: Head) -> bytes | None:
        value = json_value(head.headers, data, b"{", b"[")
        documents = objects(value if isinstance(value, list) else [value])
        if not self._is_whole(documents) or not _has_changed(self.effect, documents):
            return None
        self._fire()
        return encode_as_utf8(documents if isinstance(value, list) else documents[0])

    async def edit_event(self, event: bytes, data: bytes, head: Head) -> bytes:
        if self.is_too_large():
            return event
        self.keep(event)
        if self.is_too_large():
            return self._take(len(self.kept))
        now = self.hit.clock.now()
        if self._looked_at is None:
            self._looked_at = now
        if now - self._looked_at < _PATIENCE + _PATIENCE_PER_EVENT * len(self.kept):
            return b""
        self._looked_at = now
        is_whole, changed = self._changed()
        pairs = zip(self.kept, self.kept if changed is None else changed, strict=False)
        settled = 0 if is_whole else sum(1 for _ in takewhile(lambda pair: pair[0] is pair[1], pairs))
        return self._take(settled) or (b"" if is_whole else self.call.dialect.heartbeat)

    def last_events(self) -> list[bytes]:
        is_whole, changed = (False, None) if self.is_too_large() else self._changed()
        if not is_whole or changed is None:
            return self.kept[self._gone :]
        self._fire()
        return changed[self._gone :]

    def _take(self, end: int) -> bytes:
        events, self._gone = self.kept[self._gone : end], max(end, self._gone)
        return b"".join(events)

    def _changed(self) -> tuple[bool, list[bytes] | None]:
        """Whether the stream is whole, and its events after the change."""
        assert isinstance(self.call.dialect, ModelDialect)
        return self._is_whole(_documents_of(self.kept)), reshaped(self.call.dialect, self.effect, self.kept)

    def _is_whole(self, documents: list[JsonObject]) -> bool:
        info = ReplyInfo()
        for document in documents:
            self.call.dialect.read(self.call.request, document, info)
        return info.finished and not info.error

    def _fire(self) -> None:
        if self.effect.code:
            self.fire_and_blame()
        else:
            self.hit.fire()


def reshaped(dialect: ModelDialect, effect: Reshape, stream: list[bytes]) -> list[bytes] | None:
    """A stream's events after the change, or None if it makes none. An unchanged event keeps its bytes."""
    documents = _documents_of(stream)
    # This also keeps each document alive, so that no new one gets its id.
    before = {
        id(each): (each, encode_as_utf8(each), event) for each, event in zip(documents, stream, strict=True)
    }
    if not _has_changed(effect, documents):
        return None
    dialect.renumber(documents)
    events = []
    for document in documents:
        _, data, event = before.get(id(document), (None, None, b""))
        events.append(event if data == encode_as_utf8(document) else dialect.frame(document))
    return events


def _has_changed(effect: Reshape, documents: list[JsonObject]) -> bool:
    try:
        return any(documents) and effect.change(documents)
    except RecursionError:  # JSON too deep to copy
        return False


def _documents_of(stream: list[bytes]) -> list[JsonObject]:
    return [json_object((), sse.data_of(event) or b"") for event in stream]
