"""Fills `{field}` in a text from a row. What is filled in is never read again."""

import json
import re
from functools import lru_cache
from string import ascii_uppercase
from typing import Any, NamedTuple

from hardknock_chaos.errors import UsageError, did_you_mean

Fields = dict[str, Any]

# Braces around anything else, such as {"a": 1}, {a: 1} or { x }, are text.
_NAME = r"(?![\d ,]+\})\w(?:[\w.()/?#-]|:(?! )| (?=[\w(]))*"
_FIELD = re.compile(rf"\{{\{{( *{_NAME} *)\}}\}}|\{{({_NAME})\}}")
_INDEX = re.compile(r"-?[0-9]{1,9}")
_ABSENT = object()


class Placeholder(NamedTuple):
    """A `{name}` in a template or, if it is escaped, a `{{name}}`."""

    name: str
    is_escaped: bool


@lru_cache(maxsize=4096)
def pieces_of(template: str) -> tuple[str | Placeholder, ...]:
    pieces: list[str | Placeholder] = []
    position = 0
    for found in _FIELD.finditer(template):
        pieces += [template[position : found.start()], Placeholder(found[1] or found[2], bool(found[1]))]
        position = found.end()
    return tuple(piece for piece in (*pieces, template[position:]) if piece)


@lru_cache(maxsize=4096)
def fields_in(template: str) -> tuple[str, ...]:
    return tuple(p.name for p in pieces_of(template) if isinstance(p, Placeholder) and not p.is_escaped)


def filled(template: str, fields: Fields) -> str:
    """UsageError says why this row cannot fill it."""
    return "".join([piece_text(piece, fields) for piece in pieces_of(template)])


def piece_text(piece: str | Placeholder, fields: Fields) -> str:
    if isinstance(piece, str):
        return piece
    if not piece.is_escaped:
        return field_text(value_of(piece.name, fields), piece.name)
    for name in (piece.name.strip(), f"vars.{piece.name.strip()}"):
        if has_field(name, fields):  # Other tools fill double braces.
            cause = f"{{{{{piece.name}}}}} would stay as text, although the row has that field"
            raise UsageError(cause, f"Write {{{name}}}.")
    return f"{{{piece.name}}}"


def has_field(name: str, fields: Fields) -> bool:
    return _find(name, fields) is not _ABSENT


def value_of(name: str, fields: Fields) -> Any:
    value = _find(name, fields)
    if value is None:
        raise UsageError(f"the field '{name}' is null", "Give it a value, or remove the row.")
    if value is _ABSENT:
        inner = (f"{key}.{each}" for key, part in fields.items() if isinstance(part, dict) for each in part)
        fix = f"{did_you_mean(name, [*fields, *inner][:50])} For braces that are text, write {{{{{name}}}}}."
        raise UsageError(f"there is no field '{name}'", fix)
    return value


def _find(name: str, value: Any) -> Any:
    """A field whose own name has a dot wins over a path. Case counts only between two fields."""
    if isinstance(value, dict) and name in value:
        return value[name]
    first, dot, rest = name.partition(".")
    if isinstance(value, list) and _INDEX.fullmatch(first) and -len(value) <= int(first) < len(value):
        return _find(rest, value[int(first)]) if dot else value[int(first)]
    if not isinstance(value, dict):
        return _ABSENT
    if first in value:
        return _find(rest, value[first])
    alike = [each for key, each in value.items() if key.lower() == name.lower()]
    return alike[0] if len(alike) == 1 else _ABSENT


def field_text(value: Any, name: str) -> str:
    """A field's value as an agent should read it."""
    if isinstance(value, str):
        if value.startswith("file://"):
            cause = f"the field '{name}' names a file, {value[:80]}, whose text is not read"
            raise UsageError(cause, "Put the file's text in the field.")
        return value
    if isinstance(value, list) and value:
        if all(isinstance(each, dict) and "role" in each for each in value):
            return _conversation(value, name)
        if name.endswith("content") and all(isinstance(each, dict) and "type" in each for each in value):
            return _content(value, name)
        if name.rpartition(".")[2] == "choices" and len(value) <= len(ascii_uppercase):
            lettered = zip(ascii_uppercase, value, strict=False)
            return "\n".join(f"{letter}) {field_text(each, name)}" for letter, each in lettered)
        if len(value) == 1 and isinstance(value[0], list):
            return field_text(value[0], name)
    return str(value) if type(value) is int else json.dumps(value, ensure_ascii=False)


def _conversation(messages: list[Fields], name: str) -> str:
    """An agent takes one text. The roles are named only where it could not tell who said what."""
    texts = [_content(each.get("content"), name) for each in messages]
    *earlier, last = (each["role"] for each in messages)
    if last != "user" or any(role not in ("system", "developer") for role in earlier):
        texts = [f"{each['role']}: {text}" for each, text in zip(messages, texts, strict=True)]
    return "\n\n".join(texts)


def _content(content: Any, name: str) -> str:
    parts = content if isinstance(content, list) else [content]
    texts = [each.get("text") if isinstance(each, dict) else each for each in parts]
    if not all(isinstance(each, str) for each in texts):
        cause = f"a message in the field '{name}' holds more than text, such as an image or a tool call"
        raise UsageError(cause, "A prompt is text. Remove the row, or use `inspect` for an Inspect task.")
    return "\n".join(field_text(each, name) for each in texts)
