"""Puts pydantic's errors into a user's words, on the line that they are about."""

import re
from collections.abc import Iterator, Sequence, Set

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from hardknock_chaos.campaign.yaml.nodes import Node

_Trail = tuple[str | int, ...]

_KEYS = ("keys and values", "Write `key: value` pairs, indented under it or inside { }.")
_EXPECTED = {
    "int": ("a whole number", "Write it in digits, like 3."),
    "float": ("a number", "Write it like 0.5."),
    "finite": ("a number", "Write it like 0.5."),
    "bool": ("true or false", "Write true or false."),
    "string": ("text", "Put it in single quotes if it holds ': ' or starts with [ or {."),
    "path": ("a path", "Put it in single quotes if it holds ': ' or starts with [ or {."),
    "tuple": ("a list", "Write it like [a, b], or start each item's line with '- '."),
    "dict": _KEYS,
    "model": _KEYS,
}
_BOUNDS = {"ge": "at least", "gt": "more than", "le": "at most", "lt": "less than"}


def mismatch(node: Node, expected: str) -> tuple[str, str]:
    """The cause and the fix where a node is not of a type, given by pydantic's word for it."""
    wanted, fix = _EXPECTED.get(expected, ("another kind of value", "See the campaign reference."))
    if expected in ("int", "float") and re.search(r"[0-9],[0-9]", node.text):
        return f"the comma in '{node.text}' is ambiguous", "Write 1.5 for a fraction, and 1500 in one piece."
    found = repr(node.text[:60]) if node.is_scalar else _EXPECTED["tuple"][0]
    if isinstance(node.value, dict):
        found = _KEYS[0]
    return f"{_subject(node)} takes {wanted}, not {found}", fix


def explain(error: ValidationError, root: Node, built: Set[str]) -> Iterator[tuple[int, str, str]]:
    """A line, a cause and a fix for each mistake. The caller reports missing keys, unknown choices
    and the fields that it `built` itself."""
    located = [(*_locate(root, details["loc"]), details) for details in error.errors()]
    # A union complains once for each alternative. The deepest complaint, about more than the type, is apt.
    outer = {trail[:length] for trail, _, _ in located for length in range(len(trail))}
    apt: dict[_Trail, tuple[Node, ErrorDetails]] = {}
    for trail, node, details in sorted(located, key=lambda each: each[2]["type"].endswith("_type")):
        if trail not in outer and details["type"] != "missing" and not built & set(details["loc"][:1]):
            apt.setdefault(trail, (node, details))
    for node, details in apt.values():
        if details["type"] != "literal_error":
            yield node.line, *_words(node, details)


def _locate(node: Node, location: Sequence[str | int]) -> tuple[_Trail, Node]:
    trail: list[str | int] = []
    for step in location:
        if isinstance(step, int) and step < len(node.items):
            node = node.items[step]
        elif isinstance(step, str) and step in node.entries:
            node = node.entries[step]
        else:
            continue
        trail.append(step)
    return tuple(trail), node


def _words(node: Node, details: ErrorDetails) -> tuple[str, str]:
    kind, context = details["type"], details.get("ctx", {})
    if kind == "value_error":
        cause, _, fix = str(context["error"]).rpartition("\n")
        return f"{node.label}: {cause}" if node.label else cause, fix
    if kind.endswith("too_short"):
        return f"{_subject(node)} is empty", "Fill it in."
    for bound, words in _BOUNDS.items():
        if bound in context:
            limit = f"{context[bound]:g}" if isinstance(context[bound], float) else context[bound]
            fix = f"It must be {words} {limit}."
            if bound in ("le", "lt") and context[bound] == 1:
                fix += " A share is written like 0.8 or 80%."
            return f"{_subject(node)} cannot be {node.text}", fix
    return mismatch(node, kind.partition("_")[0])


def _subject(node: Node) -> str:
    return f"'{node.label}'" if node.label else "a campaign"
