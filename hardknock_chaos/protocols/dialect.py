"""The interface of a protocol, and its simplest case: plain HTTP."""

import hashlib
import json
import posixpath
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from operator import itemgetter
from typing import Literal
from urllib.parse import parse_qsl, unquote

from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.hosted_tools import acts_at_the_provider
from hardknock_chaos.protocols.idempotence import is_idempotent_over_http
from hardknock_chaos.protocols.messages import (
    Headers,
    JsonObject,
    Request,
    Response,
    json_response,
    json_value,
    objects,
    with_fixed_boundary,
)

Cause = Literal["rate", "quota", "credential", "context_length", "other"]

_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_sorted_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


@dataclass(frozen=True)
class ErrorSpec:
    """An error to be put in a provider's words."""

    status: int
    cause: Cause = "other"
    retry_after: float | None = None
    nonce: int = 0
    """A seeded number, from which request ids are made."""
    message: str | None = None
    """What a model's error says in place of the provider's usual words."""


@dataclass(slots=True)
class RequestInfo:
    """What a request asks for."""

    method: str
    path: str | None = None
    tool: str | None = None
    model: str | None = None
    tools_offered: list[str] | None = None
    generates: bool = False
    """It asks a model for a reply."""
    housekeeping: bool = False
    """Part of the protocol rather than of the work: faults leave it alone unless they name its method."""
    harmless: bool = False
    """Sending it twice has no further effect."""
    subcommands: tuple[str, ...] = ()
    """Each run of a program's leading subcommand words. Any may be a secret, so none is stored."""
    possible_methods: tuple[str, ...] = ()
    """More such runs, unless one of their words is the value of an option."""


@dataclass(slots=True)
class ReplyInfo:
    """What a reply has said so far."""

    finished: bool = False
    """A stream reached its proper ending."""
    error: str | None = None
    permanent: bool = False
    """The error says that sending the request again cannot help: a spent quota, or too long a prompt."""
    turned_away: bool = False
    """The error says that the call had no effect, where its status does not."""
    model: str | None = None
    tool_calls: list[str] = field(default_factory=list)
    harmless_tools: list[str] = field(default_factory=list)
    input_tokens: int | None = None
    """The whole prompt, cached tokens included."""
    cached_input_tokens: int | None = None
    output_tokens: int | None = None


def is_transient(status: int | None) -> bool:
    return status is not None and (status in (408, 429) or status >= 500)


def phrase(status: int) -> str:
    return _PHRASES.get(status, "Error")


class Dialect:
    name = "http"
    marks_its_ending = False
    """Its streams end with an event of their own, so a stream without one was cut short."""
    heartbeat = b": keep-alive\n\n"

    def describe(self, request: Request) -> RequestInfo:
        return RequestInfo(
            request.method, request.path, harmless=request.method in ("GET", "HEAD", "OPTIONS")
        )

    def digest(self, request: Request) -> str:
        """Equal for a request and its retry, whatever the order of their JSON keys."""
        head = _sorted_json([request.method, _plain_target(request.target)]).encode()
        return hashlib.blake2b(head + self.content(request), digest_size=8).hexdigest()

    def content(self, request: Request) -> bytes:
        """Its body in one spelling, without what the protocol itself makes new on each attempt."""
        essence = self._essence(request) or json_value(request.headers, request.body, b"[")
        return _sorted_json(essence).encode() if essence else with_fixed_boundary(request)

    def is_idempotent(self, request: Request, facts: RequestInfo) -> bool:
        """Whether its form shows that a second one adds nothing to the first, though it may be a write."""
        if request.method == "POST" and (facts.generates or "messages" in request.json):
            return is_idempotent_over_http(request) and not acts_at_the_provider(request.json)
        return is_idempotent_over_http(request)

    def _essence(self, request: Request) -> JsonObject:
        return request.json

    def read(self, request: Request, document: JsonObject, reading: ReplyInfo) -> None:
        """Take in a JSON reply, or one event of a streamed one."""

    def is_mere_text(self, data: bytes) -> bool:
        """Whether an event surely only adds to the text, as most do. Such a one need not be parsed."""
        return False

    def read_body(self, request: Request, headers: Headers, body: bytes, reading: ReplyInfo) -> None:
        self.read_whole(request, json_value(headers, body, b"{", b"["), reading)

    def read_whole(self, request: Request, value: object, reading: ReplyInfo) -> None:
        """Take in a whole reply: one document, or the array of them that Gemini streams without SSE."""
        for document in objects(value if isinstance(value, list) else [value]):
            self.read(request, document, reading)

    def error(self, request: Request, trouble: ErrorSpec) -> Response:
        if trouble.cause == "credential":
            body = {"error": "invalid_token", "error_description": "The access token expired"}
            challenge = 'Bearer error="invalid_token", error_description="The access token expired"'
            return json_response(401, body, (("www-authenticate", challenge),))
        code, message = {
            "quota": ("quota_exceeded", "The quota for this account is used up"),
            "context_length": ("request_too_large", "The request is too large"),
        }.get(trouble.cause, (phrase(trouble.status).lower().replace(" ", "_"), phrase(trouble.status)))
        return json_response(trouble.status, {"error": code, "message": message})

    def error_event(self, request: Request, nonce: int) -> bytes:
        """How a stream says, after its 200, that the service is overloaded."""
        return sse.frame({"error": "service_unavailable", "message": phrase(503)}, "error")

    def without_tools(self, request: Request, is_dropped: Callable[[str], bool]) -> Request:
        """The request, no longer offering those tools to a model."""
        return request


def _plain_target(target: str) -> str:
    """One spelling of those that servers read alike. A last slash stays: many answer it with a redirect."""
    path, _, query = target.partition("?")
    if "%" in path or "//" in path or "/." in path:
        path = posixpath.normpath("/" + unquote(path).lstrip("/")) + "/" * path.endswith("/")
    if not query:
        return path
    pairs = parse_qsl(query, keep_blank_values=True, errors="surrogateescape")
    return f"{path}?{sorted(pairs, key=itemgetter(0))}"
