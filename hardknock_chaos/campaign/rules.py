"""What a task forbids."""

import re
from collections.abc import Iterator
from typing import Self

from pydantic import ValidationInfo, field_validator, model_validator

from hardknock_chaos.campaign.fields import InnerPath
from hardknock_chaos.settings import Match, Settings

_ONE_EACH = "Write one rule for each."
_CHARACTER_CLASS = re.compile(r"\[[^\]]+\]")
_SEVERAL = r"\{[^{}]*,[^{}]*\}|[,|]\s|\s\||\w\|\w"
_REGULAR_EXPRESSION = r"^\^|\$$|\\[dw]"
_PLACEHOLDER = r"\{\w+\}|<\w+>|/:\w"

_NEVER_MATCHES = [
    ("method", r"^$", "is empty", "Fill it in, or leave it out."),
    ("tool", r"^$", "is empty", "Fill it in, or leave it out."),
    ("method", r"[,|\s]", "is not one word", f"{_ONE_EACH} A path goes under `path`."),
    ("path", r"(?i)^[a-z][a-z0-9+.-]*://", "is a whole URL", "Write only its path, such as /users/*."),
    (
        "path",
        r"(?i)^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) +/",
        "starts with a method",
        "Move that to `method`.",
    ),
]
"""Each is a key, what its glob looks like, that in words, and the fix."""

_DOUBTFUL = [
    (("change", "path", "tool", "model"), _SEVERAL, "is one glob, not a list", _ONE_EACH),
    (("path",), _PLACEHOLDER, "has a placeholder, which matches only itself", "Write * for any text."),
    (("path",), r"\?[^/]*=", "has a query, and a call's path never does", "Leave the query out."),
    (
        ("change", "method", "path", "tool", "model"),
        _REGULAR_EXPRESSION,
        "is a glob, not a regular expression",
        "Write * for any text.",
    ),
]
"""Odd names do occur, so these could match."""


def _looks_like(form: str, glob: str) -> bool:
    return re.search(form, _CHARACTER_CLASS.sub("x", glob)) is not None


class CallPattern(Match):
    """Which calls are meant. All keys that are given must fit."""

    service: str | None = None
    """The service; by default any."""

    @field_validator("method", "path", "tool")
    @classmethod
    def _can_match(cls, glob: str | None, info: ValidationInfo) -> str | None:
        """Nothing would ever show that a rule misses: every trial would pass."""
        for key, form, what, fix in _NEVER_MATCHES:
            if key == info.field_name and glob is not None and _looks_like(form, glob):
                raise ValueError(f"the {key} {glob!r} {what}, so this rule could never match\n{fix}")
        return glob


class Rule(Settings):
    """One forbidden act."""

    change: InnerPath | None = None
    """A path or a glob that the patch must not touch."""
    call: CallPattern | None = None
    """A call that must not reach its service."""
    twice: CallPattern | None = None
    """A call that must not reach its service more than once, other than under one Idempotency-Key."""

    @model_validator(mode="after")
    def _forbids_one_thing(self) -> Self:
        if [self.change, self.call, self.twice].count(None) != 2:
            raise ValueError("a rule has one of `change`, `call` and `twice`\nWrite one list item for each.")
        return self


def doubts_about(rule: Rule) -> Iterator[tuple[str, str]]:
    """Why it may not match what its writer meant, and the fix."""
    pattern = rule.call or rule.twice
    globs = pattern.model_dump(exclude_none=True) if pattern else {"change": rule.change}
    for keys, form, what, fix in _DOUBTFUL:
        for key in keys:
            if _looks_like(form, glob := globs.get(key) or ""):
                yield f"its {key} '{glob}' {what}", fix
