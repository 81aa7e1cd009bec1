"""A reply without its trial's places and secrets, and the same reply for another trial."""

import base64
import json
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import quote

from hardknock_chaos.protocols import aws_events, sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Headers, Request, encode_json, inflater, json_value, parse_json
from hardknock_chaos.recordings.depth import walkable
from hardknock_chaos.recordings.details import label_for, with_labels_fit_for_urls
from hardknock_chaos.recordings.fragments import joined, mark_across, threads
from hardknock_chaos.recordings.places import Places, with_texts
from hardknock_chaos.recordings.recording import Reply
from hardknock_chaos.recordings.selectors import has_a_prompt
from hardknock_chaos.redaction.detection import in_headers
from hardknock_chaos.redaction.redactor import Redactor

# Any other header may name an account or carry a credential.
_KEPT_HEADERS = {"content-type", "content-encoding", "content-range", "content-disposition", "location"}
_KEPT_HEADERS |= {"link", "etag", "allow", "retry-after", "mcp-protocol-version", "mcp-session-id"}
_KEPT_HEADERS |= {"x-amzn-errortype"}


class Scrubber:
    """Turns a live reply into a `Reply` to store, with no secrets and with marks for the trial's places."""

    def __init__(self, call: Call, places: Places, redactor: Redactor) -> None:
        self._call = call
        self._places = places
        self._is_work = _is_answered_by_a_model(call)
        self._redactor = redactor.for_work() if self._is_work else redactor

    def whole(self, status: int, headers: Headers, body: bytes) -> Reply:
        kept = self._headers(headers)
        if (inflated := _inflated(headers, body)) is not None:
            body = inflated
            del kept["content-encoding"]
        if (document := walkable(json_value((), body, b"{", b"["))) is not None:
            if isinstance(document, list) and self._call.info.generates:  # Gemini's stream without SSE
                self._mark_fragments(document)
            return Reply(status=status, headers=kept, document=self._scrubbed(document))
        try:
            return Reply(status=status, headers=kept, text=self._text(body.decode()) or None)
        except UnicodeDecodeError:
            encoded = base64.b64encode(self._redactor.known(body)).decode()
            return Reply(status=status, headers=kept, base64=encoded)

    def stream(self, status: int, headers: Headers, events: Sequence[bytes], *, stays_open: bool) -> Reply:
        events = [
            aws_events.as_text(each) if aws_events.may_open_a_message(each) else each for each in events
        ]
        documents = [_document(event) for event in events]
        self._mark_fragments(documents)
        texts = [
            self._text(event.decode(errors="replace"))
            if document is None
            else _changed(event, self._scrubbed(document)).decode(errors="replace")
            for event, document in zip(events, documents, strict=True)
        ]
        return Reply(status=status, headers=self._headers(headers), events=texts, stays_open=stays_open)

    def _scrubbed(self, document: Any) -> Any:
        fields = document if self._is_work else self._redactor.in_fields(document, label_for)
        return with_texts(fields, self._text)

    def _mark_fragments(self, documents: Sequence[Any]) -> None:
        for thread in threads(documents):
            mark_across(thread, self._places, self._redactor)

    def _headers(self, headers: Headers) -> dict[str, str]:
        kept = {name.lower(): self._text(value) for name, value in headers if name.lower() in _KEPT_HEADERS}
        return kept | ({"mcp-session-id": "recorded"} if "mcp-session-id" in kept else {})

    def _text(self, text: str) -> str:
        return self._places.mark(self._redactor.labelled(text, label_for))


def notice_in_reply(
    redactor: Redactor, call: Call, headers: Headers, pieces: Sequence[bytes], *, is_stream: bool
) -> None:
    """Finds a reply's secrets, so that they are hidden in the earlier exchanges too."""
    redactor.add_found(in_headers(headers))
    notice = redactor.notice_generated if _is_answered_by_a_model(call) else redactor.notice_within
    if is_stream:
        documents = [_document(event) for event in pieces]
        notice([documents, list(map(joined, threads(documents)))])
        return
    body = _inflated(headers, whole := b"".join(pieces)) or whole
    document = walkable(json_value((), body, b"{", b"["))
    notice(body.decode(errors="replace") if document is None else document)


def _is_answered_by_a_model(call: Call) -> bool:
    request = call.request
    return call.info.generates or has_a_prompt(call, json_value(request.headers, request.body, b"{", b"["))


def _inflated(headers: Headers, body: bytes) -> bytes | None:
    if decoder := inflater(headers):
        with suppress(zlib.error):
            return decoder.decompress(body)
    return None


def _filled(places: Places, text: str) -> str:
    return with_labels_fit_for_urls(places.fill(text))


def headers_for(reply: Reply, places: Places) -> Headers:
    return tuple((name, _for_a_header(_filled(places, value))) for name, value in reply.headers.items())


def _for_a_header(text: str) -> str:
    """A place that is filled in, such as a folder, may hold what a header cannot."""
    return re.sub(r"[^\t\x20-\x7e\x80-\xff]+", lambda found: quote(found[0], errors="replace"), text)


def pieces_for(reply: Reply, request: Request, places: Places) -> list[bytes]:
    """The body that answers `request`: a stream's events, or else one piece."""
    fill = partial(_filled, places)
    if reply.events is not None:
        events = [_event_for(event, request, fill) for event in reply.events]
        is_binary = reply.headers.get("content-type", "").startswith(aws_events.CONTENT_TYPE)
        return list(map(aws_events.from_text, events)) if is_binary else events
    if reply.document is not None:
        return [encode_json(_document_for(reply.document, request, fill))]
    if reply.base64 is not None:
        return [base64.b64decode(reply.base64)]
    return [fill(reply.text or "").encode(errors="replace")]


def texts_of(reply: Reply) -> Iterator[str]:
    yield json.dumps([reply.headers, reply.document, reply.events, reply.text])
    yield from map(joined, threads([_document(text.encode(errors="replace")) for text in reply.events or ()]))


def _event_for(text: str, request: Request, fill: Callable[[str], str]) -> bytes:
    event = text.encode(errors="replace")
    if (document := _document(event)) is None:
        return fill(text).encode(errors="replace")
    return _changed(event, _document_for(document, request, fill))


def _document_for(document: Any, request: Request, fill: Callable[[str], str]) -> Any:
    filled = with_texts(document, fill)
    answers_a_call = isinstance(filled, dict) and "jsonrpc" in filled and "method" not in filled
    return filled | {"id": request.json["id"]} if answers_a_call and "id" in request.json else filled


def _document(event: bytes) -> Any:
    document = walkable(parse_json(sse.data_of(event) or b""))
    return document if isinstance(document, dict | list) else None


def _changed(event: bytes, document: Any) -> bytes:
    return event if document == _document(event) else sse.with_data(event, encode_json(document))
