"""Normalising requests. What is not known to differ between equal trials is left, and must match."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, quote

from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.credentials import ambiguous_parameters, pairs_without_credentials
from hardknock_chaos.protocols.messages import Request, json_value, with_fixed_boundary
from hardknock_chaos.protocols.models.base import ModelDialect
from hardknock_chaos.recordings import details, selectors
from hardknock_chaos.recordings.depth import walkable
from hardknock_chaos.recordings.places import Places, with_leaves, with_texts
from hardknock_chaos.recordings.recording import RecordedRequest, Reply
from hardknock_chaos.recordings.replies import texts_of
from hardknock_chaos.recordings.times import NOW, Span, Times
from hardknock_chaos.redaction.redactor import REDACTED, Redactor, found_label, is_distinct
from hardknock_chaos.redaction.sensitivity import CREDENTIAL_NAME, Sensitivity, label_of, may_hold_a_secret

_UUID = re.compile(r"(?<![0-9a-f])[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?![0-9a-f])", re.IGNORECASE)
_UNSEEN_BY_THE_MODEL = ("prompt_cache_key", "client_metadata", "metadata", "user", "safety_identifier")
# Codex numbers each piece of output and names the time zone. mini-swe-agent quotes uname.
_INCIDENTAL = re.compile(
    r"(?<=Chunk ID: )[0-9a-f]+"
    r'|(?<="chunk_id":")[0-9a-f]+'
    r"|(?<=<timezone>)[^<]*(?=</timezone>)"
    r"|(?<=<current_date>)[^<]*(?=</current_date>)"
    r"|(?<=<system_information>)[^<]*(?=</system_information>)"
)

# Those tags with anything but a zone, a date or uname in them are part of somebody's prompt.
_OWN_USE_OF_A_TAG = re.compile(
    r"<timezone>(?![\w/+:-]*<)[^<]*|<current_date>(?![\d-]*<)[^<]*"
    r"|<system_information>(?!\s*(?:Linux|Darwin) [^\n<]*\s*<)[^<]*"
)
_MAX_SELECTOR_LENGTH = 200


class Normaliser:
    """Turns one trial's requests to one service into the form in which they are recorded and matched."""

    def __init__(self, prompt: str, base_path: str, redactor: Redactor) -> None:
        """`base_path` is the path of the service's URL, which may hold a secret."""
        self.surroundings = selectors.Surroundings()
        self._given_ids = set(_UUID.findall(prompt))
        self._base_path = base_path
        self._redactor = redactor
        self._shown: dict[str, str] = {}
        """By label, the secrets that the agent has shown its model. A replay gives them back to it."""

    def learn(self, reply: Reply) -> set[str]:
        """Notes the ids in a reply. They are the same in every trial, so from now on they must match."""
        handed_out = {id for text in texts_of(reply) for id in _UUID.findall(text)}
        self._given_ids |= handed_out
        return handed_out

    def normalise(self, call: Call, places: Places, span: Span) -> tuple[RecordedRequest, Places]:
        """The request as it is matched, and the places for its reply, with fresh ids and secrets added."""
        times = Times(span)
        fresh: dict[str, str] = {}
        tagged: list[str] = []
        document = walkable(json_value(call.request.headers, call.request.body, b"{", b"["))
        self._redactor.confirm(_named_as_credentials(call.request, document))
        asks_a_model = selectors.asks_a_model(call, document)
        labelled = Sensitivity.NAMED if asks_a_model else Sensitivity.UNSURE
        for value in filter(is_distinct, self._notice(call, document)):
            if json.dumps(value) == f'"{value}"':  # so it fits into a tool call's arguments as it is
                spellings = (value, quote(value, safe=""))
                self._shown |= {found_label(each, details.label_for): each for each in spellings}

        def numbered(found: re.Match[str]) -> str:
            if found[0] in self._given_ids:
                return found[0]
            return f"<hk:{fresh.setdefault(found[0], f'{details.ID_PREFIX}{len(fresh) + 1}')}>"

        def plain(leaf: Any) -> Any:
            if isinstance(leaf, str):
                text = places.mark(self.redacted(leaf, labelled))
                tagged.extend(map(times.mark, _OWN_USE_OF_A_TAG.findall(text)))
                return times.mark(_UUID.sub(numbered, _INCIDENTAL.sub("<hk:any>", text)))
            return NOW if isinstance(leaf, int | float) and span.holds_count(leaf) else leaf

        path, mark, query = self._target(call.request).partition("?")
        target = path + self._redactor.in_place(mark + query, None)
        target = times.mark(places.mark(self.redacted(target, labelled)))
        body = with_leaves(self._without_named(_body(call, document), labelled), plain)
        unsure = self._parameters(call, places, times)
        unsure |= {name: details.for_id(id) for id, name in fresh.items()}
        chosen = self._selectors(call, document, places, tagged) if asks_a_model else {}
        request = RecordedRequest(
            method=call.request.method, target=target, body=body, details=unsure, selectors=chosen
        )
        return request, Places(places.values | self._shown | {name: id for id, name in fresh.items()})

    def redacted(self, text: str, labelled: Sensitivity = Sensitivity.NAMED) -> str:
        return self._redactor.labelled(details.with_plain_labels(text), details.label_for, labelled)

    def redacted_anew(self, old: RecordedRequest) -> RecordedRequest:
        """A request that was recorded when fewer values counted as secrets, redacted by today's rules."""
        body = with_texts(self._without_named(old.body, Sensitivity.NAMED), self.redacted)
        return old.model_copy(update={"target": self.redacted(old.target), "body": body})

    def notice(self, call: Call) -> None:
        """Finds a call's secrets, so that they are hidden in the earlier exchanges too."""
        self._notice(call, walkable(json_value(call.request.headers, call.request.body, b"{", b"[")))

    def _notice(self, call: Call, document: Any) -> list[str]:
        """Returns the secrets that it found in a prompt."""
        if selectors.has_a_prompt(call, document):
            return self._redactor.notice_prompt(document)
        body = call.request.body
        self._redactor.notice_within(body.decode(errors="replace") if document is None else document)
        return []

    def _without_named(self, body: Any, labelled: Sensitivity) -> Any:
        """A model reads what is nested in the body. An `api_key` at the top is for its server."""
        if isinstance(body, dict):
            top = {key: item for key, item in body.items() if not isinstance(item, dict | list)}
            body = body | self._redactor.in_fields(top, None)
        return self._redactor.in_fields(body, details.label_for if labelled == Sensitivity.NAMED else None)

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
        ambiguous = () if isinstance(call.dialect, ModelDialect) else ambiguous_parameters(call.request)
        for name, value in ambiguous:
            is_secret = self._redactor.is_surely_secret(value)
            kept = details.SECRET if is_secret else details.for_parameter(times.mark(places.mark(value)))
            values.setdefault(name, []).append(kept)
        return {name: "&".join(each) for name, each in values.items()}

    def _target(self, request: Request) -> str:
        kept = pairs_without_credentials(request)
        query = "&".join(sorted(kept, key=lambda pair: pair.partition("=")[0]))
        return (request.path.removeprefix(self._base_path) or "/") + (f"?{query}" if query else "")


def _named_as_credentials(request: Request, document: Any) -> Iterator[str]:
    """The values of its headers, query parameters and fields that have a name such as `api_key`."""
    fields = [*request.headers, *parse_qsl(request.target.partition("?")[2]), *_fields(document)]
    if document is None and b"=" in request.body[:100]:
        fields += parse_qsl(request.body.decode(errors="replace"))
    return (value for name, value in fields if CREDENTIAL_NAME.search(name))


def _fields(value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        yield from ((key, item) for key, item in value.items() if isinstance(item, str))
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _fields(item)


def _body(call: Call, document: Any) -> Any:
    if document is None:
        return _opaque(call.request)
    if isinstance(document, dict):
        ignored = _UNSEEN_BY_THE_MODEL if call.info.generates else ("id",) if "jsonrpc" in document else ()
        document = {key: item for key, item in document.items() if key not in ignored}
    return json.loads(json.dumps(document, sort_keys=True))  # ids are numbered in the order of the keys


def _opaque(request: Request) -> str | None:
    body = with_fixed_boundary(request)
    try:
        return body.decode() or None
    except UnicodeDecodeError:
        return f"sha256:{hashlib.sha256(body).hexdigest()}"
