"""Normalising requests. What is not known to differ between equal trials is left, and must match."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any
from urllib.parse import parse_qsl, quote

from hardknock_chaos.protocols import mcp
from hardknock_chaos.protocols.base_query import BaseQuery
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.credentials import ambiguous_parameters, pairs_without_credentials
from hardknock_chaos.protocols.messages import JsonObject, Request, json_value, with_fixed_boundary
from hardknock_chaos.protocols.models.base import ModelDialect
from hardknock_chaos.recordings import details, selectors
from hardknock_chaos.recordings.bodies import ANY_UUID, Bodies, Body, is_too_deep
from hardknock_chaos.recordings.compact.sharing import SharedMessages
from hardknock_chaos.recordings.depth import MAX_JSON_DEPTH, nests_deeper
from hardknock_chaos.recordings.places import Places, with_texts
from hardknock_chaos.recordings.recording import RecordedRequest, Reply
from hardknock_chaos.recordings.replies import texts_of
from hardknock_chaos.recordings.times import Times, TimeSpan
from hardknock_chaos.redaction.redactor import REDACTED, Redactor, found_label, is_distinct
from hardknock_chaos.redaction.sensitivity import CREDENTIAL_NAME, Sensitivity, label_of, may_hold_a_secret

_UNSEEN_BY_THE_MODEL = ("prompt_cache_key", "client_metadata", "metadata", "user", "safety_identifier")
_MAX_SELECTOR_LENGTH = 200


class Normaliser:
    """Turns one trial's requests to one service into the form in which they are recorded and matched."""

    def __init__(self, prompt: str, base_path: str, redactor: Redactor, base_query: str = "") -> None:
        """`base_path` and `base_query` are those of the service's URL, and may hold a secret."""
        self.surroundings = selectors.Surroundings()
        self._given_ids = set(ANY_UUID.findall(prompt))
        self._base_path = base_path
        self._base_query = BaseQuery(base_path, base_query)
        self._redactor = redactor
        self._messages = SharedMessages()
        self._bodies = Bodies(redactor, self._given_ids)
        self.redacted = self._bodies.redacted
        self._hash_of_id = cache(details.for_id)
        self._shown: dict[str, str] = {}
        """By label, the secrets that the agent has shown its model. A replay gives them back to it."""
        self._for_replies = Places({})

    def learn(self, reply: Reply, said: Sequence[str] | None = None) -> set[str]:
        """Notes the ids in a reply. They are the same in every trial, so from now on they must match.

        `said` are the texts that its body had, if they are known."""
        is_without = said is not None and not details.may_have_ids("\n".join(said))
        texts = [json.dumps(reply.headers)] if is_without else texts_of(reply)
        handed_out = {id for text in filter(details.may_have_ids, texts) for id in ANY_UUID.findall(text)}
        self._given_ids |= handed_out
        return handed_out

    def normalise(self, call: Call, places: Places, span: TimeSpan) -> tuple[RecordedRequest, Places]:
        """The request as it is matched, and the places for its reply, with fresh ids and secrets added."""
        document, body, ignored = self._read(call)
        parts = [each for each in body.parts if each.result is None]
        new = [ignored, *({each.name: each.value} for each in parts)]
        self._redactor.confirm(_named_as_credentials(call.request, None if document is None else new))
        new = [ignored, *({each.name: each.value} for each in parts if not each.names_no_secret)]
        for value in filter(is_distinct, self._notice(call, document, body, new)):
            if json.dumps(value) == f'"{value}"':  # so it fits into a tool call's arguments as it is
                spellings = (value, quote(value, safe=""))
                self._shown |= {found_label(each, details.label_for): each for each in spellings}
        times = Times(span)
        path, mark, query = self._target(call.request).partition("?")
        target = path + self._redactor.in_place(mark + query, None)
        target = times.mark(places.mark(self.redacted(target, body.labelled)))
        value, fresh, tagged = self._bodies.normalised(body, places, span)
        unsure = self._parameters(call, places, times)
        unsure.update(zip(fresh.values(), map(self._hash_of_id, fresh), strict=True))
        asks_a_model = body.labelled == Sensitivity.NAMED
        chosen = self._selectors(call, document, places, tagged) if asks_a_model else {}
        request = RecordedRequest(
            method=call.request.method, target=target, body=value, details=unsure, selectors=chosen
        )
        if (values := places.values | self._shown) != self._for_replies.values:
            self._for_replies = Places(values)
        return request, self._for_replies.with_ids(fresh)

    def redacted_anew(self, old: RecordedRequest) -> RecordedRequest:
        """A request that was recorded when fewer values counted as secrets, redacted by today's rules."""
        body = with_texts(self._bodies.without_named(old.body, Sensitivity.NAMED), self.redacted)
        return old.model_copy(update={"target": self.redacted(old.target), "body": body})

    def notice(self, call: Call) -> None:
        """Finds a call's secrets, so that they are hidden in the earlier exchanges too."""
        document, body, ignored = self._read(call)
        parts = [each for each in body.parts if not each.is_noticed]
        found = self._notice(call, document, body, [ignored, *({each.name: each.value} for each in parts)])
        for part in parts:
            part.is_noticed, part.names_no_secret = True, body.has_a_prompt and not found

    def _notice(self, call: Call, document: Any, body: Body, new: list[JsonObject]) -> list[str]:
        """Returns the secrets that it found in what is `new` in a prompt."""
        if body.has_a_prompt:
            return self._redactor.notice_prompt(None if document is None else new)
        self._redactor.notice_within(call.request.body.decode(errors="replace") if document is None else new)
        return []

    def _read(self, call: Call) -> tuple[Any, Body, JsonObject]:
        """The call's JSON, or None. Then its body as it must match, and the fields that need not."""
        request = call.request
        document = kept = (
            self._messages.json_of(request)
            or request.json
            or json_value(request.headers, request.body, b"{", b"[")
        )
        ignored = {}
        if isinstance(document, dict):
            keys = _UNSEEN_BY_THE_MODEL if call.info.generates else ("id",) if "jsonrpc" in document else ()
            ignored = {key: document[key] for key in keys if key in document}
            kept = {key: item for key, item in document.items() if key not in keys}
            if request.method == mcp.STDIO:
                kept = mcp.without_tracing(kept)
        if document is not None:
            body = self._split(call, document, kept)
            if not (is_too_deep(body) or nests_deeper(ignored, MAX_JSON_DEPTH)):
                return document, body, ignored
        return None, self._split(call, None, _opaque(request)), {}

    def _split(self, call: Call, document: Any, kept: Any) -> Body:
        labelled = Sensitivity.NAMED if selectors.asks_a_model(call, document) else Sensitivity.UNSURE
        return self._bodies.split(kept, labelled, has_a_prompt=selectors.has_a_prompt(call, document))

    def _selectors(self, call: Call, document: Any, places: Places, tagged: list[str]) -> dict[str, str]:
        def kept(value: str) -> str:
            text = places.mark(self.redacted(value))
            return label_of(text) if len(text) > _MAX_SELECTOR_LENGTH or may_hold_a_secret(text) else text

        around = self.surroundings
        named = [*selectors.in_headers(call, around.settings), *selectors.in_body(document)]
        found = {self.redacted(name): kept(value) for name, value in named} | around.server
        found[selectors.BASE_PATH] = "/".join(map(kept, self.redacted(self._base_path).split("/"))) or "/"
        if around.host:
            found[selectors.HOST] = kept(around.host)
        if tagged:
            found["the text in <system_information> or a like tag"] = details.label_for("".join(tagged))
        model = call.info.model or (document.get("model") if isinstance(document, dict) else None)
        if isinstance(model, str):  # It is never a credential, whatever its variable is called.
            found[selectors.MODEL] = label_of(model) if REDACTED in (text := kept(model)) else text
        return found

    def _parameters(self, call: Call, places: Places, times: Times) -> dict[str, str]:
        """A model's `key` is always its credential."""
        values: dict[str, list[str]] = {}
        request = self._base_query.taken_from(call.request)
        ambiguous = () if isinstance(call.dialect, ModelDialect) else ambiguous_parameters(request)
        for name, value in ambiguous:
            is_secret = self._redactor.is_surely_secret(value)
            kept = details.SECRET if is_secret else details.for_parameter(times.mark(places.mark(value)))
            values.setdefault(name, []).append(kept)
        return {name: "&".join(each) for name, each in values.items()}

    def _target(self, request: Request) -> str:
        kept = pairs_without_credentials(self._base_query.taken_from(request))
        query = "&".join(sorted(kept, key=lambda pair: pair.partition("=")[0]))
        return (request.path.removeprefix(self._base_path) or "/") + (f"?{query}" if query else "")


def _named_as_credentials(request: Request, document: Any) -> Iterator[str]:
    """The values of its headers, query parameters and fields that have a name such as `api_key`."""
    fields = [*request.headers, *parse_qsl(request.target.partition("?")[2]), *_fields(document)]
    if document is None and b"=" in request.body[:100]:
        fields += parse_qsl(request.body.decode(errors="replace"))
    return (value for name, value in fields if _names_a_credential(name))


@lru_cache(maxsize=1024)
def _names_a_credential(name: str) -> bool:
    return CREDENTIAL_NAME.search(name) is not None


def _fields(value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        yield from ((key, item) for key, item in value.items() if isinstance(item, str))
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _fields(item)


def _opaque(request: Request) -> str | None:
    body = with_fixed_boundary(request)
    try:
        return body.decode() or None
    except UnicodeDecodeError:
        return f"sha256:{hashlib.sha256(body).hexdigest()}"
