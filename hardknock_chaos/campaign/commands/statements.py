"""Source code as statements of tokens and brackets. That is rough, and so serves several languages."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_STRING = r'''"""(?s:.*?)"""|\'\'\'(?s:.*?)\'\'\'|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`]*`'''
_REST = rf"{_STRING}|\.?[\w$]+(?:\.[\w$]+)*|[=!]==?|[<>]=|=>|->|[^\s]|\n"
_TOKEN = {True: re.compile(rf"#.*|({_REST})"), False: re.compile(rf"//.*|/\*(?s:.*?)\*/|({_REST})")}
_MAX_DEPTH = 40


class Group(NamedTuple):
    """What stands in a pair of brackets."""

    bracket: str
    items: list["Item"]


Item = str | Group


def statements(text: str, *, has_braces: bool) -> Iterator[list[Item]]:
    """Each statement. The head of a block is one, and so is each statement inside it."""
    levels: list[list[Item]] = [[]]
    braces: list[bool] = []
    """For each open brace, whether it opened a block."""
    before = ""
    for token in filter(None, _TOKEN[not has_braces].findall(text.replace("\\\n", " "))):
        ends = len(levels) == 1 and (token in ("\n", ";") or (token == ":" and not has_braces))
        if token == "{":
            braces.append(ends := has_braces and before in (")", "=>", "else", "try", "finally", "do"))
        elif token == "}":
            ends = bool(braces) and braces.pop()
        if ends:
            yield from filter(None, levels[:1])
            levels = [[]]
        elif token in ("(", "[", "{") and len(levels) < _MAX_DEPTH:
            levels[-1].append(group := Group(token, []))
            levels.append(group.items)
        elif token in (")", "]", "}"):
            levels = levels[:-1] or levels
        elif token != "\n":
            levels[-1].append(token)
        before = token
    yield from filter(None, levels[:1])


def tokens(items: Sequence[Item]) -> Iterator[str]:
    for item in items:
        yield from tokens(item.items) if isinstance(item, Group) else [item]


def split(items: Sequence[Item], *separators: str) -> list[list[Item]]:
    """The runs of items between separators that stand outside any brackets."""
    parts: list[list[Item]] = [[]]
    for item in items:
        if isinstance(item, str) and item in separators:
            parts.append([])
        else:
            parts[-1].append(item)
    return parts
