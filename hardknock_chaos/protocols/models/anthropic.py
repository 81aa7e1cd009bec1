"""Anthropic's Messages API."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from urllib.parse import unquote

from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.dialect import ErrorSpec, ReplyInfo, phrase
from hardknock_chaos.protocols.messages import (
    JsonObject,
    Request,
    Response,
    dig,
    header,
    json_response,
    objects,
    text_or_none,
)
from hardknock_chaos.protocols.models import anthropic_tools
from hardknock_chaos.protocols.models.base import (
    ModelDialect,
    ScriptedReply,
    as_text,
    halves_of,
    names,
    split_version,
    words_of,
)
from hardknock_chaos.protocols.models.conversation import Message, Result, Unpaired, role_of
from hardknock_chaos.protocols.models.gemini import Gemini
from hardknock_chaos.protocols.models.parts import Kind, Member, ReplyPart, StopReason, slots
from hardknock_chaos.protocols.models.usage import read_usage

_ON_VERTEX = re.compile(r"/publishers/anthropic/models/(.+):(?:rawPredict|streamRawPredict)$")
_GOOGLES_OWN = (401, 403, 404, 429)  # Vertex gives these itself, in Google's shape
_KINDS: dict[str, Kind] = {"text": "text", "tool_use": "call"}
_SPEND_LIMIT = "enforced_spend_limit_reached"
_PERMANENT_WORDING = ("prompt is too long", "credit balance is too low", "specified API usage limits")
_OVER_A_LIMIT = {
    "tokens": "This request would exceed your organization's rate limit of input tokens per minute.",
    "concurrency": "Number of concurrent connections has exceeded your rate limit.",
}
_BY_STATUS = {
    401: ("authentication_error", "invalid x-api-key"),
    402: ("billing_error", "Your credit balance is too low to access the Anthropic API."),
    403: ("permission_error", "Your API key does not have permission to use the specified resource."),
    404: ("not_found_error", "Not found"),
    413: ("request_too_large", "Request exceeds the maximum size"),
    429: ("rate_limit_error", "This request would exceed the rate limit for your organization."),
    500: ("api_error", "Internal server error"),
    504: ("timeout_error", "Request timed out"),
    529: ("overloaded_error", "Overloaded"),
}


def _error_body(request: Request, spec: ErrorSpec) -> JsonObject:
    general = "api_error" if spec.status >= 500 else "invalid_request_error"
    kind, message = _BY_STATUS.get(spec.status, (general, phrase(spec.status)))
    error: JsonObject = {"type": spec.code or kind, "message": message}
    if spec.cause == "quota":
        error["message"] = "Your organization has reached its monthly spend limit."
        error["details"] = {"error_code": _SPEND_LIMIT}
    elif spec.cause == "context_length":
        error["message"] = "prompt is too long: 204800 tokens > 200000 maximum"
    elif spec.cause == "model_not_found":
        error["message"] = f"model: {request.json.get('model')}"
    elif spec.cause == "rate" and spec.limit != "requests":
        error["message"] = _OVER_A_LIMIT[spec.limit]
    elif spec.status == 401 and _uses_oauth(request):
        error["message"] = (
            "OAuth token has expired. Please obtain a new token or refresh your existing token."
        )
    error["message"] = spec.message or error["message"]
    return {"type": "error", "error": error, "request_id": f"req_{spec.nonce:024x}"}


def _is_permanent(error: object) -> bool:
    return (
        dig(error, "type") in ("billing_error", "request_too_large")
        or dig(error, "details", "error_code") == _SPEND_LIMIT
        or any(words in str(dig(error, "message")) for words in _PERMANENT_WORDING)
    )


def _uses_oauth(request: Request) -> bool:
    """Whether the credential is an OAuth token. The SDK sends an API key as a bearer token too."""
    is_oauth_token = "sk-ant-oat" in (header(request.headers, "authorization") or "")
    return is_oauth_token or "oauth" in (header(request.headers, "anthropic-beta") or "")


def _model_on_vertex(request: Request) -> str | None:
    found = _ON_VERTEX.search(unquote(request.path)) if request.method == "POST" else None
    return found[1] if found else None


class Anthropic(ModelDialect):
    """The dialect of `/v1/messages`, and of Claude's `:rawPredict` on Vertex."""

    name = "anthropic"
    sort_order = 4
    key_variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    heartbeat = sse.frame({"type": "ping"}, "ping")
    call_prefix = "toolu"
    has_json_arguments = True
    counting_endpoint = "/messages/count_tokens"

    def base_urls(self, url: str) -> dict[str, str]:
        return dict.fromkeys(("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"), split_version(url)[0])

    def serves(self, request: Request) -> bool:
        if request.method != "POST" or not request.path.endswith("/messages"):
            return _model_on_vertex(request) not in (None, "count-tokens")
        return request.path.endswith("/v1/messages") or "messages" in request.json

    def recognises(self, request: Request) -> bool:
        # A chat app may well keep `model` and `messages`, so it takes the whole shape and path.
        if header(request.headers, "anthropic-version") or _model_on_vertex(request):
            return True
        has_roles = any("role" in message for message in objects(request.json.get("messages")))
        is_shaped = has_roles and bool(self.model(request)) and "max_tokens" in request.json
        return is_shaped and self.serves(request) and request.path.endswith("/v1/messages")

    def counts_tokens(self, request: Request) -> bool:
        return super().counts_tokens(request) or _model_on_vertex(request) == "count-tokens"

    def model(self, request: Request) -> str | None:
        return super().model(request) or _model_on_vertex(request)

    def tools_offered(self, request: Request) -> list[str]:
        return anthropic_tools.offered(request.json)

    def without_tools(self, request: Request, is_dropped: Callable[[str], bool]) -> Request:
        return request.with_json(anthropic_tools.without(request.json, is_dropped))

    def read(self, request: Request, document: JsonObject, info: ReplyInfo) -> None:
        if dig(document, "error", "status"):
            Gemini().read(request, document, info)
        elif error := document.get("error"):
            info.error = str(dig(error, "type") or "error")
            info.permanent = _is_permanent(error)
        message = document.get("message") if document.get("type") == "message_start" else document
        info.model = text_or_none(dig(message, "model")) or info.model
        blocks = objects(dig(message, "content")) + objects([document.get("content_block")])
        info.tool_calls += names(block for block in blocks if block.get("type") == "tool_use")
        info.finished |= document.get("type") in ("message", "message_stop")
        read_usage(dig(message, "usage"), info)

    def is_mere_text(self, data: bytes) -> bool:
        return data.startswith(b'{"type":"content_block_delta",') and b'"error"' not in data

    def error(self, request: Request, spec: ErrorSpec) -> Response:
        if spec.status in _GOOGLES_OWN and _model_on_vertex(request):
            return Gemini().error(request, spec)
        body = _error_body(request, spec)
        headers = [("request-id", body["request_id"])]
        if spec.cause == "rate":
            counted = "tokens" if spec.limit == "tokens" else "requests"
            headers.append((f"anthropic-ratelimit-{counted}-remaining", "0"))
        return json_response(spec.status, body, tuple(headers))

    def error_event(self, request: Request, nonce: int) -> bytes:
        return sse.frame(_error_body(request, ErrorSpec(529, nonce=nonce)), "error")

    def extra_events(self, document: JsonObject) -> bytes:
        return self.heartbeat + sse.COMMENT

    def frame(self, document: JsonObject) -> bytes:
        return sse.named_by_type(document)

    def conversation(self, request: Request) -> list[Message]:
        found = [Message("system", request.json.get("system"))]
        for place, message in enumerate(objects(request.json.get("messages"))):
            blocks = objects(content := message.get("content"))
            calls = [str(each.get("id")) for each in blocks if each.get("type") == "tool_use"]
            results = [
                Result(str(each.get("tool_use_id")), each.get("content"), bool(each.get("is_error")))
                for each in blocks
                if each.get("type") == "tool_result"
            ]
            found.append(Message(role_of(message), content, place, calls, results))
        return found

    def unpaired_in_words(self, unpaired: Unpaired) -> str:
        place, ids = unpaired.place, ", ".join(unpaired.calls)
        if unpaired.is_result:
            return (
                f"messages.{place}.content.0: unexpected `tool_use_id` found in `tool_result` blocks: {ids}. "
                "Each `tool_result` block must have a corresponding `tool_use` block in the previous message."
            )
        return (
            f"messages.{place}: `tool_use` ids were found without `tool_result` blocks immediately after: "
            f"{ids}. Each `tool_use` block must have a corresponding `tool_result` block in the next message."
        )

    def parts(self, documents: list[JsonObject]) -> list[ReplyPart]:
        parts = defaultdict[object, ReplyPart](ReplyPart)
        for document in documents:
            for position, block in enumerate(objects(document.get("content"))):
                part = parts[position]
                part.kind, part.names = _KINDS.get(str(block.get("type")), "other"), slots(block, "name")
                part.copies = slots(block, "text") + slots(block, "input", dict)
                part.members.append(Member(document["content"], block))
            for index in slots(document, "index", int):
                part, event = parts[index.value], Member(documents, document)
                part.indexes.append(index)
                part.members.append(event)
                for block in objects([document.get("content_block")]):
                    part.kind, part.names = _KINDS.get(str(dig(block, "type")), "other"), slots(block, "name")
                for key in ("text", "partial_json"):
                    part.add_delta(document.get("delta"), key, event)
        return list(parts.values())

    def stop_for(self, reason: StopReason, documents: list[JsonObject], *, was_calling: bool) -> None:
        if reason == "failed":  # there is no such stop reason, so an error takes the ending's place
            endings = ("message", "content_block_stop", "message_delta", "message_stop")
            is_whole = any(each.get("type") == "message" for each in documents)
            while documents and documents[-1].get("type") in endings:
                documents.pop()
            documents.append(self.failure(is_whole=is_whole))
        for document in documents:
            for slot in slots(document, "stop_reason") + slots(document.get("delta"), "stop_reason"):
                slot.holder.update(
                    stop_reason="max_tokens" if reason == "length" else "refusal", stop_sequence=None
                )

    def failure(self, *, is_whole: bool) -> JsonObject:
        """The document with which a reply breaks off."""
        return _error_body(Request("POST", ""), ErrorSpec(500))

    def token_count(self, tokens: int) -> JsonObject:
        return {"input_tokens": tokens}

    def model_entry(self, name: str) -> JsonObject:
        life = {"created_at": "2025-01-01T00:00:00Z", "lifecycle": "active"}
        return {"type": "model", "id": name, "display_name": name, **life}

    def model_list(self, name: str) -> JsonObject:
        return {"data": [self.model_entry(name)], "has_more": False, "first_id": name, "last_id": name}

    def whole_reply(self, request: Request, reply: ScriptedReply) -> JsonObject:
        calls = [
            {"type": "tool_use", "id": self.call_id(reply.number, index), "name": name, "input": arguments}
            for index, (name, arguments) in enumerate(reply.turn.tool_calls)
        ]
        return {
            "id": f"msg_{reply.number:08d}",
            "type": "message",
            "role": "assistant",
            "model": reply.model,
            "content": calls or [{"type": "text", "text": reply.turn.say}],
            "stop_reason": "tool_use" if calls else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": reply.input_tokens,
                "cache_creation_input_tokens": 0,
                "cache_read_input_tokens": 0,
                "output_tokens": reply.output_tokens,
            },
        }

    def streamed_reply(self, request: Request, reply: ScriptedReply) -> list[bytes]:
        message = self.whole_reply(request, reply)
        usage = message["usage"]
        opening: JsonObject = {
            **message,
            "content": [],
            "stop_reason": None,
            "usage": {**usage, "output_tokens": 1},
        }
        ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        events: list[JsonObject] = [
            {"type": "message_start", "message": opening},
            *(
                event
                for index, block in enumerate(message["content"])
                for event in _block_events(index, block)
            ),
            {"type": "message_delta", "delta": ending, "usage": usage},
            {"type": "message_stop"},
        ]
        return list(map(self.frame, events))


def _block_events(index: int, block: JsonObject) -> Iterator[JsonObject]:
    empty: JsonObject
    if block["type"] == "text":
        empty, deltas = (
            {"text": ""},
            [{"type": "text_delta", "text": each} for each in words_of(block["text"])],
        )
    else:
        halves = halves_of(as_text(block["input"]))
        empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": each} for each in halves]
    yield {"type": "content_block_start", "index": index, "content_block": block | empty}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": index}
