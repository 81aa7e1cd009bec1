"""OpenAI's chat completions, which many other providers speak too."""

import json
import re
from collections.abc import Callable

from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.dialect import Dialect, ErrorSpec, ReplyInfo
from hardknock_chaos.protocols.messages import JsonObject, Request, dig, objects, text_or_none
from hardknock_chaos.protocols.models.base import ScriptedReply
from hardknock_chaos.protocols.models.openai_api import CREATED, OpenAIDialect, error_object, read_error
from hardknock_chaos.protocols.models.openai_responses import OpenAIResponses
from hardknock_chaos.protocols.models.usage import read_usage

_MORE_THAN_TEXT = re.compile(rb'"(?:error|tool_calls|usage|finish_reason)"(?!: ?null)')


def _tool_name(tool: object) -> str:
    return text_or_none(dig(tool, "function", "name") or dig(tool, "custom", "name")) or ""


class OpenAIChat(OpenAIDialect):
    """The dialect of `/chat/completions`, and of any other path of an `openai` service."""

    sort_order = 3

    def siblings(self) -> tuple[Dialect, ...]:
        return (OpenAIResponses(),)

    def serves(self, request: Request) -> bool:
        return request.method == "POST" and request.path.endswith("/chat/completions")

    def tools_offered(self, request: Request) -> list[str]:
        return [name for tool in objects(request.json.get("tools")) if (name := _tool_name(tool))]

    def without_tools(self, request: Request, is_dropped: Callable[[str], bool]) -> Request:
        body = dict(request.json)
        body["tools"] = [tool for tool in objects(body.get("tools")) if not is_dropped(_tool_name(tool))]
        choice = body.get("tool_choice")
        if isinstance(choice, dict) and (allowed := objects(dig(choice, "allowed_tools", "tools"))):
            kept = [tool for tool in allowed if not is_dropped(_tool_name(tool))]
            body["tool_choice"] = {**choice, "allowed_tools": {**choice["allowed_tools"], "tools": kept}}
            if not kept:
                del body["tool_choice"]
        elif is_dropped(_tool_name(choice)):
            body.pop("tool_choice", None)
        if not body["tools"]:  # the API refuses an empty list, and options about tools without one
            for key in ("tools", "tool_choice", "parallel_tool_calls"):
                body.pop(key, None)
        return request.with_json(body)

    def read(self, request: Request, document: JsonObject, info: ReplyInfo) -> None:
        if error := document.get("error"):
            read_error(error, info)
        info.model = text_or_none(document.get("model")) or info.model
        for choice in objects(document.get("choices")):
            calls = objects(dig(choice, "message", "tool_calls") or dig(choice, "delta", "tool_calls"))
            info.tool_calls += [name for call in calls if (name := _tool_name(call))]
            info.finished |= bool(choice.get("finish_reason"))
        read_usage(document.get("usage"), info)

    def asking_for_usage(self, request: Request) -> Request | None:
        options = request.json.get("stream_options") or {}
        is_silent = self.serves(request) and self.wants_stream(request) and not dig(options, "include_usage")
        if not is_silent or not isinstance(options, dict):
            return None
        return request.with_json({**request.json, "stream_options": {**options, "include_usage": True}})

    def is_mere_text(self, data: bytes) -> bool:
        return not _MORE_THAN_TEXT.search(data)

    def error_event(self, request: Request, nonce: int) -> bytes:
        return sse.frame({"error": error_object(ErrorSpec(503))})

    def assistant_turns(self, request: Request) -> int:
        return sum(message.get("role") == "assistant" for message in objects(request.json.get("messages")))

    def whole_reply(self, request: Request, reply: ScriptedReply) -> object:
        message: JsonObject = {"role": "assistant", "content": None if reply.turn.call else reply.turn.say}
        if reply.turn.call:
            message["tool_calls"] = [_tool_call(reply, json.dumps(reply.turn.arguments))]
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _finish_reason(reply)}
        return _envelope(reply, "chat.completion", choices=[choice], usage=_usage(reply))

    def streamed_reply(self, request: Request, reply: ScriptedReply) -> list[bytes]:
        deltas: list[JsonObject] = [{"content": word} for word in reply.words] or [{"content": ""}]
        if reply.turn.call:
            arguments = {"arguments": json.dumps(reply.turn.arguments)}
            deltas = [
                {"tool_calls": [{"index": 0, **_tool_call(reply, "")}]},
                {"tool_calls": [{"index": 0, "function": arguments}]},
            ]
        deltas[0]["role"] = "assistant"
        choices: list[JsonObject] = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
        choices.append({"index": 0, "delta": {}, "finish_reason": _finish_reason(reply)})
        chunks = [_envelope(reply, "chat.completion.chunk", choices=[choice]) for choice in choices]
        if dig(request.json, "stream_options", "include_usage"):
            chunks.append(_envelope(reply, "chat.completion.chunk", choices=[], usage=_usage(reply)))
        return [*map(sse.frame, chunks), b"data: [DONE]\n\n"]


def _envelope(reply: ScriptedReply, kind: str, **content: object) -> JsonObject:
    identity = {"id": f"chatcmpl-{reply.number:08d}", "object": kind, "created": CREATED}
    return {**identity, "model": reply.model, **content}


def _tool_call(reply: ScriptedReply, arguments: str) -> JsonObject:
    function = {"name": reply.turn.call, "arguments": arguments}
    return {"id": f"call_{reply.number:08d}", "type": "function", "function": function}


def _finish_reason(reply: ScriptedReply) -> str:
    return "tool_calls" if reply.turn.call else "stop"


def _usage(reply: ScriptedReply) -> JsonObject:
    return {
        "prompt_tokens": reply.input_tokens,
        "completion_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
    }
