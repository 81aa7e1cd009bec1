"""The changes that `corrupt` makes to a tool call."""

from hardknock_chaos.protocols.messages import JsonObject, parse_json
from hardknock_chaos.protocols.models.base import ModelDialect, as_text
from hardknock_chaos.protocols.models.parts import ReplyPart, last_of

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
