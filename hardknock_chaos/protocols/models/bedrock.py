"""Amazon Bedrock's Converse API."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from hardknock_chaos.protocols import aws_events
from hardknock_chaos.protocols.dialect import Dialect, ReplyInfo, RequestInfo
from hardknock_chaos.protocols.messages import JsonObject, Request, dig, header, objects, text_or_none
from hardknock_chaos.protocols.models.base import (
    ScriptedReply,
    as_text,
    halves_of,
    names,
    words_of,
)
from hardknock_chaos.protocols.models.bedrock_api import BedrockDialect, endpoint, read_exception
from hardknock_chaos.protocols.models.bedrock_invoke import BedrockClaude
from hardknock_chaos.protocols.models.conversation import Message, Result, Unpaired, role_of
from hardknock_chaos.protocols.models.parts import REFUSAL, Member, ReplyPart, StopReason, slots
from hardknock_chaos.protocols.models.usage import read_usage

_STOP_REASONS = {
    "length": "max_tokens",
    "refusal": "guardrail_intervened",
    "content_filter": "content_filtered",
    "failed": "malformed_model_output",
}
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
    call_prefix = "tooluse"
    has_json_arguments = True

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

    def frame(self, document: JsonObject) -> bytes:
        if len(document) != 1:  # so it came in no message of AWS's
            return super().frame(document)
        [(name, event)] = document.items()
        return aws_events.frame(name, event)

    def conversation(self, request: Request) -> list[Message]:
        found = [Message("system", request.json.get("system"))]
        for place, message in enumerate(objects(request.json.get("messages"))):
            blocks = objects(message.get("content"))
            calls = [
                str(each.get("toolUseId")) for each in objects([block.get("toolUse") for block in blocks])
            ]
            results = [
                Result(str(each.get("toolUseId")), each.get("content"), each.get("status") == "error")
                for each in objects([block.get("toolResult") for block in blocks])
            ]
            # A tool that Bedrock runs itself has its result in the model's own message.
            if role_of(message) == "model":
                calls, results = [each for each in calls if all(each != own.call for own in results)], []
            found.append(Message(role_of(message), blocks, place, calls, results))
        return found

    def unpaired_in_words(self, unpaired: Unpaired) -> str:
        if unpaired.is_result:
            return (
                f"The number of toolResult blocks at messages.{unpaired.place}.content exceeds the number of "
                "toolUse blocks of previous turn."
            )
        ids = ", ".join(unpaired.calls)
        place = f"messages.{unpaired.place + 1}.content"
        return f"Expected toolResult blocks at {place} for the following Ids: {ids}"

    def parts(self, documents: list[JsonObject]) -> list[ReplyPart]:
        parts = defaultdict[int, ReplyPart](ReplyPart)
        for document in documents:
            for position, block in enumerate(objects(among := dig(document, "output", "message", "content"))):
                part = parts[position]
                _read_block(part, block)
                part.copies = slots(block, "text") + slots(block.get("toolUse"), "input", dict)
                part.members.append(Member(among, block))
            for index in (
                slot for each in document.values() for slot in slots(each, "contentBlockIndex", int)
            ):
                part, event, delta = (
                    parts[index.value],
                    Member(documents, document),
                    index.holder.get("delta"),
                )
                _read_block(part, index.holder.get("start") or delta)
                part.indexes.append(index)
                part.members.append(event)
                part.add_delta(delta, "text", event)
                part.add_delta(dig(delta, "toolUse"), "input", event)
        return list(parts.values())

    def stop_for(self, reason: StopReason, documents: list[JsonObject], *, was_calling: bool) -> None:
        for document in list(documents):
            for slot in slots(document.get("messageStop", document), "stopReason"):
                slot.put(_STOP_REASONS[reason])
                if reason != "refusal":
                    continue
                # A guardrail puts its own words in the reply's place.
                if "messageStop" in document:
                    position = Member(documents, document).position
                    documents[position:position] = _block_events(
                        len(self.parts(documents)), {"text": REFUSAL}
                    )
                for content in slots(dig(document, "output", "message"), "content", list):
                    content.value.append({"text": REFUSAL})

    def whole_reply(self, request: Request, reply: ScriptedReply) -> JsonObject:
        calls = [
            {"toolUse": {"toolUseId": self.call_id(reply.number, index), "name": name, "input": arguments}}
            for index, (name, arguments) in enumerate(reply.turn.tool_calls)
        ]
        return {
            "output": {"message": {"role": "assistant", "content": calls or [{"text": reply.turn.say}]}},
            "stopReason": "tool_use" if calls else "end_turn",
            "usage": {
                "inputTokens": reply.input_tokens,
                "outputTokens": reply.output_tokens,
                "totalTokens": reply.input_tokens + reply.output_tokens,
            },
            "metrics": {"latencyMs": 1},
        }

    def streamed_reply(self, request: Request, reply: ScriptedReply) -> list[bytes]:
        whole = self.whole_reply(request, reply)
        blocks = enumerate(whole["output"]["message"]["content"])
        events: list[JsonObject] = [
            {"messageStart": {"role": "assistant"}},
            *(event for index, block in blocks for event in _block_events(index, block)),
            {"messageStop": {"stopReason": whole["stopReason"]}},
            {"metadata": {"usage": whole["usage"], "metrics": whole["metrics"]}},
        ]
        return list(map(self.frame, events))


def _read_block(part: ReplyPart, block: object) -> None:
    """Take in a block, its start or a delta of it."""
    call = dig(block, "toolUse")
    if dig(call, "name") and call.get("type") != "server_tool_use":
        part.kind, part.names = "call", slots(call, "name")
    elif slots(block, "text"):
        part.kind = "text"


def _block_events(index: int, block: JsonObject) -> Iterator[JsonObject]:
    place = {"contentBlockIndex": index}
    deltas: list[JsonObject]
    if call := block.get("toolUse"):
        start = {"toolUse": {"toolUseId": call["toolUseId"], "name": call["name"]}}
        yield {"contentBlockStart": {**place, "start": start}}
        deltas = [{"toolUse": {"input": each}} for each in halves_of(as_text(call["input"]))]
    else:
        deltas = [{"text": word} for word in words_of(block["text"]) or [""]]
    yield from ({"contentBlockDelta": {**place, "delta": delta}} for delta in deltas)
    yield {"contentBlockStop": place}
