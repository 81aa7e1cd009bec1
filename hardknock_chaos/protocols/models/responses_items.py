"""The output items of a reply of OpenAI's Responses API, and the events in which they stream."""

from collections import defaultdict
from collections.abc import Iterator

from hardknock_chaos.protocols.dialect import ErrorSpec
from hardknock_chaos.protocols.messages import JsonObject, dig, objects
from hardknock_chaos.protocols.models.base import halves_of, words_of
from hardknock_chaos.protocols.models.openai_api import error_object
from hardknock_chaos.protocols.models.parts import REFUSAL, Member, ReplyPart, StopReason, last_of, slots

CALL_EVENTS = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}
"""By the type of a call, the key of what it passes, and how the types of its events begin."""
_DELTAS = {"response.output_text": "text", **{prefix: key for key, prefix in CALL_EVENTS.values()}}
_ENDINGS = ("response.completed", "response.incomplete")


def message(number: str, content: JsonObject) -> JsonObject:
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "content": [content],
        "status": "completed",
    }


def stream_of(response: JsonObject) -> list[JsonObject]:
    opening: JsonObject = {**response, "status": "in_progress", "output": [], "usage": None}
    events: list[JsonObject] = [
        {"type": "response.created", "response": opening, "sequence_number": 0},
        {"type": "response.in_progress", "response": opening},
        *(event for index, item in enumerate(response["output"]) for event in _item_events(index, item)),
        {"type": "response.completed", "response": response},
    ]
    renumber(events)
    return events


def renumber(events: list[JsonObject]) -> None:
    for first in (slot for event in events[:1] for slot in slots(event, "sequence_number", int)):
        for number, event in enumerate(filter(None, events), first.value):
            event["sequence_number"] = number


def rename(copy: ReplyPart) -> None:
    """Give the copy of an item an id of its own. Its `call_id` stays."""
    holders = {id(each): each for _, member in copy.members for each in objects([member, member.get("item")])}
    for slot in (slot for each in holders.values() for key in ("id", "item_id") for slot in slots(each, key)):
        slot.put(f"{slot.value}b")


def _item_events(index: int, item: JsonObject) -> Iterator[JsonObject]:
    empty, filling = _text_events(item) if item["type"] == "message" else _call_events(item)
    yield {
        "type": "response.output_item.added",
        "output_index": index,
        "item": {**empty, "status": "in_progress"},
    }
    yield from ({**event, "item_id": item["id"], "output_index": index} for event in filling)
    yield {"type": "response.output_item.done", "output_index": index, "item": item}


def _text_events(item: JsonObject) -> tuple[JsonObject, list[JsonObject]]:
    [part] = item["content"]
    key, prefix = "refusal" if "refusal" in part else "text", f"response.{part['type']}"
    more: JsonObject = {"logprobs": []} if key == "text" else {}
    events: list[JsonObject] = [
        {"type": "response.content_part.added", "part": {**part, key: ""}},
        *({"type": f"{prefix}.delta", "delta": word, **more} for word in words_of(part[key])),
        {"type": f"{prefix}.done", key: part[key], **more},
        {"type": "response.content_part.done", "part": part},
    ]
    return {**item, "content": []}, [{**event, "content_index": 0} for event in events]


def _call_events(item: JsonObject) -> tuple[JsonObject, list[JsonObject]]:
    key, prefix = CALL_EVENTS[item["type"]]
    return {**item, key: ""}, [
        *({"type": f"{prefix}.delta", "delta": each} for each in halves_of(item[key])),
        {"type": f"{prefix}.done", "name": item["name"], key: item[key]},
    ]


def _whole_response(document: JsonObject) -> JsonObject | None:
    """The response that a body is, or that a stream's last event repeats."""
    response = document.get("response") if document.get("type") in _ENDINGS else document
    return response if isinstance(response, dict) and isinstance(response.get("output"), list) else None


def parts_in(documents: list[JsonObject]) -> list[ReplyPart]:
    parts = defaultdict[int, ReplyPart](ReplyPart)
    for document in documents:
        if response := _whole_response(document):
            for position, item in enumerate(objects(response["output"])):
                parts[position].members.append(Member(response["output"], item))
                _read_item(parts[position], item, is_whole=True)
        for index in slots(document, "output_index", int):
            parts[index.value].indexes.append(index)
            _read_event(parts[index.value], Member(documents, document))
    return list(parts.values())


def _read_item(part: ReplyPart, item: object, *, is_whole: bool) -> None:
    kind = str(dig(item, "type"))
    part.kind = "call" if kind in CALL_EVENTS else "text" if kind == "message" else "other"
    part.is_free_text = kind == "custom_tool_call"
    part.names += slots(item, "name")
    if is_whole and kind in CALL_EVENTS:
        part.copies += slots(item, CALL_EVENTS[kind][0])
    elif is_whole and kind == "message":
        part.copies += [slot for first in objects(dig(item, "content"))[:1] for slot in slots(first, "text")]


def _read_event(part: ReplyPart, event: Member) -> None:
    part.members.append(event)
    document = event.item
    subject, _, stage = str(document.get("type")).rpartition(".")
    if subject == "response.output_item":
        _read_item(part, document.get("item"), is_whole=stage == "done")
    elif document.get("content_index"):  # only a message's first text is changed
        return
    elif subject in _DELTAS and stage == "delta":
        part.add_delta(document, "delta", event)
    elif subject in _DELTAS and stage == "done":
        part.copies += slots(document, _DELTAS[subject])
        part.names += slots(document, "name")
    elif subject == "response.content_part" and stage == "done":
        part.copies += slots(document.get("part"), "text")


def stop_for(reason: StopReason, documents: list[JsonObject]) -> None:
    last = next(filter(_whole_response, reversed(documents)), None)
    if last is None or (response := _whole_response(last)) is None:
        return
    parts = parts_in(documents)
    if reason == "refusal":
        item = message(str(response.get("id")).removeprefix("resp_"), {"type": "refusal", "refusal": REFUSAL})
        if last is not response:
            position = Member(documents, last).position
            documents[position:position] = _item_events(len(parts), item)
        response["output"].append(item)
    else:
        _leave_unfinished(last_of(parts, "text", "call"))
        response["status"] = "failed" if reason == "failed" else "incomplete"
        if reason == "failed":
            response["error"] = {"code": "server_error", "message": error_object(ErrorSpec(500))["message"]}
        else:
            response["incomplete_details"] = {"reason": "max_output_tokens" if reason == "length" else reason}
        if last is not response:
            last["type"] = f"response.{response['status']}"


def _leave_unfinished(part: ReplyPart | None) -> None:
    for _, member in part.members if part else ():
        for status in slots(member.get("item", member), "status"):
            status.put("incomplete" if status.value == "completed" else status.value)
