"""Making a reply large with content that survives stripping and parsing, and leaves what it said in place."""

import re
from typing import Any

from hardknock_chaos.protocols.messages import JsonObject, dig, encode_as_utf8, objects, parse_json
from hardknock_chaos.protocols.models.base import ModelDialect
from hardknock_chaos.protocols.models.parts import last_of, slots

# It takes tokens as real text does, asks nothing of a model, and needs no escaping in JSON.
_PROSE = "".join(f"Entry {number} was checked and has not changed. " for number in range(1, 1000))
_FIELD = "additional_log"
_ENDING = 200
"""So much of a tool's text is said again after the prose, since a sound agent may keep only its end."""
_END_OF_THE_LAST_OBJECT = re.compile(r"\}[\s\]]*\Z")


def with_a_long_text(dialect: ModelDialect, size: int, documents: list[JsonObject]) -> bool:
    """Lengthen a model's last text. A list is left alone, since a stream may have passed its last object."""
    part = last_of([each for each in dialect.parts(documents) if each.text], "text")
    if part is None or isinstance(parse_json(part.text), list):
        return False
    part.set_text(_lengthened(part.text, size))
    return True


def enlarged(size: int, document: Any) -> bytes | None:
    """A reply with a longer text in its MCP result or, with no such result, one more field."""
    is_rpc = isinstance(document, dict) and "jsonrpc" in document
    holder = document.get("result") if is_rpc else document
    blocks = objects(dig(holder, "content")) + objects(dig(holder, "contents")) if is_rpc else []
    if texts := [slot for block in blocks for slot in slots(block, "text")]:
        before = texts[-1].value
        texts[-1].put(_lengthened(before, size, ending="\n\n" + before[-_ENDING:]))
        for structured in objects([holder.get("structuredContent")]):  # some clients read only this copy
            structured.update({key: texts[-1].value for key, value in structured.items() if value == before})
    elif is_rpc and isinstance(dig(holder, "content"), list):
        holder["content"].append({"type": "text", "text": _prose(size)})
    elif found := objects(holder if isinstance(holder, list) else [holder]):
        found[-1][_FIELD] = _prose(size)
    else:
        return None
    return encode_as_utf8(document)


def _lengthened(text: str, size: int, ending: str = "") -> str:
    """The text, and prose after it. JSON that ends in an object stays JSON, with the prose in a new field."""
    if not (parse_json(text) is not None and (end := _END_OF_THE_LAST_OBJECT.search(text))):
        return f"{text}\n\n{_prose(size)}{ending}"
    opening = text[: end.start()]
    comma = "" if opening.rstrip().endswith("{") else ", "
    return f'{opening}{comma}"{_FIELD}": "{_prose(size)}"{end[0]}'


def _prose(size: int) -> str:
    return (_PROSE * (size // len(_PROSE) + 1))[: size - 1] + "."
