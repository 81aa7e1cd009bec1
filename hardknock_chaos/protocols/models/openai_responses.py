"""OpenAI's Responses."""

from collections.abc import Callable

from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.dialect import ErrorSpec, ReplyInfo
from hardknock_chaos.protocols.messages import JsonObject, Request, dig, header, objects, text_or_none
from hardknock_chaos.protocols.models import responses_script
from hardknock_chaos.protocols.models.base import ScriptedReply, count_or_none, count_runs, names
from hardknock_chaos.protocols.models.openai_api import OpenAIDialect
from hardknock_chaos.protocols.models.openai_errors import error_object, read_error

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_OWN_FIELDS = ("tools", "stream", "max_output_tokens", "previous_response_id", "reasoning")
_UNNAMED_CALLS = ("local_shell_call", "shell_call", "apply_patch_call", "computer_call")


class OpenAIResponses(OpenAIDialect):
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
        choice = body.get("tool_choice")
        if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
            body["tool_choice"] = {**choice, "tools": _kept(choice.get("tools"), is_dropped)}
        has_tools = body.get("tools") or any(map(_adds_tools, objects(body.get("input"))))
        if not has_tools or any(map(is_dropped, names([choice]))) or dig(body, "tool_choice", "tools") == []:
            body.pop("tool_choice", None)
        return request.with_json(body)

    def read(self, request: Request, document: JsonObject, reading: ReplyInfo) -> None:
        kind = document.get("type")
        response = document.get("response", document)
        if error := dig(response, "error") or (document if kind == "error" else None):
            read_error(error, reading)
        reading.model = text_or_none(dig(response, "model")) or reading.model
        reading.finished |= kind in _ENDINGS or document.get("object") == "response"
        if kind == "response.output_item.done":
            reading.tool_calls += _calls([document.get("item")])
        # A stream's last event repeats the items, though some servers leave them out of it.
        reading.tool_calls = _calls(dig(response, "output")) or reading.tool_calls
        if usage := dig(response, "usage"):
            reading.input_tokens = count_or_none(dig(usage, "input_tokens"))
            reading.cached_input_tokens = count_or_none(dig(usage, "input_tokens_details", "cached_tokens"))
            reading.output_tokens = count_or_none(dig(usage, "output_tokens"))

    def error_event(self, request: Request, nonce: int) -> bytes:
        # The API's reference has the fields at the top; the SDK and Codex look for them under `error`.
        error = error_object(ErrorSpec(503))
        return sse.frame({**error, "type": "error", "sequence_number": 0, "error": error}, "error")

    def assistant_turns(self, request: Request) -> int:
        earlier = responses_script.turns_before(request.json.get("previous_response_id"))
        return earlier + count_runs(map(_is_from_the_model, objects(request.json.get("input"))))

    def whole_reply(self, request: Request, reply: ScriptedReply) -> JsonObject:
        tool = next((each for each in _definitions(request) if names([each]) == [reply.turn.call]), None)
        return responses_script.response_object(request, reply, responses_script.output_item(reply, tool))

    def streamed_reply(self, request: Request, reply: ScriptedReply) -> list[bytes]:
        events = responses_script.stream_events(self.whole_reply(request, reply), reply.words)
        return [sse.frame(event, event["type"]) for event in events]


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
    def stays(tool: JsonObject) -> bool:
        return not any(map(is_dropped, names([tool])))

    kept = []
    for tool in objects(tools):
        if tool.get("type") != "namespace":
            kept += [tool] if stays(tool) else []
        elif members := list(filter(stays, objects(tool.get("tools")))):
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
