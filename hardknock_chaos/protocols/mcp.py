"""The Model Context Protocol: the revisions with a handshake, and the stateless one of 2026-07-28."""

import re

from hardknock_chaos._version import __version__
from hardknock_chaos.protocols import mcp_sse, sse
from hardknock_chaos.protocols.dialect import (
    Dialect,
    ErrorDiagnosis,
    ErrorSpec,
    ReplyInfo,
    RequestInfo,
    phrase,
)
from hardknock_chaos.protocols.idempotence import is_reading_tool
from hardknock_chaos.protocols.messages import (
    MAX_DOCUMENT_BYTES,
    JsonObject,
    Request,
    Response,
    dig,
    header,
    json_response,
    json_value,
    objects,
    text_or_none,
)

STDIO = "STDIO"
"""The `Request.method` of a message that came over stdio."""
SESSION_HEADER = mcp_sse.SESSION_HEADER
VERSION_HEADER = "mcp-protocol-version"
OPENINGS = ("initialize", "server/discover")
TASK_READS = ("tasks/get", "tasks/result")
SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId"
INVALID_REQUEST, INVALID_PARAMS, INTERNAL_ERROR = -32600, -32602, -32603
TOOL_ERROR, RPC_ERROR = "tool error", "JSON-RPC error {}"
"""The codes that a history stores as a reply's `error`."""

_METHOD_FAMILIES = ("tools/", "resources/", "prompts/", "notifications/", "tasks/")
_TRACING = ("progressToken", "traceparent", "tracestate", "baggage")
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_UNKNOWN_TOOL = re.compile(r"(MCP error -\d+: )?(unknown tool\b|tool \S+ not found)", re.IGNORECASE)
_RELAYED_REFUSAL = re.compile(r"429 (?:.*Retry after (\d{1,9}) seconds)?")

INITIALIZE: JsonObject = {
    "jsonrpc": "2.0",
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "hardknock-chaos", "version": __version__},
    },
}
INITIALIZED: JsonObject = {"jsonrpc": "2.0", "method": "notifications/initialized"}


def is_request(message: JsonObject) -> bool:
    return "method" in message and "id" in message


def says_unknown_tool(document: JsonObject, tool: str | None) -> bool:
    """Whether an error says that the server has no such tool."""
    content = objects(dig(document, "result", "content"))
    said = str(content[0].get("text") if content else dig(document, "error", "message"))
    return bool(tool and tool in said and _UNKNOWN_TOOL.match(said))


def relayed_refusal(document: JsonObject, request: Request) -> re.Match[str] | None:
    """The 429 that a stdio server passes on from its backend. Its group is the seconds to wait."""
    said = str(dig(document, "error", "message"))
    return _RELAYED_REFUSAL.match(said) if request.method == STDIO else None


def is_stateless(request: Request) -> bool:
    return dig(request.json, "params", "_meta", VERSION_KEY) is not None


def may_be_resumed(request: Request) -> bool:
    """Whether a server may end the reply's stream early, for the client to go on from the last event's id."""
    has_an_id = request.method != STDIO and "id" in request.json
    return has_an_id and not is_stateless(request) and mcp_sse.endpoint_of(request) is None


def answers(document: JsonObject, request: Request) -> bool:
    """Whether a message is the response to this request, rather than one sent along the way."""
    return "method" not in document and "id" in document and document["id"] in (request.json.get("id"), None)


def error_message(request_id: object, code: int, message: str) -> JsonObject:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


def rpc_error(request: Request, code: int, message: str) -> Response:
    return json_response(200, error_message(request.json.get("id"), code, message))


def failed_result(request: Request, text: str) -> Response:
    if dig(request.json, "params", "task") is not None:  # such a client takes only a task, or an error
        return rpc_error(request, INTERNAL_ERROR, text)
    result: JsonObject = {"content": [{"type": "text", "text": text}], "isError": True}
    if is_stateless(request):
        result["resultType"] = "complete"
    return json_response(200, {"jsonrpc": "2.0", "id": request.json.get("id"), "result": result})


def session_not_found() -> Response:
    return json_response(404, error_message(None, INVALID_REQUEST, "Session not found"))


def listens_for_tool_changes(request: Request) -> bool:
    """Whether this request subscribes a stateless client to `tools_changed`."""
    wanted = dig(request.json, "params", "notifications", "toolsListChanged")
    return request.json.get("method") == "subscriptions/listen" and bool(wanted)


def tools_changed(subscription: object = None) -> JsonObject:
    message: JsonObject = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}
    if subscription is not None:
        message["params"] = {"_meta": {SUBSCRIPTION_ID: subscription}}
    return message


def without_tracing(message: JsonObject) -> JsonObject:
    """A request without its progress token and trace ids, which a client makes anew each time."""
    if not isinstance(meta := dig(message, "params", "_meta"), dict):
        return message
    kept = {key: value for key, value in meta.items() if key not in _TRACING}
    return message | {"params": message["params"] | {"_meta": kept}}


def names(notice: JsonObject, request: Request) -> bool:
    """Whether a server's message reports this request's progress, or acknowledges it as a subscription."""
    if notice.get("method") == "notifications/subscriptions/acknowledged":
        return bool(dig(notice, "params", "_meta", SUBSCRIPTION_ID) == request.json.get("id"))
    token = dig(notice, "params", "progressToken")
    return token is not None and token == dig(request.json, "params", "_meta", "progressToken")


def readdressed(notice: JsonObject, request: Request) -> JsonObject:
    """A recorded message of a server, with the progress token and subscription id of this request."""
    if not isinstance(params := notice.get("params"), dict):
        return notice
    if (
        "progressToken" in params
        and (token := dig(request.json, "params", "_meta", "progressToken")) is not None
    ):
        params = params | {"progressToken": token}
    if request.json.get("method") == "subscriptions/listen" and isinstance(params.get("_meta"), dict):
        params = params | {"_meta": params["_meta"] | {SUBSCRIPTION_ID: request.json.get("id")}}
    return notice | {"params": params}


def _is_standing_stream(request: Request) -> bool:
    """A GET that resumes the stream of a call has been given that call's id."""
    return request.method == "GET" and "id" not in request.json


class Mcp(Dialect):
    """The dialect of MCP, over HTTP or stdio."""

    name = "mcp"
    sort_order = 2
    marks_its_ending = True
    needs_handshake = True

    def recognises(self, request: Request) -> bool:
        if header(request.headers, VERSION_HEADER) or header(request.headers, SESSION_HEADER):
            return True
        method = str(request.json.get("method"))
        is_known = method in OPENINGS or method.startswith(_METHOD_FAMILIES)
        return (request.json.get("jsonrpc") == "2.0" and is_known) or mcp_sse.has_the_usual_path(request)

    def describe(self, request: Request) -> RequestInfo:
        method = text_or_none(request.json.get("method")) or request.method
        is_call = method == "tools/call"
        does_work = is_call or self.hides_a_tool_call(request)
        return RequestInfo(
            method,
            path=None if request.method == STDIO else mcp_sse.path_of(request),
            tool=text_or_none(dig(request.json, "params", "name")) if is_call else None,
            housekeeping=not does_work,
            harmless=not does_work,
        )

    def is_idempotent(self, request: Request, info: RequestInfo) -> bool:
        return is_reading_tool(info.tool or "")

    def _essence(self, request: Request) -> JsonObject:
        # The id and `_meta` (progress tokens, trace ids) are new on every attempt.
        essence = {key: value for key, value in request.json.items() if key != "id"}
        if isinstance(params := essence.get("params"), dict):
            essence["params"] = {key: value for key, value in params.items() if key != "_meta"}
            if "requestState" in params:  # the server makes it anew for each try at a call
                essence["params"]["requestState"] = True
        return essence

    def read(self, request: Request, document: JsonObject, info: ReplyInfo) -> None:
        if not answers(document, request):
            return
        info.finished = True
        if "error" in document:
            info.error = RPC_ERROR.format(dig(document, "error", "code"))
        elif dig(document, "result", "isError"):
            info.error = TOOL_ERROR
        elif (kind := dig(document, "result", "resultType")) == "input_required":
            info.interim, info.turned_away = "input_required", True
        elif request.json.get("method") in ("tools/call", "GET"):
            handle = dig(document, "result") if kind == "task" else dig(document, "result", "task")
            if task := text_or_none(dig(handle, "taskId")):
                info.interim, info.task = "task", task
        if info.error:
            is_unknown = says_unknown_tool(document, self.describe(request).tool)
            info.turned_away = is_unknown or relayed_refusal(document, request) is not None
        for tool in objects(dig(document, "result", "tools")):
            if dig(tool, "annotations", "readOnlyHint") or dig(tool, "annotations", "idempotentHint"):
                info.harmless_tools.append(str(tool.get("name")))

    def error(self, request: Request, spec: ErrorSpec) -> Response:
        if request.method != STDIO:
            return super().error(request, spec)
        # Stdio has no statuses: a server there passes on the refusal that it got from its own backend.
        text = spec.message or ("Quota exceeded" if spec.cause == "quota" else phrase(spec.status))
        text += f" ({spec.code})" if spec.code else ""
        hint = "" if spec.retry_after is None else f". Retry after {spec.retry_after:g} seconds"
        body = rpc_error(request, INTERNAL_ERROR, f"{spec.status} {text}{hint}").body
        return Response(spec.status, (("content-type", "application/json"),), body)

    def refusal(self, request: Request, text: str) -> Response:
        if self.describe(request).tool:
            return failed_result(request, text)
        if request.method == STDIO:
            return rpc_error(request, INVALID_REQUEST, text)
        return super().refusal(request, text)

    def diagnose(self, request: Request, document: JsonObject) -> ErrorDiagnosis:
        if says_unknown_tool(document, tool := self.describe(request).tool):
            return ErrorDiagnosis(missing_tool=tool)
        if refusal := relayed_refusal(document, request):
            wait = int(refusal[1]) * 1000 if refusal[1] else None
            return ErrorDiagnosis(relayed_status=429, retry_after_ms=wait)
        return ErrorDiagnosis(is_internal=dig(document, "error", "code") == INTERNAL_ERROR)

    def is_answer(self, request: Request, document: object) -> bool:
        return isinstance(document, dict) and answers(document, request)

    def always_ends(self, request: Request) -> bool:
        return not self.is_subscription(request)

    def is_subscription(self, request: Request) -> bool:
        return _is_standing_stream(request) or request.json.get("method") == "subscriptions/listen"

    def opens_notice_stream(self, request: Request) -> bool:
        return _is_standing_stream(request) or (
            request.method == "POST" and listens_for_tool_changes(request)
        )

    def hides_a_tool_call(self, request: Request) -> bool:
        """It may do so in a batch, as a notification, or in a form that is not read here."""
        if message := request.json:
            return message.get("method") == "tools/call" and "id" not in message
        if json_value(request.headers, request.body, b"[") is not None:
            return super().hides_a_tool_call(request)
        is_packed = header(request.headers, "content-encoding") is not None
        is_sealed = bool(request.body) and (is_packed or len(request.body) > MAX_DOCUMENT_BYTES)
        return is_sealed or b"tools/call" in request.body.replace(b"\0", b"")  # as in UTF-16

    def error_event(self, request: Request, nonce: int) -> bytes:
        return sse.frame(error_message(request.json.get("id"), INTERNAL_ERROR, "Internal error"), "message")
