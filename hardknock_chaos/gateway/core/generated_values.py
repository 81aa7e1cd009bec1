"""Values that look as if an agent drew them at random, and whether it was told them."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

from hardknock_chaos.protocols.messages import Request

_SHORTEST = 6
_MIN_DIFFERENCE = 4
"""Of characters. Serial numbers and round amounts differ in fewer."""
_TOKEN = re.compile(r"[\w+/=.%-]+", re.ASCII)
_UNLIKE_A_WORD = re.compile(r"\d|[a-z][A-Z].*[a-z][A-Z]|[A-Z]{2}[a-z]|(?i:[^\W_aeiouy]{4}|q[^u])")
_NAMING = re.compile(
    r"""(?:/|(?:[a-z][_-](?i:id|uuid)s?|[a-z]I[dD]s?)[\\"':=\s\0\[]+|\0[^-\0][^\0]*\0)[\w-]*$"""
)


class Generated(bytes):
    """A model's reply. The model is part of the agent, so a value that first appears here is made up."""


def redrawn(old: Sequence[str], new: Sequence[str]) -> set[str] | None:
    """The values that `new` has in place of those in `old`, or None unless all look random."""
    if len(old) != len(new):
        return None
    values = set()
    for before, after in zip(old, new, strict=True):
        if before != after:
            if (value := _redrawn_in(before, after)) is None:
                return None
            values.add(value)
    return values


def _redrawn_in(before: str, after: str) -> str | None:
    start = _shared_start(before, after)
    end = _shared_start(before[start:][::-1], after[start:][::-1])
    if len(after) - start - end < _MIN_DIFFERENCE or abs(len(before) - len(after)) > 3:
        return None
    while start and after[start - 1].isalnum():
        start -= 1
    while end and after[-end].isalnum():
        end -= 1
    old, new = before[start : len(before) - end], after[start : len(after) - end]
    if len(new) < _SHORTEST or not (_TOKEN.fullmatch(old) and _TOKEN.fullmatch(new)):
        return None
    return new if _UNLIKE_A_WORD.search(old) or _UNLIKE_A_WORD.search(new) else None


def _shared_start(one: str, other: str) -> int:
    differences = (at for at, (ours, theirs) in enumerate(zip(one, other, strict=False)) if ours != theirs)
    return next(differences, min(len(one), len(other)))


def may_name_a_thing(values: Iterable[str], request: Request) -> bool:
    """One is in a path, a field such as `order_id`, an argument of its own, or the only field."""
    text = unquote(f"{request.target}\n{request.body.decode('latin-1')}", "latin-1")
    starts = (found.start() for value in values for found in re.finditer(re.escape(value), text))
    is_alone = not re.search(r"[,&\0]", text)
    return is_alone or any(_NAMING.search(text[max(0, start - 80) : start]) for start in starts)


def was_told(values: Iterable[str], heard: Iterable[bytes]) -> bool:
    sought = [value.encode("latin-1") for value in values if len(value) >= _SHORTEST]
    return any(value in text for text in heard if not isinstance(text, Generated) for value in sought)
