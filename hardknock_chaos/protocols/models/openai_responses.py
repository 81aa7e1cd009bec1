"""OpenAI's Responses API."""

import json
import re
from collections.abc import Callable

from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.dialect import ErrorSpec, ReplyInfo
from hardknock_chaos.protocols.messages import JsonObject, Request, dig, header, objects, text_or_none
from hardknock_chaos.protocols.models.base import ScriptedReply, count_runs, names, remaining
from hardknock_chaos.protocols.models.openai_api import CREATED, OpenAIDialect, error_object, read_error
from hardknock_chaos.protocols.models.usage import read_usage

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_OWN_FIELDS = ("tools", "stream", "max_output_tokens", "previous_response_id", "reasoning")
_UNNAMED_CALLS = ("local_shell_call", "shell_call", "apply_patch_call", "computer_call")
_CALL_EVENTS = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}


class OpenAIResponses(OpenAIDialect):
    """The dialect of `/responses`."""

    def serves(self, request: Request) -> bool:
        return request.method == "POST" and request.path.endswith("/responses")

    def recognises(self, request: Request) -> bool:
        # A survey's answer may have a `model` and an `input` too, so it takes a third sign.
        body = request.json
        if not self.serves(request):
            return False
        if "OpenAI/" in (header(request.headers, "user-agent") or ""):
            return True
        if not self.model(request) or not isinstance(body.get("input"), str | list):
            return False
        has_roles = any("role" in item for item in objects(body["input"]))
        is_bare_call = request.path == "/v1/responses" and body.keys() <= {"model", "input", "instructions"}
        return has_roles or is_bare_call or any(key in body for key in _OWN_FIELDS)

    def tools_offered(self, request: Request) -> list[str]:
        return names(_definitions(request))

    def without_tools(self, request: Request, is_dropped: Callable[[str], bool]) -> Request:
        body = dict(request.json)
        if "tools" in body:
            body["tools"] = _kept(body["tools"], is_dropped)
        if isinstance(body.get("input"), list):
            body["input"] = [each for item in body["input"] for each in _kept_item(item, is_dropped)]
        if _defers(request.json.get("tools")) and not _defers(body["tools"]):
            # The API refuses to search for tools when none is deferred.
            body["tools"] = [tool for tool in body["tools"] if not _is_hosted_search(tool)]
        choice = body.get("tool_choice")
        if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
            body["tool_choice"] = {**choice, "tools": _kept(choice.get("tools"), is_dropped)}
        has_tools = body.get("tools") or any(map(_adds_tools, objects(body.get("input"))))
        if not has_tools or any(map(is_dropped, names([choice]))) or dig(body, "tool_choice", "tools") == []:
            body.pop("tool_choice", None)
        return request.with_json(body)

    def read(self, request: Request, document: JsonObject, info: ReplyInfo) -> None:
        kind = document.get("type")
        response = document.get("response", document)
        if error := dig(response, "error") or (document if kind == "error" else None):
            read_error(error, info)
        info.model = text_or_none(dig(response, "model")) or info.model
        info.finished |= kind in _ENDINGS or document.get("object") == "response"
        if kind == "response.output_item.done":
            info.tool_calls += _calls([document.get("item")])
        # A stream's last event repeats the items, though some servers leave them out of it.
        info.tool_calls = _calls(dig(response, "output")) or info.tool_calls
        read_usage(dig(response, "usage"), info)

    def error_event(self, request: Request, nonce: int) -> bytes:
        # The API's reference has the fields at the top; the SDK and Codex look for them under `error`.
        error = error_object(ErrorSpec(503))
        return sse.frame({**error, "type": "error", "sequence_number": 0, "error": error}, "error")

    def assistant_turns(self, request: Request) -> int:
        # A reply's id holds its place in the script, so a chain needs no memory.
        previous = re.fullmatch(r"resp_([0-9]{8})", str(request.json.get("previous_response_id")))
        earlier = int(previous[1]) + 1 if previous else 0
        return earlier + count_runs(map(_is_from_the_model, objects(request.json.get("input"))))

    def whole_reply(self, request: Request, reply: ScriptedReply) -> JsonObject:
        tool = next((each for each in _definitions(request) if names([each]) == [reply.turn.call]), None)
        return _response_object(request, reply, _output_item(reply, tool))

    def streamed_reply(self, request: Request, reply: ScriptedReply) -> list[bytes]:
        events = _stream_events(self.whole_reply(request, reply), reply.words)
        return [sse.frame(event, event["type"]) for event in events]


def _defers(tools: object) -> bool:
    return any(tool.get("defer_loading") or _defers(tool.get("tools")) for tool in objects(tools))


def _is_hosted_search(tool: JsonObject) -> bool:
    return tool.get("type") == "tool_search" and tool.get("execution") != "client"


def _adds_tools(item: object) -> bool:
    return dig(item, "type") in ("additional_tools", "tool_search_output")


def _definitions(request: Request) -> list[JsonObject]:
    """Every tool on offer. One from a namespace has its own name, and a `namespace`."""
    holders = [request.json, *filter(_adds_tools, objects(request.json.get("input")))]
    found = []
    for tool in (tool for holder in holders for tool in objects(holder.get("tools"))):
        if tool.get("type") == "namespace":
            found += [{**member, "namespace": tool.get("name")} for member in objects(tool.get("tools"))]
        else:
            found.append(tool)
    return found


def _kept(tools: object, is_dropped: Callable[[str], bool]) -> list[JsonObject]:
    kept = []
    for tool in objects(tools):
        if tool.get("type") != "namespace":
            kept += remaining([tool], is_dropped)
        elif members := remaining(objects(tool.get("tools")), is_dropped):
            kept.append({**tool, "tools": members})
    return kept


def _kept_item(item: JsonObject, is_dropped: Callable[[str], bool]) -> list[JsonObject]:
    if not _adds_tools(item):
        return [item]
    tools = _kept(item.get("tools"), is_dropped)
    answers_a_call = item["type"] == "tool_search_output"
    return [{**item, "tools": tools}] if tools or answers_a_call else []


def _calls(items: object) -> list[str]:
    """The calls that the agent is to carry out, as against those that the provider made itself."""
    found = []
    for item in objects(items):
        if item.get("type") in ("function_call", "custom_tool_call"):
            found += names([item])
        elif item.get("type") in _UNNAMED_CALLS:
            found.append(item["type"].removesuffix("_call"))
    return found


def _is_from_the_model(item: JsonObject) -> bool:
    kind = str(item.get("type"))
    return (
        item.get("role") == "assistant" or kind in ("reasoning", "item_reference") or kind.endswith("_call")
    )


def _output_item(reply: ScriptedReply, tool: JsonObject | None) -> JsonObject:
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


def _response_object(request: Request, reply: ScriptedReply, item: JsonObject) -> JsonObject:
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


def _stream_events(response: JsonObject, words: list[str]) -> list[JsonObject]:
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
