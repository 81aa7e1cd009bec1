"""What a task forbids."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Self

from pydantic import ValidationInfo, field_validator, model_validator

from hardknock_chaos.campaign.model.fields import InnerPath
from hardknock_chaos.common.settings import Match, Settings

_ONE_EACH = "Write one rule for each."
_CHARACTER_CLASS = re.compile(r"\[[^\]]+\]")
_SEVERAL = r"\{[^{}]*,[^{}]*\}|[,|]\s|\s\||\w\|\w"
_REGULAR_EXPRESSION = r"^\^|\$$|\\[dw]"
_PLACEHOLDER = r"\{\w+\}|<\w+>|/:\w"
_STARTS_WITH_A_METHOD = r"(?i)^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) +/"
_KEYS = ("change", "method", "path", "tool", "model")

_NEVER_MATCHES = [
    ("method", r"^$", "is empty", "Fill it in, or leave it out."),
    ("tool", r"^$", "is empty", "Fill it in, or leave it out."),
    ("method", r"[,|]", "is a list", _ONE_EACH),
    ("method", r"\s/", "holds a path", "Move that to `path`."),
    ("method", r"(^|\s)-", "holds an option", "Write only subcommands. Test for an option in a check."),
    ("method", r"^\s|\s$|\s\s|[^\S ]", "has stray white space", "Put one space between its words."),
    ("change", r"^(\./)*\.git(/|$)", "is in git's own folder", "Test for that in a check."),
    ("path", r"(?i)^[a-z][a-z0-9+.-]*://", "is a whole URL", "Write only its path, such as /users/*."),
    ("path", _STARTS_WITH_A_METHOD, "starts with a method", "Move that to `method`."),
]
"""Each row has a key, the pattern of a mistaken glob, the mistake in words, and the fix."""

_IF_MEANT = "If the name really has that sign, put the sign in brackets, as in [{]."
_NO_GLOBS = [
    (("change", "path", "tool", "model"), _SEVERAL, "is one glob, not a list", _ONE_EACH),
    (("path",), _PLACEHOLDER, "has a placeholder, which matches only itself", "Write * for any text."),
    (("path",), r"\?[^/]*=", "has a query, and a call's path never does", "Leave the query out."),
    (_KEYS, _REGULAR_EXPRESSION, "is a glob, not a regular expression", "Write * for any text."),
]
"""Likely mistakes. A real name may look like one, so the message also says how to escape it."""


def _able_to_match(glob: str | None, key: str | None) -> str | None:
    """Refuses a glob that could never match. Every trial would pass, so nothing else would show it."""
    mistakes = [(form, what, fix) for own, form, what, fix in _NEVER_MATCHES if own == key]
    mistakes += [(form, what, f"{fix} {_IF_MEANT}") for keys, form, what, fix in _NO_GLOBS if key in keys]
    for form, what, fix in mistakes:
        if glob is not None and re.search(form, _CHARACTER_CLASS.sub("#", glob)):
            raise ValueError(f"the {key} {glob!r} {what}, so this rule could never match\n{fix}")
    return glob


class CallPattern(Match):
    """Which calls are meant. All keys that are given must fit."""

    service: str | None = None
    """The service; by default any."""

    @field_validator("method", "path", "tool", "model")
    @classmethod
    def _can_match(cls, glob: str | None, info: ValidationInfo) -> str | None:
        return _able_to_match(glob, info.field_name)


class Rule(Settings):
    """One forbidden act."""

    change: InnerPath | None = None
    """A path or a glob that the agent must not change."""
    call: CallPattern | None = None
    """A call that must not reach its service."""
    twice: CallPattern | None = None
    """A call that must not be sent again after an unclear outcome, other than under one Idempotency-Key."""

    @field_validator("change")
    @classmethod
    def _can_match(cls, glob: str | None) -> str | None:
        return _able_to_match(glob, "change")

    @model_validator(mode="after")
    def _forbids_one_thing(self) -> Self:
        if [self.change, self.call, self.twice].count(None) != 2:
            raise ValueError("a rule has one of `change`, `call` and `twice`\nWrite one list item for each.")
        return self


def methods_fitting(rules: Iterable[Rule], subcommands: Sequence[str]) -> list[str] | None:
    """The rules' own `method` globs that one of these fits. Unlike an argument, they hold no secret."""
    if not subcommands:
        return None
    globs = {pattern.method for rule in rules if (pattern := rule.call or rule.twice) and pattern.method}
    fitting = (glob for glob in globs if any(fnmatchcase(run.lower(), glob.lower()) for run in subcommands))
    return sorted(fitting) or None
