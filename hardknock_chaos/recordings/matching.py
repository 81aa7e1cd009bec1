"""Normalising requests. What is not known to differ between equal trials is left, and must match."""

import hashlib
import json
import re
from typing import Any

from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.credentials import ambiguous_parameters, pairs_without_credentials
from hardknock_chaos.protocols.messages import Request, json_value, with_fixed_boundary
from hardknock_chaos.protocols.model import ModelDialect
from hardknock_chaos.recordings import details
from hardknock_chaos.recordings.depth import walkable
from hardknock_chaos.recordings.places import Places, with_leaves
from hardknock_chaos.recordings.replies import texts_of
from hardknock_chaos.recordings.tape import Question, Reply
from hardknock_chaos.recordings.times import NOW, Span, Times
from hardknock_chaos.redaction import REDACTED, Redactor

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


class Normaliser:
    """For one service in one trial. `base_path` is that of its URL, which may hold a secret."""

    def __init__(self, prompt: str, base_path: str, redactor: Redactor) -> None:
        self._given_ids = set(_UUID.findall(prompt))
        self._base_path = base_path
        self._redactor = redactor

    def learn(self, reply: Reply) -> set[str]:
        """An id that the service handed out is the same in every trial, so another one is a difference."""
        handed_out = {id for text in texts_of(reply) for id in _UUID.findall(text)}
        self._given_ids |= handed_out
        return handed_out

    def question(self, call: Call, places: Places, span: Span) -> tuple[Question, Places]:
        """The request as it is matched, and the places with its fresh ids added, for its reply."""
        times = Times(span)
        fresh: dict[str, str] = {}

        def numbered(found: re.Match[str]) -> str:
            if found[0] in self._given_ids:
                return found[0]
            return f"<hk:{fresh.setdefault(found[0], f'{details.ID_PREFIX}{len(fresh) + 1}')}>"

        def plain(leaf: Any) -> Any:
            if isinstance(leaf, str):
                text = _INCIDENTAL.sub("<hk:any>", places.mark(self._redacted(leaf)))
                return times.mark(_UUID.sub(numbered, text))
            return NOW if isinstance(leaf, int | float) and span.holds_count(leaf) else leaf

        target = times.mark(places.mark(self._redacted(self._target(call.request))))
        body = with_leaves(_body(call), plain)
        unsure = self._parameters(call, places, times) | {
            name: details.for_id(id) for id, name in fresh.items()
        }
        question = Question(method=call.request.method, target=target, body=body, details=unsure)
        return question, Places(places.values | {name: id for id, name in fresh.items()})

    def _redacted(self, text: str) -> str:
        return details.LABEL.sub(REDACTED, self._redactor.text(text))

    def _parameters(self, call: Call, places: Places, times: Times) -> dict[str, str]:
        """A model's `key` is always its credential."""
        values: dict[str, list[str]] = {}
        for name, value in (
            () if isinstance(call.dialect, ModelDialect) else ambiguous_parameters(call.request)
        ):
            is_secret = self._redactor.is_surely_secret(value)
            kept = details.SECRET if is_secret else details.for_parameter(times.mark(places.mark(value)))
            values.setdefault(name, []).append(kept)
        return {name: "&".join(each) for name, each in values.items()}

    def _target(self, request: Request) -> str:
        kept = pairs_without_credentials(request)
        query = "&".join(sorted(kept, key=lambda pair: pair.partition("=")[0]))
        return (request.path.removeprefix(self._base_path) or "/") + (f"?{query}" if query else "")


def _body(call: Call) -> Any:
    request = call.request
    document = walkable(json_value(request.headers, request.body, b"{", b"["))
    if document is None:
        return _opaque(request)
    if isinstance(document, dict):
        ignored = _UNSEEN_BY_THE_MODEL if call.facts.generates else ("id",) if "jsonrpc" in document else ()
        document = {key: item for key, item in document.items() if key not in ignored}
    return json.loads(json.dumps(document, sort_keys=True))  # ids are numbered in the order of the keys


def _opaque(request: Request) -> str | None:
    body = with_fixed_boundary(request)
    try:
        return body.decode() or None
    except UnicodeDecodeError:
        return f"sha256:{hashlib.sha256(body).hexdigest()}"
