"""The scripted model's replies in the shape of OpenAI's Responses."""

import json
import re

from hardknock_chaos.protocols.messages import JsonObject, Request, objects, text_or_none
from hardknock_chaos.protocols.models.base import ScriptedReply
from hardknock_chaos.protocols.models.openai_api import CREATED

_CALL_EVENTS = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}


def turns_before(previous_response_id: object) -> int:
    """A reply's id holds its place in the script, so a chain needs no memory."""
    found = re.fullmatch(r"resp_([0-9]{8})", str(previous_response_id))
    return int(found[1]) + 1 if found else 0


def output_item(reply: ScriptedReply, tool: JsonObject | None) -> JsonObject:
    """`tool` is the definition of the tool that is called, with its `namespace` if it has one."""
    number, arguments = f"{reply.number:08d}", reply.turn.arguments
    if tool is None:
        part = {"type": "output_text", "text": reply.turn.say, "annotations": [], "logprobs": []}
        item = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": [part]}
        return {**item, "status": "completed"}
    call = {"call_id": f"call_{number}", "name": reply.turn.call, "status": "completed"}
    if namespace := tool.get("namespace"):
        call["namespace"] = namespace
    if tool.get("type") == "custom":
        text = text_or_none(arguments.get("input"))
        text = json.dumps(arguments) if text is None else text
        return {"id": f"ctc_{number}", "type": "custom_tool_call", **call, "input": text}
    return {"id": f"fc_{number}", "type": "function_call", **call, "arguments": json.dumps(arguments)}


def response_object(request: Request, reply: ScriptedReply, item: JsonObject) -> JsonObject:
    return {
        "id": f"resp_{reply.number:08d}",
        "object": "response",
        "created_at": CREATED,
        "status": "completed",
        "error": None,
        "incomplete_details": None,
        "model": reply.model,
        "output": [item],
        "previous_response_id": request.json.get("previous_response_id"),
        "parallel_tool_calls": request.json.get("parallel_tool_calls") is not False,
        "tool_choice": request.json.get("tool_choice") or "auto",
        "tools": objects(request.json.get("tools")),
        "usage": {
            "input_tokens": reply.input_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": reply.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }


def stream_events(response: JsonObject, words: list[str]) -> list[JsonObject]:
    [item] = response["output"]
    opening: JsonObject = {**response, "status": "in_progress", "output": [], "usage": None}
    empty, filling = _text_events(item, words) if item["type"] == "message" else _call_events(item)
    events: list[JsonObject] = [
        {"type": "response.created", "response": opening},
        {"type": "response.in_progress", "response": opening},
        {"type": "response.output_item.added", "output_index": 0, "item": {**empty, "status": "in_progress"}},
        *({**event, "item_id": item["id"], "output_index": 0} for event in filling),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response},
    ]
    return [{**event, "sequence_number": number} for number, event in enumerate(events)]


def _text_events(item: JsonObject, words: list[str]) -> tuple[JsonObject, list[JsonObject]]:
    [part] = item["content"]
    events: list[JsonObject] = [
        {"type": "response.content_part.added", "part": {**part, "text": ""}},
        *({"type": "response.output_text.delta", "delta": word, "logprobs": []} for word in words),
        {"type": "response.output_text.done", "text": part["text"], "logprobs": []},
        {"type": "response.content_part.done", "part": part},
    ]
    return {**item, "content": []}, [{**event, "content_index": 0} for event in events]


def _call_events(item: JsonObject) -> tuple[JsonObject, list[JsonObject]]:
    key, prefix = _CALL_EVENTS[item["type"]]
    return {**item, key: ""}, [
        {"type": f"{prefix}.delta", "delta": item[key]},
        {"type": f"{prefix}.done", "name": item["name"], key: item[key]},
    ]
