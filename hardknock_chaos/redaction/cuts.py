"""Where a value can be cut, so that redacting the pieces comes to the same as redacting the whole."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from hardknock_chaos.redaction import detection

_BETWEEN_LINES = re.compile(r"\n(?<!\]\n)(?=[A-Za-z])")  # not at the mark of a gap, which ends in ]
REACH = 512
_MAY_BE_LONG = ("-----BEGIN ", '"\r\n')
"""How the secrets start that can reach further over lines: a key, and a part of a multipart form."""


def has_independent_fields(value: Mapping[str, Any]) -> bool:
    """Whether `detection.with_fields` judges each field of an object without the others."""
    return not ("value" in value or "logprob" in value or "token_logprobs" in value)


def in_text(text: str, apart: int, settled: Sequence[int] = ()) -> Iterator[int]:
    """Places, at least so far `apart`, across which `detection.in_text` finds nothing.

    A secret that is known from elsewhere may still have several lines. `settled` are the first places, from
    a text that was the same until `REACH` after the last of them."""
    if detection.is_all_yaml(text):
        return
    yield from settled
    at = settled[-1] if settled else 0
    end = min((place for start in _MAY_BE_LONG if (place := text.find(start, at)) >= 0), default=len(text))
    while found := _BETWEEN_LINES.search(text, at + apart, end):
        at = found.start()
        if _changes_nothing(text[max(0, at - REACH) : at], text[at : at + REACH]):
            yield at


@lru_cache(maxsize=4096)
def _changes_nothing(before: str, after: str) -> bool:
    def values(text: str) -> list[str]:
        return [each.value for each in detection.in_text(text, literals=True)]

    return values(before + after) == values(before) + values(after)
