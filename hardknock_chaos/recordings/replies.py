"""A reply without its trial's places and secrets, and the same reply for another trial."""

import base64
import json
import re
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from hardknock_chaos.protocols import aws_events, mcp, sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Headers, JsonObject, Request, encode_json, inflater, json_value
from hardknock_chaos.recordings.depth import MAX_JSON_DEPTH, nests_deeper
from hardknock_chaos.recordings.details import label_for, with_labels_fit_for_urls
from hardknock_chaos.recordings.fragments import joined, mark_across, texts_in, threads
from hardknock_chaos.recordings.headers import recorded, replayed, secrets_in
from hardknock_chaos.recordings.layouts import laid_out, layout_of, to_store
from hardknock_chaos.recordings.places import Places, with_texts
from hardknock_chaos.recordings.recording import Reply
from hardknock_chaos.recordings.selectors import has_a_prompt
from hardknock_chaos.redaction.redactor import Redactor, found_label

_MAY_CHANGE = re.compile(r"<hk:|\[redacted|jsonrpc")
"""An event with none of these is replayed as it was recorded."""


class Scrubber:
    """Turns a live reply into a `Reply` to store, with no secrets and with marks for the trial's places."""

    def __init__(
        self,
        call: Call,
        places: Places,
        redactor: Redactor,
        *,
        now: float = 0,
        said: Sequence[str] | None = None,
    ) -> None:
        """`now` is the trial's date when the reply came, and `said` is from `notice_in_reply`."""
        self._call = call
        self._places = places
        self._now = now
        self._is_work = _is_answered_by_a_model(call)
        self._redactor = redactor.for_work() if self._is_work else redactor
        self._for_headers = redactor
        # In a model's words a secret is not known by what is around it, so all can be searched at once.
        self._is_plain = said is not None and self._text(text := "\n".join(said)) == text

    def whole(self, status: int, headers: Headers, body: bytes) -> Reply:
        kept = self._headers(headers)
        if body and (inflated := _inflated(headers, body)) is not None:
            body = inflated
            del kept["content-encoding"]
        if (document := _walkable_json(body)) is not None:
            return Reply(status=status, headers=kept, **self._json(body, document))
        try:
            return Reply(status=status, headers=kept, text=self._text(body.decode()) or None)
        except UnicodeDecodeError:
            encoded = base64.b64encode(self._redactor.known(body)).decode()
            return Reply(status=status, headers=kept, base64=encoded)

    def _json(self, body: bytes, document: Any) -> JsonObject:
        """The document and its layout or, if no layout gives these bytes, the text."""
        layout = layout_of(body, document)
        if not self._is_plain:
            if isinstance(document, list) and self._call.info.generates:  # Gemini's stream without SSE
                self._mark_fragments(document)
            document = self._scrubbed(document)
        if layout is None and b"jsonrpc" not in body:  # That one gets the id of each request.
            text = body.decode(errors="replace")
            if document == _walkable_json(body) and self._text(text) == text:
                return {"text": text}
        return {"document": document, "layout": to_store(layout)}

    def stream(self, status: int, headers: Headers, events: Sequence[bytes], *, stays_open: bool) -> Reply:
        events = list(map(as_text, events))
        texts = [event.decode(errors="replace") for event in events]
        if not self._is_plain:
            documents = [_document(event) for event in events]
            self._mark_fragments(documents)
            texts = [
                self._text(text)
                if document is None
                else _changed(event, self._scrubbed(document)).decode(errors="replace")
                for event, text, document in zip(events, texts, documents, strict=True)
            ]
        return Reply(status=status, headers=self._headers(headers), events=texts, stays_open=stays_open)

    def with_notices(self, reply: Reply, before: list[JsonObject], after: list[JsonObject]) -> Reply:
        notices = {"before": self._scrubbed(before) or None, "after": self._scrubbed(after) or None}
        return reply.model_copy(update=notices)

    def _scrubbed(self, document: Any) -> Any:
        fields = document if self._is_work else self._redactor.in_fields(document, label_for)
        return with_texts(fields, self._text)

    def _mark_fragments(self, documents: Sequence[Any]) -> None:
        for thread in threads(documents):
            mark_across(thread, self._places, self._redactor)

    def _headers(self, headers: Headers) -> dict[str, str]:
        def clean(text: str) -> str:
            return self._places.mark(self._for_headers.labelled(text, label_for))

        def hidden(secret: str) -> str:
            return found_label(secret, label_for) if (text := clean(secret)) == secret else text

        kept = recorded(headers, self._call.request, self._now, hidden)
        # A name such as `token=` is a parameter's at the start of a value, as it is after an ampersand.
        is_plain = clean(together := "\n&".join(kept.values())) == together
        kept = kept if is_plain else {name: clean(value) for name, value in kept.items()}
        # A hidden value excuses an agent that fails, and a model's client has no use for one in a header.
        return {name: value for name, value in kept.items() if not (self._is_work and "[redacted" in value)}

    def _text(self, text: str) -> str:
        return self._places.mark(self._redactor.labelled(text, label_for))


def as_text(event: bytes) -> bytes:
    return aws_events.as_text(event) if aws_events.may_open_a_message(event) else event


def notice_in_reply(
    redactor: Redactor, call: Call, headers: Headers, pieces: Sequence[bytes], *, is_stream: bool
) -> list[str] | None:
    """Finds a reply's secrets, so that they are hidden in the earlier exchanges too.

    Of a model's reply it returns all the texts, which spares the later steps from reading it again."""
    redactor.add_found(secrets_in(headers))
    if is_stream:
        bodies = list(map(as_text, pieces))
        documents = list(map(_document, bodies))
    else:
        bodies = [_inflated(headers, whole := b"".join(pieces)) or whole]
        documents = [_walkable_json(bodies[0])]
    pairs = zip(bodies, documents, strict=True)
    documents = [body.decode(errors="replace") if each is None else each for body, each in pairs]
    if _is_answered_by_a_model(call):
        redactor.notice_generated(said := list(map(sys.intern, texts_in(documents))))
        return said
    redactor.notice_within([documents, list(map(joined, threads(documents)))] if is_stream else documents[0])
    return None


def _is_answered_by_a_model(call: Call) -> bool:
    return call.info.generates or has_a_prompt(call, call.request.json)


def _inflated(headers: Headers, body: bytes) -> bytes | None:
    if decoder := inflater(headers):
        with suppress(zlib.error):
            return decoder.decompress(body)
    return None


def _filled(places: Places, text: str) -> str:
    return with_labels_fit_for_urls(places.fill(text))


def headers_for(reply: Reply, request: Request, places: Places, now: float) -> Headers:
    """The headers that answer `request` at the trial's date `now`."""
    return replayed(reply.headers, request, now, partial(_filled, places))


def pieces_for(reply: Reply, request: Request, places: Places) -> list[bytes]:
    """The body that answers `request`: a stream's events, or else one piece."""
    fill = partial(_filled, places)
    if reply.events is not None:
        events = [_event_for(event, request, fill) for event in reply.events]
        is_binary = reply.headers.get("content-type", "").startswith(aws_events.CONTENT_TYPE)
        return list(map(aws_events.from_text, events)) if is_binary else events
    if reply.document is not None:
        body = laid_out(reply.document, reply.layout)
        may_change = _MAY_CHANGE.search(body.decode())
        return [laid_out(_document_for(reply.document, request, fill), reply.layout) if may_change else body]
    if reply.base64 is not None:
        return [base64.b64decode(reply.base64)]
    return [fill(reply.text or "").encode(errors="replace")]


def notices_for(notices: list[JsonObject] | None, request: Request, places: Places) -> list[JsonObject]:
    """A stdio server's own messages, as they go with `request`."""
    return [mcp.readdressed(with_texts(each, partial(_filled, places)), request) for each in notices or ()]


def texts_of(reply: Reply) -> Iterator[str]:
    yield json.dumps([reply.headers, reply.document, reply.events, reply.text, reply.before, reply.after])
    documents = [_document(text.encode(errors="replace")) for text in reply.events or ()]
    yield from map(joined, threads(documents))


def _event_for(text: str, request: Request, fill: Callable[[str], str]) -> bytes:
    event = text.encode(errors="replace")
    if not _MAY_CHANGE.search(text):
        return event
    if (document := _document(event)) is None:
        return fill(text).encode(errors="replace")
    return _changed(event, _document_for(document, request, fill))


def _document_for(document: Any, request: Request, fill: Callable[[str], str]) -> Any:
    filled = with_texts(document, fill)
    answers_a_call = isinstance(filled, dict) and "jsonrpc" in filled and "method" not in filled
    return filled | {"id": request.json["id"]} if answers_a_call and "id" in request.json else filled


def _document(event: bytes) -> Any:
    return _walkable_json(sse.data_of(event) or b"")


def _walkable_json(data: bytes) -> Any:
    document = json_value((), data, b"{", b"[")
    if data.count(b"{") + data.count(b"[") <= MAX_JSON_DEPTH:
        return document
    return None if nests_deeper(document, MAX_JSON_DEPTH) else document


def _changed(event: bytes, document: Any) -> bytes:
    return event if document == _document(event) else sse.with_data(event, encode_json(document))
