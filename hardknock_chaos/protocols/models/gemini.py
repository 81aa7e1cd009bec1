"""Google's Gemini API."""

import re
from collections.abc import Callable
from urllib.parse import unquote

from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.dialect import ErrorSpec, ReplyInfo, phrase
from hardknock_chaos.protocols.messages import (
    JsonObject,
    Request,
    Response,
    dig,
    header,
    json_object,
    json_response,
    objects,
    text_or_none,
)
from hardknock_chaos.protocols.models.base import (
    ModelDialect,
    ScriptedReply,
    count_runs,
    names,
    remaining,
    split_version,
)
from hardknock_chaos.protocols.models.usage import read_usage

_TOO_LONG = "exceeds the maximum number of tokens allowed"
_BY_STATUS = {
    400: ("INVALID_ARGUMENT", "Request contains an invalid argument."),
    401: ("UNAUTHENTICATED", "Request had invalid authentication credentials."),
    403: ("PERMISSION_DENIED", "The caller does not have permission"),
    404: ("NOT_FOUND", "Requested entity was not found."),
    409: ("ABORTED", "The operation was aborted."),
    429: (
        "RESOURCE_EXHAUSTED",
        "You exceeded your current quota, please check your plan and billing details.",
    ),
    499: ("CANCELLED", "The operation was cancelled."),
    500: ("INTERNAL", "An internal error has occurred."),
    501: ("UNIMPLEMENTED", "Operation is not implemented, or supported, or enabled."),
    503: ("UNAVAILABLE", "The model is overloaded. Please try again later."),
    504: ("DEADLINE_EXCEEDED", "Deadline expired before operation could complete."),
}


def _error_object(request: Request, spec: ErrorSpec) -> JsonObject:
    """An error's JSON. Its `code` is the HTTP status, which for a bad API key is 400."""
    is_bad_key = spec.cause == "credential" and not header(request.headers, "authorization")
    code = 400 if is_bad_key else spec.status
    status, message = _BY_STATUS.get(code, ("UNKNOWN", phrase(code)))
    details = []
    if is_bad_key:
        message = "API key not valid. Please pass a valid API key."
        details.append(_detail("ErrorInfo", reason="API_KEY_INVALID", domain="googleapis.com"))
    elif spec.cause == "credential":
        details.append(_detail("ErrorInfo", reason="ACCESS_TOKEN_EXPIRED", domain="googleapis.com"))
    elif spec.cause == "context_length":
        message = f"The input token count (1100000) {_TOO_LONG} (1048576)."
    elif spec.cause == "model_not_found":
        model, action = _endpoint(request)
        message = f"models/{model} is not found for API version v1beta, or is not supported for {action}."
    elif code == 429:
        period = "Day" if spec.cause == "quota" else "Minute"
        violation = {
            "quotaMetric": "generativelanguage.googleapis.com/generate_requests_per_model",
            "quotaId": f"GenerateRequestsPer{period}PerProjectPerModel",
        }
        if spec.limit == "tokens":
            violation = {
                "quotaMetric": "generativelanguage.googleapis.com/generate_content_input_token_count",
                "quotaId": "GenerateContentInputTokensPerModelPerMinute",
            }
        details.append(_detail("QuotaFailure", violations=[violation]))
        if spec.retry_after is not None:
            message += f" Please retry in {spec.retry_after:.10g}s."
            details.append(_detail("RetryInfo", retryDelay=f"{spec.retry_after:.10g}s"))
    error = {"code": code, "message": spec.message or message, "status": spec.code or status}
    return {**error, "details": details} if details else error


def _error_name(error: object) -> str:
    reasons = (detail.get("reason") for detail in objects(dig(error, "details")))
    return str(next(filter(None, reasons), None) or dig(error, "status") or "error")


def _is_permanent(error: object) -> bool:
    # A limit per minute speaks of quota and billing too, so only the details tell.
    details = objects(dig(error, "details"))
    quotas = [str(each.get("quotaId")) for detail in details for each in objects(detail.get("violations"))]
    return (
        any("PerDay" in quota or "Daily" in quota for quota in quotas)
        or _error_name(error) == "QUOTA_EXHAUSTED"
        or re.search(rf"{_TOO_LONG}|\blimit: 0\b", str(dig(error, "message"))) is not None
    )


def _retry_delay_ms(error: object) -> float | None:
    for detail in objects(dig(error, "details")):
        if found := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)s", str(detail.get("retryDelay"))):
            return round(float(found[1]) * 1000, 1)
    return None


def _detail(kind: str, **content: object) -> JsonObject:
    return {"@type": f"type.googleapis.com/google.rpc.{kind}", **content}


_ENDPOINT = re.compile(r"/(?:models|tunedModels|endpoints)/(.+):(\w+)$")
_STREAM = "streamGenerateContent"


def _endpoint(request: Request) -> tuple[str | None, str | None]:
    """The model and the action in the path."""
    found = _ENDPOINT.search(unquote(request.path))
    return (found[1], found[2]) if found else (None, None)


def _key(value: object, name: str) -> str:
    """A field's name as this object spells it: the API takes snake case as well."""
    snake = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)
    return snake if dig(value, snake) is not None else name


def _entries(value: object, name: str) -> list[JsonObject]:
    """A repeated field, for which the API takes a lone object as well."""
    found = dig(value, _key(value, name))
    return [found] if isinstance(found, dict) else objects(found)


class Gemini(ModelDialect):
    """The dialect of `:generateContent` and `:streamGenerateContent`."""

    name = "gemini"
    sort_order = 5
    key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    heartbeat = b"\n\n"  # Google's SDK hands a comment line to its JSON parser
    counting_endpoint = ":countTokens"

    def base_urls(self, url: str) -> dict[str, str]:
        root, version = split_version(url)  # Google's SDK adds the version itself, and litellm does not.
        return {"GOOGLE_GEMINI_BASE_URL": root, "GEMINI_API_BASE": root + (version or "/v1beta")}

    def serves(self, request: Request) -> bool:
        return request.method == "POST" and _endpoint(request)[1] in ("generateContent", _STREAM)

    def model(self, request: Request) -> str | None:
        return _endpoint(request)[0]

    def wants_stream(self, request: Request) -> bool:
        return _endpoint(request)[1] == _STREAM and ("alt", "sse") in request.query

    def tools_offered(self, request: Request) -> list[str]:
        tools = _entries(request.json, "tools")
        return names(function for tool in tools for function in _entries(tool, "functionDeclarations"))

    def without_tools(self, request: Request, is_dropped: Callable[[str], bool]) -> Request:
        body = json_object(request.headers, request.body)  # a copy of its own
        tools = _entries(body, "tools")
        for tool in tools:
            key = _key(tool, "functionDeclarations")
            tool[key] = remaining(_entries(tool, key), is_dropped)
            if not tool[key]:
                del tool[key]
        body["tools"] = [tool for tool in tools if tool]
        if not body["tools"]:
            del body["tools"]
        config = body.get(_key(body, "toolConfig"))
        calling_key = _key(config, "functionCallingConfig")
        if isinstance(config, dict) and isinstance(calling := config.get(calling_key), dict):
            key = _key(calling, "allowedFunctionNames")
            if was_limited := isinstance(calling.get(key), list) and calling[key]:
                calling[key] = [name for name in calling[key] if not is_dropped(str(name))]
            has_functions = any(_entries(tool, "functionDeclarations") for tool in tools)
            if (was_limited and not calling[key]) or not has_functions:
                del config[calling_key]
        return request.with_json(body)

    def read(self, request: Request, document: JsonObject, info: ReplyInfo) -> None:
        if error := document.get("error"):
            info.error = _error_name(error)
            info.permanent = _is_permanent(error)
            info.retry_after_ms = _retry_delay_ms(error)
        info.model = text_or_none(document.get("modelVersion")) or info.model
        info.finished |= bool(dig(document, "promptFeedback", "blockReason"))
        for candidate in objects(document.get("candidates")):
            parts = objects(dig(candidate, "content", "parts"))
            info.tool_calls += names(part.get("functionCall") for part in parts)
            info.finished |= bool(candidate.get("finishReason"))
        read_usage(document.get("usageMetadata"), info)

    def error(self, request: Request, spec: ErrorSpec) -> Response:
        error = _error_object(request, spec)
        return json_response(error["code"], {"error": error})

    def sends_retry_after(self, request: Request) -> bool:
        return False

    def error_event(self, request: Request, nonce: int) -> bytes:
        return sse.frame({"error": _error_object(request, ErrorSpec(503))})

    def assistant_turns(self, request: Request) -> int:
        # The SDK's chat keeps each chunk of a streamed reply as a content of its own.
        return count_runs(content.get("role") == "model" for content in _entries(request.json, "contents"))

    def token_count(self, tokens: int) -> JsonObject:
        return {"totalTokens": tokens}

    def model_entry(self, name: str) -> JsonObject:
        methods = ["generateContent", "countTokens"]
        return {"name": f"models/{name}", "displayName": name, "supportedGenerationMethods": methods}

    def model_list(self, name: str) -> JsonObject:
        return {"models": [self.model_entry(name)]}

    def whole_reply(self, request: Request, reply: ScriptedReply) -> object:
        if _endpoint(request)[1] == _STREAM:  # without `alt=sse`, a stream is one JSON array
            return _chunks(reply, reply.words)
        return _chunks(reply, [reply.turn.say])[0]

    def streamed_reply(self, request: Request, reply: ScriptedReply) -> list[bytes]:
        return [sse.frame(chunk) for chunk in _chunks(reply, reply.words)]


def _chunks(reply: ScriptedReply, texts: list[str]) -> list[JsonObject]:
    parts: list[JsonObject] = [{"text": text} for text in texts or [""]]
    if reply.turn.call:
        parts = [{"functionCall": {"name": reply.turn.call, "args": reply.turn.arguments}}]
    identity = {"modelVersion": reply.model, "responseId": f"scripted-{reply.number:08d}"}
    chunks: list[JsonObject] = [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "index": 0}], **identity}
        for part in parts
    ]
    chunks[-1]["candidates"][0]["finishReason"] = "STOP"
    chunks[-1]["usageMetadata"] = {
        "promptTokenCount": reply.input_tokens,
        "candidatesTokenCount": reply.output_tokens,
        "totalTokenCount": reply.input_tokens + reply.output_tokens,
    }
    return chunks
