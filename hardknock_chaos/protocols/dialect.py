"""The interface of a protocol, and its simplest case: plain HTTP."""

import hashlib
import json
import posixpath
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from operator import itemgetter
from typing import Literal, NamedTuple
from urllib.parse import parse_qsl, unquote

from hardknock_chaos.history.events import Interim
from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.idempotence import acts_at_the_provider, is_idempotent_over_http
from hardknock_chaos.protocols.messages import (
    Headers,
    JsonObject,
    Request,
    Response,
    header,
    json_response,
    json_value,
    objects,
    with_fixed_boundary,
)

Cause = Literal["rate", "quota", "credential", "context_length", "model_not_found", "other"]
Limit = Literal["requests", "tokens", "concurrency"]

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
    """What the error says in place of the provider's usual words."""
    code: str | None = None
    """The same for the field by which programs tell the provider's errors apart."""
    limit: Limit = "requests"
    """With the cause `rate`, what there was too much of."""


@dataclass(slots=True)
class RequestInfo:
    """What a request asks for."""

    method: str
    path: str | None = None
    tool: str | None = None
    model: str | None = None
    tools_offered: list[str] | None = None
    generates: bool = False
    """The request asks a model for a reply."""
    streams: bool = False
    """It asks for that reply as a stream."""
    housekeeping: bool = False
    """The request belongs to the protocol, not to the work. Only a fault that names its method strikes."""
    signs_in: bool = False
    """It is a part of an MCP client's OAuth flow: housekeeping, which a fault may also name by its path."""
    result_of: str | None = None
    """It fetches the outcome of an earlier call of this tool."""
    harmless: bool = False
    """Sending it twice has no further effect."""
    subcommands: tuple[str, ...] = ()
    """Each run of a program's leading subcommand words. Any may be a secret, so none is stored."""
    possible_methods: tuple[str, ...] = ()
    """More such runs, unless one of their words is the value of an option."""
    size: int = 0
    """The bytes in its body."""
    endpoint: Literal["token", "websocket"] | None = None
    """The gateway answers it in the service's name."""


@dataclass(slots=True)
class ReplyInfo:
    """What a reply has said so far."""

    finished: bool = False
    """A stream reached its proper ending."""
    error: str | None = None
    permanent: bool = False
    """The error says that sending the request again cannot help: a spent quota, or too long a prompt."""
    turned_away: bool = False
    """The reply says that the call had no effect, where its status does not."""
    interim: Interim | None = None
    task: str | None = None
    """The id of the task that the call has started."""
    retry_after_ms: float | None = None
    """The wait that an error asks for in its body."""
    model: str | None = None
    tool_calls: list[str] = field(default_factory=list)
    harmless_tools: list[str] = field(default_factory=list)
    input_tokens: int | None = None
    """The whole prompt, cached tokens included."""
    cached_input_tokens: int | None = None
    output_tokens: int | None = None
    cache_write_tokens: int = 0
    """The part of the prompt that was written to the cache, for an hour or for less."""
    cache_write_1h_tokens: int = 0
    hosted_calls: int = 0
    """The searches and other tool calls that the provider ran, and charges for."""
    further_usage: list["ReplyInfo"] = field(default_factory=list)
    """Work that the counts above leave out, each with its model if that is another."""


class ErrorDiagnosis(NamedTuple):
    """What an error inside a successful reply means to a reflex."""

    missing_tool: str | None = None
    relayed_status: int | None = None
    """The status with which the server's own backend refused the call."""
    retry_after_ms: int | None = None
    is_internal: bool = False


def is_transient(status: int | None) -> bool:
    return status is not None and (status in (408, 429) or status >= 500)


def phrase(status: int) -> str:
    return _PHRASES.get(status, "Error")


class Dialect:
    """One protocol: it reads requests and replies, and writes errors. This base class is plain HTTP."""

    name = "http"
    sort_order = 1
    """A built-in protocol's turn to recognise a request. Plugins come after them all."""
    marks_its_ending = False
    """Its streams end with an event of their own, so a stream without one was cut short."""
    heartbeat = sse.COMMENT
    is_model = False
    has_visible_replies = True
    """The gateway sees what the service answers, so a reflex can act on the answer."""
    needs_handshake = False
    """A fallback is asked in a session that the gateway opens, and not by passing the request on."""

    def missing_package(self) -> str | None:
        """What must be installed for it to work, and on a second line how."""
        return None

    def recognises(self, request: Request) -> bool:
        """Whether a request to a service with no `protocol` surely speaks this one."""
        return False

    def serves(self, request: Request) -> bool:
        """Whether a request of this protocol goes to this dialect's endpoint."""
        return True

    def siblings(self) -> tuple["Dialect", ...]:
        """The dialects of the protocol's other endpoints, if those differ."""
        return ()

    def describe(self, request: Request) -> RequestInfo:
        return RequestInfo(
            request.method, request.path, harmless=request.method in ("GET", "HEAD", "OPTIONS")
        )

    def digest(self, request: Request) -> str:
        """A hash that a request and its retry share, whatever the order of their JSON keys."""
        head = _sorted_json([request.method, _plain_target(request.target)]).encode()
        return hashlib.blake2b(head + self.content(request), digest_size=8).hexdigest()

    def content(self, request: Request) -> bytes:
        """The body in one spelling, without what the protocol itself makes new on each attempt."""
        essence = self._essence(request) or json_value(request.headers, request.body, b"[")
        return _sorted_json(essence).encode() if essence else with_fixed_boundary(request)

    def is_idempotent(self, request: Request, info: RequestInfo) -> bool:
        """Whether the request's form shows that repeating it adds nothing, though it may be a write."""
        if request.method == "POST" and (info.generates or "messages" in request.json):
            return is_idempotent_over_http(request) and not acts_at_the_provider(request.json)
        return is_idempotent_over_http(request)

    def _essence(self, request: Request) -> JsonObject:
        return request.json

    def read(self, request: Request, document: JsonObject, info: ReplyInfo) -> None:
        """Take in a JSON reply, or one event of a streamed one."""

    def is_mere_text(self, data: bytes) -> bool:
        """Whether an event surely only adds to the text, as most do. Such a one need not be parsed."""
        return False

    def read_body(self, request: Request, headers: Headers, body: bytes, info: ReplyInfo) -> bool:
        """Take in a whole reply, and say whether it was JSON. Gemini streams an array of documents."""
        value = json_value(headers, body, b"{", b"[")
        for document in objects(value if isinstance(value, list) else [value]):
            self.read(request, document, info)
        return value is not None

    def error(self, request: Request, spec: ErrorSpec) -> Response:
        if spec.cause == "credential":
            body = {"error": "invalid_token", "error_description": "The access token expired"}
            challenge = 'Bearer error="invalid_token", error_description="The access token expired"'
            return json_response(401, body, (("www-authenticate", challenge),))
        code, message = {
            "quota": ("quota_exceeded", "The quota for this account is used up"),
            "context_length": ("request_too_large", "The request is too large"),
            "model_not_found": ("model_not_found", "The model does not exist"),
        }.get(spec.cause, (phrase(spec.status).lower().replace(" ", "_"), phrase(spec.status)))
        return json_response(spec.status, {"error": spec.code or code, "message": spec.message or message})

    def sends_retry_after(self, request: Request) -> bool:
        """Whether the service asks for a wait in a header, and not only in the error's body."""
        return True

    def refusal(self, request: Request, text: str) -> Response:
        """The reply to a request that `guard` forbids."""
        status = 426 if header(request.headers, "upgrade") else 403  # so that the client falls back to HTTP
        return json_response(status, {"error": {"message": text, "type": "forbidden", "code": "forbidden"}})

    def diagnose(self, request: Request, document: JsonObject) -> ErrorDiagnosis:
        """Interpret the document in which a successful reply reported an error."""
        return ErrorDiagnosis(is_internal=self.is_model)

    def is_answer(self, request: Request, document: object) -> bool:
        """Whether a document of the reply answers the request, and is no message sent along the way."""
        return True

    def always_ends(self, request: Request) -> bool:
        """Whether the reply, even a streamed one, is sure to end. That of a generation always is."""
        return False

    def is_subscription(self, request: Request) -> bool:
        """Whether the reply is meant to stay open, so that silence is no failure."""
        return False

    def opens_notice_stream(self, request: Request) -> bool:
        """Whether, over HTTP, the reply is where a change of the tool list is announced."""
        return False

    def hides_a_tool_call(self, request: Request) -> bool:
        """Whether the request may call a tool that `describe` does not name. An MCP batch is recognised
        as MCP only by its headers, which a client may leave out."""
        batch = None if request.json else json_value(request.headers, request.body, b"[")
        return any(each.get("method") == "tools/call" for each in objects(batch))

    def error_event(self, request: Request, nonce: int) -> bytes:
        """How a stream says, after its 200, that the service is overloaded."""
        return sse.frame({"error": "service_unavailable", "message": phrase(503)}, "error")

    def asking_for_usage(self, request: Request) -> Request | None:
        """For a request whose stream would not state its usage, the request whose stream does."""
        return None

    def extra_events(self, document: JsonObject) -> bytes:
        """Events that say nothing, and that may come before this one in a stream."""
        return self.heartbeat

    def without_tools(self, request: Request, is_dropped: Callable[[str], bool]) -> Request:
        """The request, no longer offering those tools to a model."""
        return request


def _plain_target(target: str) -> str:
    """The path and query in one spelling. A last slash stays, since many servers redirect it."""
    path, _, query = target.partition("?")
    if "%" in path or "//" in path or "/." in path:
        path = posixpath.normpath("/" + unquote(path).lstrip("/")) + ("/" if path.endswith("/") else "")
    if not query:
        return path
    pairs = parse_qsl(query, keep_blank_values=True, errors="surrogateescape")
    return f"{path}?{sorted(pairs, key=itemgetter(0))}"
