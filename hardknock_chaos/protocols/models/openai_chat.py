"""OpenAI's chat completions, which many other providers speak too."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy

from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.dialect import Dialect, ErrorSpec, ReplyInfo
from hardknock_chaos.protocols.messages import JsonObject, Request, dig, objects, text_or_none
from hardknock_chaos.protocols.models.base import ScriptedReply, as_text, halves_of, words_of
from hardknock_chaos.protocols.models.conversation import (
    Message,
    Result,
    Unpaired,
    role_of,
    unpaired_in_turns,
)
from hardknock_chaos.protocols.models.openai_api import CREATED, OpenAIDialect, error_object, read_error
from hardknock_chaos.protocols.models.openai_responses import OpenAIResponses
from hardknock_chaos.protocols.models.parts import REFUSAL, Member, ReplyPart, StopReason, slots
from hardknock_chaos.protocols.models.usage import read_usage

_ENVELOPE = ("id", "object", "created", "model")
_FINISH_REASONS = {
    "length": "length",
    "refusal": "stop",
    "content_filter": "content_filter",
    "failed": "error",
}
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

    def extra_events(self, document: JsonObject) -> bytes:
        return self.heartbeat + sse.frame(_chunk_like(document) | {"choices": []})  # as Azure's filter sends

    def conversation(self, request: Request) -> list[Message]:
        found = []
        for place, message in enumerate(objects(request.json.get("messages"))):
            calls = [str(each.get("id")) for each in objects(message.get("tool_calls"))]
            content, is_result = message.get("content"), message.get("role") == "tool"
            results = [Result(str(message.get("tool_call_id")), content)] if is_result else []
            found.append(Message(role_of(message), content, place, calls, results))
        return found

    def assistant_turns(self, request: Request) -> int:
        return sum(message.get("role") == "assistant" for message in objects(request.json.get("messages")))

    def unpaired(self, request: Request, messages: Sequence[Message]) -> Unpaired | None:
        return unpaired_in_turns(messages, merges_turns=False)

    def unpaired_in_words(self, unpaired: Unpaired) -> str:
        if unpaired.is_result:
            return (
                "Invalid parameter: messages with role 'tool' must be a response to a preceeding message "
                "with 'tool_calls'."
            )
        return (
            "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
            "'tool_call_id'. The following tool_call_ids did not have response messages: "
            + ", ".join(unpaired.calls)
        )

    def parts(self, documents: list[JsonObject]) -> list[ReplyPart]:
        text, calls = ReplyPart("text"), defaultdict[str, ReplyPart](lambda: ReplyPart("call"))
        for document, choice, said in _first_choice_in(documents):
            is_spare = len(document["choices"]) == 1 and not (
                choice.get("finish_reason") or document.get("usage")
            )
            has_one_thing = len([each for each in said.values() if each]) == 1
            event = Member(documents, document) if is_spare and has_one_thing and "delta" in choice else None
            if said.get("content"):
                text.add_delta(said, "content", event)
            for position, call in enumerate(entries := objects(said.get("tool_calls"))):
                part = calls[str(call.get("index", (call.get("id"), position)))]
                part.is_free_text |= "custom" in call
                tool = call.get("custom") or call.get("function")
                part.names += slots(tool, "name") if dig(tool, "name") else []
                part.indexes += slots(call, "index", int)
                part.members.append(Member(said["tool_calls"], call))
                is_alone = len(entries) == 1 and not call.get("id")
                part.add_delta(
                    tool, "input" if part.is_free_text else "arguments", event if is_alone else None
                )
        return [*([text] if text.deltas else []), *calls.values()]

    def repeat_call(self, documents: list[JsonObject], parts: Sequence[ReplyPart], call: ReplyPart) -> None:
        """In a stream the copy comes whole, since a chunk may have more in it than a piece of the call."""
        (_, first), twin = call.members[0], deepcopy(call.members[0].item)
        for slot in slots(twin.get("function"), "arguments") + slots(twin.get("custom"), "input"):
            slot.put(call.text)
        if "index" in first:
            twin["index"] = 1 + max((slot.value for each in parts for slot in each.indexes), default=0)
        document, choice, said = [each for each in _first_choice_in(documents) if each[2].get("tool_calls")][
            -1
        ]
        if choice.get("finish_reason") or "delta" not in choice:
            said["tool_calls"].append(twin)
        else:
            documents.insert(
                Member(documents, document).position + 1, _chunk_like(document, tool_calls=[twin])
            )

    def stop_for(self, reason: StopReason, documents: list[JsonObject], *, was_calling: bool) -> None:
        for document, choice, said in list(_first_choice_in(documents)):
            if said.get("tool_calls") == []:
                del said["tool_calls"]
            if not choice.get("finish_reason"):
                continue
            choice["finish_reason"] = _FINISH_REASONS[reason]
            if reason == "refusal" and "delta" in choice:
                documents.insert(Member(documents, document).position, _chunk_like(document, refusal=REFUSAL))
            elif reason == "refusal":
                said.update(content=None, refusal=REFUSAL)
            elif reason == "failed":  # OpenAI has no such ending, so it is that of compatible servers
                (document if "delta" in choice else choice)["error"] = error_object(ErrorSpec(500))

    def whole_reply(self, request: Request, reply: ScriptedReply) -> object:
        calls = self._calls(reply)
        message: JsonObject = {"role": "assistant", "content": None if calls else reply.turn.say}
        if calls:
            message["tool_calls"] = calls
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _finish_reason(reply)}
        return _envelope(reply, "chat.completion", choices=[choice], usage=_usage(reply))

    def _calls(self, reply: ScriptedReply) -> list[JsonObject]:
        functions = (
            {"name": name, "arguments": as_text(arguments)} for name, arguments in reply.turn.tool_calls
        )
        return [
            {"id": self.call_id(reply.number, index), "type": "function", "function": function}
            for index, function in enumerate(functions)
        ]

    def streamed_reply(self, request: Request, reply: ScriptedReply) -> list[bytes]:
        deltas: list[JsonObject] = [{"content": word} for word in words_of(reply.turn.say)]
        for index, call in enumerate(self._calls(reply)):
            opening = {**call, "function": {**call["function"], "arguments": ""}}
            rest = ({"function": {"arguments": each}} for each in halves_of(call["function"]["arguments"]))
            deltas += [{"tool_calls": [{"index": index, **each}]} for each in (opening, *rest)]
        deltas = deltas or [{"content": ""}]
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


def _first_choice_in(documents: list[JsonObject]) -> Iterator[tuple[JsonObject, JsonObject, JsonObject]]:
    """Each document that has the first choice, that choice, and its message or delta."""
    for document in documents:
        for choice in objects(document.get("choices")):
            if not choice.get("index"):
                yield document, choice, next(iter(objects([choice.get("delta"), choice.get("message")])), {})


def _chunk_like(other: JsonObject, **delta: object) -> JsonObject:
    envelope = {key: other[key] for key in _ENVELOPE if key in other}
    return {**envelope, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}


def _finish_reason(reply: ScriptedReply) -> str:
    return "tool_calls" if reply.turn.tool_calls else "stop"


def _usage(reply: ScriptedReply) -> JsonObject:
    return {
        "prompt_tokens": reply.input_tokens,
        "completion_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
    }
