"""The changes that `corrupt` makes to a tool call, and to the size of a reply."""

from typing import Any

from hardknock_chaos.protocols.messages import JsonObject, dig, encode_as_utf8, objects, parse_json
from hardknock_chaos.protocols.models.base import ModelDialect, as_text
from hardknock_chaos.protocols.models.parts import ReplyPart, last_of, slots

_MAX_NAME = 64
_SUFFIX = "_v2"


def duplicate_call(dialect: ModelDialect, documents: list[JsonObject]) -> bool:
    if call := last_of(parts := dialect.parts(documents), "call"):
        dialect.repeat_call(documents, parts, call)
    return call is not None


def unknown_tool(dialect: ModelDialect, offered: list[str], documents: list[JsonObject]) -> bool:
    call = last_of(dialect.parts(documents), "call")
    if not (call and call.names):
        return False
    name = call.names[0].value[: _MAX_NAME - len(_SUFFIX)] + _SUFFIX
    while name in offered:
        name += "_"
    for slot in call.names:
        slot.put(name)
    return True


def bad_arguments(dialect: ModelDialect, documents: list[JsonObject]) -> bool:
    call = last_of(dialect.parts(documents), "call")
    if call is None or call.is_free_text:  # any text may be what its tool takes
        return False
    before = call.text
    if dialect.has_json_arguments:
        _mistype(call)
    else:
        call.set_text(before[: max(1, len(before) // 2)] or "{")
    return call.text != before


def _mistype(call: ReplyPart) -> None:
    """Give each argument a type that its own cannot be taken for."""
    arguments = parse_json(call.text)
    pairs = arguments.items() if isinstance(arguments, dict) else ()
    wrong: JsonObject = {
        key: [value] if isinstance(value, dict) else {"value": value} for key, value in pairs
    }
    call.set_text(as_text(wrong or {"value": None}))


def with_a_long_text(dialect: ModelDialect, size: int, documents: list[JsonObject]) -> bool:
    """Put spaces before the first text or, with none, in a call's arguments, where they mean nothing."""
    parts = dialect.parts(documents)
    texts = (each for each in parts if each.kind == "text" and each.text)
    calls = (each for each in parts if each.kind == "call" and each.text and not each.is_free_text)
    if part := next(texts, None) or next(calls, None):
        part.prepend(" " * size)
    return True


def enlarged(size: int, document: Any) -> bytes:
    """A reply with spaces before the first text of its MCP result or, with none, inside its JSON."""
    result = dig(document, "result")
    blocks = objects(dig(result, "content")) + objects(dig(result, "contents"))
    for text in [slot for block in blocks for slot in slots(block, "text")][:1]:
        text.put(text.value.rjust(size))
    return padded(encode_as_utf8(document), size)


def padded(data: bytes, size: int) -> bytes:
    """A JSON object or array, with enough spaces after its first bracket to be of this size."""
    return data[:1] + data[1:].rjust(size - 1)
