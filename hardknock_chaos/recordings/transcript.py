"""A control's calls to one service as they were, in memory, until every secret is known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Headers, JsonObject
from hardknock_chaos.recordings.compact.events import EventWriter, whole_events
from hardknock_chaos.recordings.compact.fingerprints import fingerprint
from hardknock_chaos.recordings.compact.series import SeriesReader, SeriesWriter
from hardknock_chaos.recordings.compact.sharing import SharedMessages
from hardknock_chaos.recordings.depth import MAX_JSON_DEPTH, nests_deeper
from hardknock_chaos.recordings.times import TimeSpan

_MIN_SHORTENED_BYTES = 2048
_MAX_PATH = 16  # the most levels that a change's path stands for


@dataclass(slots=True)
class HeldCall:
    """A call without its body, and its reply so far."""

    call: Call
    span: TimeSpan
    status: int | None = None
    headers: Headers = ()
    is_stream: bool = False
    answered_at: float = 0
    pieces: list[bytes | str] = field(default_factory=list)
    """A stream's events, or a body's pieces. A text is a shortened one."""
    said: list[str] | None = None
    """The texts in a model's reply, once it has been read."""
    before: list[JsonObject] = field(default_factory=list)
    after: list[JsonObject] = field(default_factory=list)
    """A stdio server's own messages."""


class Transcript:
    """The calls in order. What repeats an earlier request or reply is held once."""

    def __init__(self) -> None:
        self._entries: list[HeldCall] = []
        self._bodies: list[JsonObject] = []
        self._messages = SharedMessages()
        self._requests = SeriesWriter()
        self._replies = EventWriter()
        self._may_be_deep = False

    def add(self, call: Call, span: TimeSpan) -> tuple[HeldCall, int]:
        """The call's entry, and about how many bytes of its request are new."""
        request = call.request
        shared = self._messages.json_of(request)
        body = {"json": shared or request.json} if request.json else {"bytes": request.body.decode("latin-1")}
        kept = self._requests.add(body, is_shared=shared is not None)
        # JSON that nests too deep is matched by its bytes.
        self._may_be_deep = self._may_be_deep or nests_deeper(kept, MAX_JSON_DEPTH - _MAX_PATH)
        exact = request.body if self._may_be_deep and nests_deeper(request.json, MAX_JSON_DEPTH) else b""
        bare = Call(call.id, replace(request, body=exact), call.dialect, call.info, call.step, call.attempt)
        self._entries.append(entry := HeldCall(bare, span))
        self._bodies.append(kept)
        return entry, len(fingerprint(kept)) + len(exact)

    def shorten(self, entry: HeldCall) -> int:
        """Call it when the reply has ended. Returns the bytes saved."""
        pieces = self.pieces(entry)
        entry.pieces = [
            self._replies.add([each.decode("latin-1")])[0] if len(each) >= _MIN_SHORTENED_BYTES else each
            for each in (pieces if entry.is_stream else [b"".join(pieces)])
        ]
        return sum(map(len, pieces)) - sum(map(len, entry.pieces))

    def pieces(self, entry: HeldCall) -> Sequence[bytes]:
        return [
            each
            if isinstance(each, bytes)
            else whole_events([each], self._replies.templates)[0].encode("latin-1")
            for each in entry.pieces
        ]

    def __iter__(self) -> Iterator[tuple[Call, HeldCall]]:
        """Each call with its `body`, or else with its `json`."""
        bodies = SeriesReader(self._bodies)
        for number, entry in enumerate(self._entries):
            body, request = bodies[number], entry.call.request
            if "json" in body:
                request = replace(request)
                vars(request)["json"] = body["json"]  # as its cached property would
            else:
                request = replace(request, body=body["bytes"].encode("latin-1"))
            yield replace(entry.call, request=request), entry
