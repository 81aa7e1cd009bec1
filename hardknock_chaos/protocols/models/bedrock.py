"""Amazon Bedrock's Converse API."""

import json
from collections.abc import Callable

from hardknock_chaos.protocols import aws_events
from hardknock_chaos.protocols.dialect import Dialect, ReplyInfo, RequestInfo
from hardknock_chaos.protocols.messages import JsonObject, Request, dig, header, objects, text_or_none
from hardknock_chaos.protocols.models.base import (
    ScriptedReply,
    count_runs,
    names,
)
from hardknock_chaos.protocols.models.bedrock_api import BedrockDialect, endpoint, read_exception
from hardknock_chaos.protocols.models.bedrock_invoke import BedrockClaude
from hardknock_chaos.protocols.models.usage import read_usage

# Bedrock refuses a conversation with tool calls in it that offers no tool.
_NO_TOOL = {
    "toolSpec": {
        "name": "no_tool",
        "description": "No tool is available. Do not call this.",
        "inputSchema": {"json": {"type": "object", "properties": {}}},
    }
}


def _tools(request: Request) -> list[JsonObject]:
    return objects(dig(request.json, "toolConfig", "tools"))


def _names_of(tool: JsonObject) -> list[str]:
    return names([tool.get("toolSpec"), tool.get("systemTool")])


def _blocks(request: Request) -> list[JsonObject]:
    return [block for each in objects(request.json.get("messages")) for block in objects(each.get("content"))]


class Bedrock(BedrockDialect):
    """The dialect of `/model/ID/converse` and `/model/ID/converse-stream`, and of any other path."""

    sort_order = 6

    def siblings(self) -> tuple[Dialect, ...]:
        return (BedrockClaude(),)

    def serves(self, request: Request) -> bool:
        return endpoint(request)[1] in ("converse", "converse-stream")

    def recognises(self, request: Request) -> bool:
        if self.serves(request):
            return "messages" in request.json or "promptVariables" in request.json
        is_signed_for_it = "/bedrock/aws4_request" in (header(request.headers, "authorization") or "")
        return is_signed_for_it and bool(self.model(request)) and not BedrockClaude().serves(request)

    def describe(self, request: Request) -> RequestInfo:
        info = super().describe(request)
        if info.generates:
            # Bedrock runs a system tool itself, and a stored prompt has tools that no request shows.
            hosted = names(tool.get("systemTool") for tool in _tools(request))
            info.harmless = ":prompt/" not in str(info.model) and all("grounding" in each for each in hosted)
        elif info.model:  # InvokeModel, in some other model's own format
            info.harmless = True
        return info

    def is_idempotent(self, request: Request, info: RequestInfo) -> bool:
        return not info.generates and super().is_idempotent(request, info)

    def tools_offered(self, request: Request) -> list[str]:
        return [name for tool in _tools(request) for name in _names_of(tool)]

    def without_tools(self, request: Request, is_dropped: Callable[[str], bool]) -> Request:
        body, kept = dict(request.json), list[JsonObject]()
        for tool in _tools(request):
            is_a_stray_cache_point = "cachePoint" in tool and (not kept or "cachePoint" in kept[-1])
            if not is_a_stray_cache_point and not any(map(is_dropped, _names_of(tool))):
                kept.append(tool)
        choice = dig(body.pop("toolConfig", None), "toolChoice")
        if kept:
            keeps_choice = choice and not any(map(is_dropped, names([dig(choice, "tool")])))
            body["toolConfig"] = {"tools": kept} | ({"toolChoice": choice} if keeps_choice else {})
        elif any("toolUse" in block or "toolResult" in block for block in _blocks(request)):
            body["toolConfig"] = {"tools": [_NO_TOOL]}
        return request.with_json(body)

    def read(self, request: Request, document: JsonObject, info: ReplyInfo) -> None:
        read_exception(document, info)
        blocks = objects(dig(document, "output", "message", "content"))
        calls = objects(
            [dig(block, "toolUse") for block in (*blocks, dig(document, "contentBlockStart", "start"))]
        )
        info.tool_calls += names(call for call in calls if call.get("type") != "server_tool_use")
        info.finished |= "stopReason" in document or "messageStop" in document
        totals = document.get("metadata", document)
        info.model = text_or_none(dig(totals, "trace", "promptRouter", "invokedModelId")) or info.model
        read_usage(dig(totals, "usage"), info)

    def assistant_turns(self, request: Request) -> int:
        return count_runs(each.get("role") == "assistant" for each in objects(request.json.get("messages")))

    def whole_reply(self, request: Request, reply: ScriptedReply) -> JsonObject:
        block: JsonObject = {"text": reply.turn.say}
        if reply.turn.call:
            call = {"toolUseId": f"tooluse_{reply.number:08d}", "name": reply.turn.call}
            block = {"toolUse": {**call, "input": reply.turn.arguments}}
        return {
            "output": {"message": {"role": "assistant", "content": [block]}},
            "stopReason": "tool_use" if reply.turn.call else "end_turn",
            "usage": {
                "inputTokens": reply.input_tokens,
                "outputTokens": reply.output_tokens,
                "totalTokens": reply.input_tokens + reply.output_tokens,
            },
            "metrics": {"latencyMs": 1},
        }

    def streamed_reply(self, request: Request, reply: ScriptedReply) -> list[bytes]:
        whole = self.whole_reply(request, reply)
        events: list[tuple[str, JsonObject]] = [("messageStart", {"role": "assistant"})]
        for index, block in enumerate(whole["output"]["message"]["content"]):
            place = {"contentBlockIndex": index}
            deltas: list[JsonObject] = [{"text": word} for word in reply.words or [""]]
            if call := block.get("toolUse"):
                start = {"toolUse": {"toolUseId": call["toolUseId"], "name": call["name"]}}
                events.append(("contentBlockStart", {**place, "start": start}))
                deltas = [{"toolUse": {"input": json.dumps(call["input"])}}]
            events += [("contentBlockDelta", {**place, "delta": delta}) for delta in deltas]
            events.append(("contentBlockStop", place))
        events.append(("messageStop", {"stopReason": whole["stopReason"]}))
        events.append(("metadata", {"usage": whole["usage"], "metrics": whole["metrics"]}))
        return [aws_events.frame(name, event) for name, event in events]
