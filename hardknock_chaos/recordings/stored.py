"""A recording as it is kept in cassettes and evidence, and sent to workers: with what repeats only once.

Format 1 has every exchange whole. Format 2 adds `like`, `changes`, `stream` and `templates`.
"""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Self

from pydantic import Field, StrictInt, ValidationError, model_validator

from hardknock_chaos.protocols.messages import JsonObject
from hardknock_chaos.recordings.compact.events import EventWriter, whole_events
from hardknock_chaos.recordings.compact.series import SeriesReader, SeriesWriter
from hardknock_chaos.recordings.depth import MAX_JSON_DEPTH, nests_deeper
from hardknock_chaos.recordings.recording import RecordedExchange, RecordedRequest, Reply, StrictRecord

_OF_A_REQUEST = ("body", "details", "selectors")
_OF_A_REPLY = ("headers", "document", "layout", "text")
_NOTICES = ("before", "after")


class _Shortened(StrictRecord):
    like: Annotated[StrictInt, Field(ge=1)] | None = None
    """How many exchanges before this one is the one that `changes` are made to."""
    changes: list[JsonObject] = Field(default_factory=list)

    def in_series(self, fields: tuple[str, ...]) -> JsonObject:
        if self.like:
            return {"like": self.like, "changes": self.changes}
        return _fields(self, fields)

    @model_validator(mode="after")
    def _is_whole_or_changed(self) -> Self:
        given = self.model_fields_set
        if (self.changes and not self.like) or (self.like and given & {*_OF_A_REQUEST, *_OF_A_REPLY}):
            raise ValueError("it must have either `like` and `changes`, or its own content")
        return self


class _StoredRequest(_Shortened, RecordedRequest):
    pass


class _StoredReply(_Shortened, Reply):
    stream: list[str] | None = None
    """Its `events`, shortened."""


class _StoredExchange(StrictRecord):
    request: _StoredRequest
    reply: _StoredReply


class StoredRecording(StrictRecord):
    """The form of a recording's data."""

    exchanges: list[_StoredExchange]
    templates: list[str] = Field(default_factory=list)
    secret_variables: list[str] = Field(default_factory=list)
    """The variables that its trial showed to be secrets, which a cassette must not keep."""
    mcp_config: dict[str, JsonObject] = Field(default_factory=dict)
    """For a server of an `mcp_config`: by path, the outline of each of the agent's files."""


def _fields(record: StrictRecord, names: Iterable[str]) -> JsonObject:
    return {name: value for name in names if (value := getattr(record, name)) is not None}


def stored(exchanges: Iterable[RecordedExchange]) -> JsonObject:
    """A recording's data. Only a few of the exchanges are held whole at a time."""
    requests, replies, events = SeriesWriter(), SeriesWriter(), EventWriter()
    kept = []
    for exchange in exchanges:
        asked, said = exchange.request, exchange.reply
        request = _fields(asked, ("method", "target")) | requests.add(
            _fields(asked, _OF_A_REQUEST), is_shared=True
        )
        reply = _fields(said, ("status", "base64", *_NOTICES)) | replies.add(
            _fields(said, _OF_A_REPLY), in_order=True
        )
        if said.events is not None:
            reply["stream"] = events.add(said.events)
        if said.stays_open:
            reply["stays_open"] = True
        kept.append({"request": request, "reply": reply})
    return {"exchanges": kept} | ({"templates": events.templates} if events.templates else {})


class Recording:
    """One service's exchanges in one control, in order. Each is made whole when it is asked for."""

    def __init__(self, data: JsonObject | StoredRecording) -> None:
        self._stored = StoredRecording.model_validate(data)
        exchanges = self._stored.exchanges
        self._requests = SeriesReader([each.request.in_series(_OF_A_REQUEST) for each in exchanges])
        self._replies = SeriesReader([each.reply.in_series(_OF_A_REPLY) for each in exchanges])

    @classmethod
    def of(cls, exchanges: Iterable[RecordedExchange]) -> Self:
        return cls(stored(exchanges))

    def __len__(self) -> int:
        return len(self._stored.exchanges)

    def __iter__(self) -> Iterator[RecordedExchange]:
        return (RecordedExchange(request=self.request(at), reply=self.reply(at)) for at in range(len(self)))

    def request(self, number: int) -> RecordedRequest:
        own = _fields(self._stored.exchanges[number].request, ("method", "target"))
        return RecordedRequest.model_validate(self._requests[number] | own)

    def reply(self, number: int) -> Reply:
        kept = self._stored.exchanges[number].reply
        own = _fields(kept, ("status", "events", "base64", "stays_open", *_NOTICES))
        if kept.stream is not None:
            own["events"] = whole_events(kept.stream, self._stored.templates)
        return Reply.model_validate(self._replies[number] | own)

    def check(self) -> None:
        """Raises `ValueError` unless every exchange can be made whole and played."""
        for number, exchange in enumerate(self._stored.exchanges):
            request, reply = exchange.request, exchange.reply
            bodies = [(request.body, request.changes), (reply.document, reply.changes)]
            bodies += [(notice, []) for notice in (*(reply.before or ()), *(reply.after or ()))]
            if any(_nests_too_deep(*each) for each in bodies):
                raise ValueError(f"it holds a body that nests more than {MAX_JSON_DEPTH} deep")
            try:
                self.request(number)
                self.reply(number)
            except ValidationError as error:
                flaw = error.errors()[0]
                raise ValueError(f"exchanges.{number}: {flaw['loc'][0]}: {flaw['msg']}") from error
            except ValueError as error:
                raise ValueError(f"exchanges.{number}: {error}") from error


def _nests_too_deep(body: Any, changes: list[JsonObject]) -> bool:
    def room(change: JsonObject) -> int:
        return MAX_JSON_DEPTH + 1 - len(at) if isinstance(at := change.get("at"), list) else MAX_JSON_DEPTH

    added = ((each.get("set", each.get("add")), room(each)) for each in changes)
    return any(nests_deeper(value, depth) for value, depth in [(body, MAX_JSON_DEPTH), *added])
