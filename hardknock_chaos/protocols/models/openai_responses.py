"""OpenAI's Responses API."""

import re
from collections.abc import Callable, Sequence

from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.dialect import ErrorSpec, ReplyInfo
from hardknock_chaos.protocols.messages import JsonObject, Request, dig, header, objects, text_or_none
from hardknock_chaos.protocols.models import responses_items
from hardknock_chaos.protocols.models.base import (
    ScriptedReply,
    ToolCall,
    as_text,
    names,
    remaining,
)
from hardknock_chaos.protocols.models.conversation import (
    Message,
    Result,
    Unpaired,
    role_of,
    unpaired_anywhere,
)
from hardknock_chaos.protocols.models.openai_api import CREATED, OpenAIDialect, error_object, read_error
from hardknock_chaos.protocols.models.parts import ReplyPart, StopReason
from hardknock_chaos.protocols.models.responses_items import CALL_EVENTS
from hardknock_chaos.protocols.models.usage import read_usage

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_OWN_FIELDS = ("tools", "stream", "max_output_tokens", "previous_response_id", "reasoning")
_UNNAMED_CALLS = ("local_shell_call", "shell_call", "apply_patch_call", "computer_call")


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

    def frame(self, document: JsonObject) -> bytes:
        return sse.named_by_type(document)

    def previous_reply(self, request: Request) -> int | None:
        previous = re.fullmatch(r"resp_([0-9]{8,12})", str(request.json.get("previous_response_id")))
        return int(previous[1]) if previous else None

    def assistant_turns(self, request: Request) -> int:
        previous = self.previous_reply(request)
        return super().assistant_turns(request) + (0 if previous is None else previous + 1)

    def conversation(self, request: Request) -> list[Message]:
        given = request.json.get("input")
        found = [Message("system", request.json.get("instructions"))]
        for place, item in enumerate(objects([{"content": given}] if isinstance(given, str) else given)):
            kind, call = str(item.get("type")), str(item.get("call_id"))
            if _is_from_the_model(item):
                found.append(Message("model", item.get("content"), place, [call] * (kind in CALL_EVENTS)))
            elif kind.removesuffix("_output") in CALL_EVENTS:
                found.append(Message("user", None, place, results=[Result(call, item.get("output"))]))
            else:
                found.append(
                    Message(role_of(item) if "content" in item else "system", item.get("content"), place)
                )
        return found

    def unpaired(self, request: Request, messages: Sequence[Message]) -> Unpaired | None:
        body = request.json
        has_references = any(item.get("type") == "item_reference" for item in objects(body.get("input")))
        has_foreign_chain = body.get("previous_response_id") and self.previous_reply(request) is None
        if has_references or has_foreign_chain or body.get("conversation"):  # the calls may be stored
            return None
        return unpaired_anywhere(messages)

    def unpaired_in_words(self, unpaired: Unpaired) -> str:
        if unpaired.is_result:
            return f"No tool call found for function call output with call_id {unpaired.calls[0]}."
        return f"No tool output found for function call {unpaired.calls[0]}."

    def parts(self, documents: list[JsonObject]) -> list[ReplyPart]:
        return responses_items.parts_in(documents)

    def repeat_call(self, documents: list[JsonObject], parts: Sequence[ReplyPart], call: ReplyPart) -> None:
        super().repeat_call(documents, parts, call)
        responses_items.rename(self.parts(documents)[-1])

    def renumber(self, events: list[JsonObject]) -> None:
        responses_items.renumber(events)

    def stop_for(self, reason: StopReason, documents: list[JsonObject], *, was_calling: bool) -> None:
        responses_items.stop_for(reason, documents)

    def whole_reply(self, request: Request, reply: ScriptedReply) -> JsonObject:
        tools = {str(each.get("name")): each for each in reversed(_definitions(request))}
        calls = [
            _call_item(self.call_id(reply.number, index), call, tools[call.name])
            for index, call in enumerate(reply.turn.tool_calls)
        ]
        text = {"type": "output_text", "text": reply.turn.say, "annotations": [], "logprobs": []}
        return _response_object(
            request, reply, calls or [responses_items.message(f"{reply.number:08d}", text)]
        )

    def streamed_reply(self, request: Request, reply: ScriptedReply) -> list[bytes]:
        return list(map(self.frame, responses_items.stream_of(self.whole_reply(request, reply))))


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


def _call_item(call_id: str, call: ToolCall, tool: JsonObject) -> JsonObject:
    """`tool` is the definition of the tool that is called, with its `namespace` if it has one."""
    number, item = (
        call_id.removeprefix("call_"),
        {"call_id": call_id, "name": call.name, "status": "completed"},
    )
    if namespace := tool.get("namespace"):
        item["namespace"] = namespace
    if tool.get("type") == "custom":
        text = text_or_none(call.arguments.get("input"))
        text = as_text(call.arguments) if text is None else text
        return {"id": f"ctc_{number}", "type": "custom_tool_call", **item, "input": text}
    return {"id": f"fc_{number}", "type": "function_call", **item, "arguments": as_text(call.arguments)}


def _response_object(request: Request, reply: ScriptedReply, items: list[JsonObject]) -> JsonObject:
    return {
        "id": f"resp_{reply.number:08d}",
        "object": "response",
        "created_at": CREATED,
        "status": "completed",
        "error": None,
        "incomplete_details": None,
        "model": reply.model,
        "output": items,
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
