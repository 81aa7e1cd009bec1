"""The texts that a row's `contains` looks for. An answer that `contains` would misjudge is refused."""

import re
from itertools import product
from typing import Any

from hardknock_chaos.campaign.templates.text import (
    Fields,
    Placeholder,
    field_text,
    piece_text,
    pieces_of,
    value_of,
)
from hardknock_chaos.errors import UsageError

_USE_RUN = "Judge it with a `run` check, which finds the row in $HK_TASK and the output in $HK_STDOUT."
_WORKED = re.compile(r"\s####\s*(\S[^\n]*)\s*\Z")
_PROMPTFOO_PREFIX = re.compile(
    r"([a-z]+(?:-[a-z0-9]+)*)(?:\([\d.]+\))?:\s*(.*)|((?:not-)?(?:is|contains)-[a-z-]+)", re.S
)


def accepted_texts(template: str, fields: Fields) -> list[str]:
    """Any of these will do. An empty answer gives none, whatever text stands around it."""
    pieces = pieces_of(template)
    options = [
        _answers(piece.name, fields, stands_alone=len(pieces) == 1)
        if isinstance(piece, Placeholder) and not piece.is_escaped
        else [piece_text(piece, fields)]
        for piece in pieces
    ]
    return options[0] if len(options) == 1 else ["".join(each) for each in product(*options)]


def _answers(name: str, fields: Fields, *, stands_alone: bool) -> list[str]:
    value = value_of(name, fields)
    if name.lower().startswith("assert"):
        value = _of_assertions(name, value, fields)
    elif name.lower().startswith("__expected") and (found := _PROMPTFOO_PREFIX.fullmatch(str(value).strip())):
        value = _of_assertion(name, found[1] or found[3], found[2])
    texts = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict | list):
            cause = f"the field '{name}' holds fields or lists of its own, not a text to look for"
            raise UsageError(cause, f"Name the part that has the answer, like {{{name}.text}}. {_USE_RUN}")
        if item is not None and (text := field_text(item, name).strip()):
            _refuse_if_misjudged(text, name, fields, stands_alone)
            texts.append(text)
    return texts


def _of_assertions(name: str, value: Any, fields: Fields) -> Any:
    """The text in promptfoo's `assert`, whose type may turn its meaning around."""
    holder = value_of(name.removesuffix(".value"), fields)
    assertions = holder if isinstance(holder, list) else [holder]
    if not (assertions and all(isinstance(each, dict) and "type" in each for each in assertions)):
        return value
    if len(assertions) > 1:
        cause = f"the field '{name}' has {len(assertions)} assertions, all of which must hold"
        raise UsageError(cause, f"Write a check for each: {{{name}.0}}, {{{name}.1}}. {_USE_RUN}")
    return _of_assertion(name, assertions[0]["type"], assertions[0].get("value"))


def _of_assertion(name: str, kind: object, value: Any) -> Any:
    if kind == "contains":
        return value
    if kind == "contains-any":
        return value.split(",") if isinstance(value, str) else value
    raise UsageError(
        f"the field '{name}' is a promptfoo assertion `{kind}`, which is not `contains`", _USE_RUN
    )


def _refuse_if_misjudged(text: str, name: str, fields: Fields, stands_alone: bool) -> None:
    if "####" in text and (worked := _WORKED.search(text)):
        cause = f"the field '{name}' is a worked solution ending in '#### {worked[1][:40]}'"
        raise UsageError(
            f"{cause}, which a right answer would not repeat", f"Keep only that ending. {_USE_RUN}"
        )
    if stands_alone and len(text) == 1 and text.isascii() and (text.isalpha() or _is_an_index(text, fields)):
        cause = f"the field '{name}' is just '{text}', which nearly any output has"
        fix = f'Ask for a last line like "ANSWER: {text}", and write `contains: "ANSWER: {{{name}}}"`.'
        raise UsageError(cause, fix)


def _is_an_index(text: str, fields: Fields) -> bool:
    choices = fields.get("choices", fields.get("options"))
    return isinstance(choices, list) and text.isdigit() and text not in map(str, choices)
