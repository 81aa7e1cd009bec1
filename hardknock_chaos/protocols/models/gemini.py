"""Google's Gemini API."""

import re
from collections.abc import Callable, Iterator, Sequence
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
    names,
    remaining,
    split_version,
    words_of,
)
from hardknock_chaos.protocols.models.conversation import (
    Message,
    Result,
    Unpaired,
    role_of,
)
from hardknock_chaos.protocols.models.parts import Member, ReplyPart, StopReason, remove, slots
from hardknock_chaos.protocols.models.usage import read_usage

_TOO_LONG = "exceeds the maximum number of tokens allowed"
_FINISH_REASONS = {
    "length": "MAX_TOKENS",
    "refusal": "PROHIBITED_CONTENT",
    "content_filter": "SAFETY",
    "failed": "OTHER",
}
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
    has_json_arguments = True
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

    def conversation(self, request: Request) -> list[Message]:
        """A call need have no id, so the calls of a turn and their responses are paired by position."""
        found = [Message("system", request.json.get(_key(request.json, "systemInstruction")))]
        calls: list[str] = []
        answered = 0
        for place, content in enumerate(_entries(request.json, "contents")):
            parts, role = _entries(content, "parts"), role_of(content)
            if role == "model" and found[-1].role != "model":
                calls, answered = [], 0
            made = [each for part in parts for each in _entries(part, "functionCall")]
            own = [str(each.get("id") or position) for position, each in enumerate(made, len(calls))]
            calls += own
            results = []
            for each in (each for part in parts for each in _entries(part, "functionResponse")):
                call, said = calls[answered] if answered < len(calls) else "", each.get("response")
                values = list(said.values()) if isinstance(said, dict) else []
                results.append(Result(call, values, bool(dig(said, "error"))))
                answered += 1
            found.append(Message(role, parts, place, own, results))
        return found

    def unpaired_in_words(self, unpaired: Unpaired) -> str:
        if unpaired.is_result:
            return "Please ensure that function response turn comes immediately after a function call turn."
        return (
            "Please ensure that the number of function response parts is equal to the number of function "
            "call parts of the function call turn."
        )

    def parts(self, documents: list[JsonObject]) -> list[ReplyPart]:
        parts: list[ReplyPart] = []
        for _, candidate in _first_candidate_in(documents):
            for entry in objects(among := dig(candidate, "content", "parts")):
                if call := entry.get("functionCall"):
                    parts.append(
                        ReplyPart("call", copies=slots(call, "args", dict), names=slots(call, "name"))
                    )
                elif "text" not in entry or entry.get("thought"):
                    parts.append(ReplyPart())
                elif not entry["text"]:
                    continue
                else:
                    parts += [] if parts and parts[-1].kind == "text" else [ReplyPart("text")]
                    parts[-1].add_delta(entry, "text", Member(among, entry))
                parts[-1].members.append(Member(among, entry))
        return parts

    def repeat_call(self, documents: list[JsonObject], parts: Sequence[ReplyPart], call: ReplyPart) -> None:
        for name in call.names:  # with no id, no agent could tell the copy from a second call
            name.holder.setdefault("id", f"call_{documents[0].get('responseId', '')}_{len(parts)}")
        super().repeat_call(documents, parts, call)

    def stop_for(self, reason: StopReason, documents: list[JsonObject], *, was_calling: bool) -> None:
        if reason == "length" and was_calling:  # Gemini sends a call whole or not at all
            remove(
                [each for part in self.parts(documents) if part.kind == "call" for each in part.members][-1:]
            )
        is_malformed = reason == "failed" and was_calling
        spare = []
        for document, candidate in _first_candidate_in(documents):
            if candidate.get("finishReason"):
                candidate["finishReason"] = (
                    "MALFORMED_FUNCTION_CALL" if is_malformed else _FINISH_REASONS[reason]
                )
            if dig(candidate, "content", "parts") == []:
                del candidate["content"]["parts"]
                spare += [] if candidate.get("finishReason") else [Member(documents, document)]
        remove(spare)

    def token_count(self, tokens: int) -> JsonObject:
        return {"totalTokens": tokens}

    def model_entry(self, name: str) -> JsonObject:
        methods = ["generateContent", "countTokens"]
        return {"name": f"models/{name}", "displayName": name, "supportedGenerationMethods": methods}

    def model_list(self, name: str) -> JsonObject:
        return {"models": [self.model_entry(name)]}

    def whole_reply(self, request: Request, reply: ScriptedReply) -> object:
        if _endpoint(request)[1] == _STREAM:  # without `alt=sse`, a stream is one JSON array
            return _chunks(reply, words_of(reply.turn.say))
        return _chunks(reply, [reply.turn.say])[0]

    def streamed_reply(self, request: Request, reply: ScriptedReply) -> list[bytes]:
        return [sse.frame(chunk) for chunk in _chunks(reply, words_of(reply.turn.say))]


def _first_candidate_in(documents: list[JsonObject]) -> Iterator[tuple[JsonObject, JsonObject]]:
    for document in documents:
        yield from ((document, each) for each in objects(document.get("candidates")) if not each.get("index"))


def _chunks(reply: ScriptedReply, texts: list[str]) -> list[JsonObject]:
    calls = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in reply.turn.tool_calls]
    identity = {"modelVersion": reply.model, "responseId": f"scripted-{reply.number:08d}"}
    chunks: list[JsonObject] = [
        {"candidates": [{"content": {"role": "model", "parts": parts}, "index": 0}], **identity}
        for parts in ([calls] if calls else [[{"text": text}] for text in texts or [""]])
    ]
    chunks[-1]["candidates"][0]["finishReason"] = "STOP"
    chunks[-1]["usageMetadata"] = {
        "promptTokenCount": reply.input_tokens,
        "candidatesTokenCount": reply.output_tokens,
        "totalTokenCount": reply.input_tokens + reply.output_tokens,
    }
    return chunks
